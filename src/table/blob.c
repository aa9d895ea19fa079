#include "table/blob.h"

#include "base/hash.h"
#include "table/state.h"

int64_t blob_hash(struct slice bytes)
{
    return (int64_t)(hash_bytes(0, bytes) >> 1);
}

static void destroy(struct cache_entry *entry)
{
    struct blob *blob = CONTAINER_OF(entry, struct blob, entry);
    buf_free(&blob->bytes);
    free(blob);
}

struct blob *blob_get(struct table *table, const char *location, const char *path)
{
    char *key = mem_format("%s/%s", location, path);
    struct cache_entry *entry = cache_get(table->tables->cache, key);
    free(key);
    return entry ? CONTAINER_OF(entry, struct blob, entry) : NULL;
}

struct blob *blob_put(struct table *table, const char *location, const char *path,
                      struct buf *bytes)
{
    char *key = mem_format("%s/%s", location, path);
    struct blob *blob = mem_alloc(sizeof *blob);
    *blob = (struct blob){
        .entry = {.destroy = destroy, .bytes = sizeof *blob + strlen(key) * 2 + bytes->capacity},
        .bytes = *bytes,
        .hash = blob_hash(buf_slice(bytes)),
    };
    *bytes = (struct buf){0};
    struct cache_entry *entry = cache_put(table->tables->cache, key, &blob->entry);
    free(key);
    return CONTAINER_OF(entry, struct blob, entry);
}

void blob_release(struct table *table, struct blob *blob)
{
    if (blob)
        cache_release(table->tables->cache, &blob->entry);
}
