#include "table/open_file.h"

#include "base/text.h"
#include "format/json/encoder.h"
#include "format/parquet/reader.h"
#include "table/state.h"

#include <stdio.h>

static void destroy_file(struct cache_entry *entry)
{
    struct open_file *file = CONTAINER_OF(entry, struct open_file, entry);
    rows_free(&file->rows);
    if (file->parquet)
        parquet_reader_close(file->parquet);
    pthread_mutex_destroy(&file->lock);
    VEC_FREE(&file->chunks);
    store_object_close(file->object);
    free(file);
}

static bool read_object(void *object, uint64_t offset, size_t size, void *to, struct error *err)
{
    return store_object_read(object, offset, to, size, err);
}

static bool check_version(const struct parquet_reader *parquet, const char *key, int known,
                          struct error *err)
{
    int64_t found;
    if (!text_parse_integer(parquet_reader_property(parquet, key), &found))
        return FAIL(err, ERROR_CORRUPT, "its footer has no %s", key);
    return found <= known ||
           FAIL(err, ERROR_UNSUPPORTED, "%s %lld is newer than this Tarn", key, (long long)found);
}

static bool read_footer(struct open_file *file, struct error *err)
{
    struct parquet_source source = {store_object_size(file->object), read_object, file->object};
    struct version *version = NULL;
    bool ok =
        parquet_reader_open(source, &file->parquet, err) &&
        check_version(file->parquet, FOOTER_VERSION, COLD_FILE_VERSION, err) &&
        check_version(file->parquet, FOOTER_ENCODER, JSON_ENCODER_VERSION, err) &&
        chunks_decode(parquet_reader_property(file->parquet, FOOTER_CHUNKS), &file->chunks, err) &&
        version_decode(parquet_reader_property(file->parquet, FOOTER_SCHEMA), &version, err);
    if (ok)
        rows_init(&file->rows, version, true);
    version_release(version);
    return ok;
}

bool open_file_hold(struct table *table, const char *path, struct open_file **out,
                    struct error *err)
{
    struct cache *cache = table->tables->cache;
    char *key = table_key(table, path);
    struct cache_entry *entry = cache_get(cache, key);
    if (entry == NULL) {
        struct open_file *file = mem_zeroed(1, sizeof *file);
        file->entry = (struct cache_entry){
            .destroy = destroy_file, .bytes = table->tables->cache_budget.limit / OPEN_FILES_MAX};
        pthread_mutex_init(&file->lock, NULL);
        if (!table_open_stored(table, path, &file->object, err) || !read_footer(file, err)) {
            destroy_file(&file->entry);
            free(key);
            return false;
        }
        file->least_bytes = file->entry.bytes;
        entry = cache_put(cache, key, &file->entry);
    }
    free(key);
    *out = CONTAINER_OF(entry, struct open_file, entry);
    return true;
}

static void destroy_chunk(struct cache_entry *entry)
{
    struct restored_chunk *restored = CONTAINER_OF(entry, struct restored_chunk, entry);
    buf_free(&restored->bytes);
    free(restored);
}

static bool restore_records(struct open_file *file, const struct chunk *chunk,
                            struct restored_chunk *restored, struct error *err)
{
    struct rows *rows = &file->rows;
    rows_clear(rows);
    for (size_t i = 0; i < rows->root->child_count; i++) {
        if (!parquet_read(file->parquet, rows->columns[i], chunk->first_row, chunk->row_count, err))
            return false;
    }
    rows_finish(rows, chunk->row_count);
    for (size_t row = 0; row < chunk->row_count; row++) {
        if (!rows_restore(rows, row, &restored->bytes, &restored->records[row], err))
            return false;
        if (!rows->version->typing.is_v3)
            restored->records[row].lineage =
                (struct lineage){LINEAGE_UNSTATED, (int64_t)(chunk->first_row + row), 0};
    }
    return true;
}

static bool verify_records(const struct chunk *chunk, struct restored_chunk *restored,
                           struct error *err)
{
    const uint8_t *at = buf_reserve(&restored->bytes, 0) - restored->bytes.size;
    uint64_t checksum = 0;
    for (size_t row = 0; row < restored->count; row++) {
        at = rows_locate(&restored->records[row], at);
        checksum = record_checksum(checksum, &restored->records[row]);
    }
    return checksum == chunk->checksum ||
           FAIL(err, ERROR_CORRUPT, "the records from row %llu on fail their checksum",
                (unsigned long long)chunk->first_row);
}

bool open_file_hold_chunk(struct cache *cache, struct open_file *file, size_t index,
                          struct restored_chunk **out, struct error *err)
{
    char key[STORE_KEY_BYTES_MAX + 32];
    snprintf(key, sizeof key, "%s#%zu", file->entry.key, index);
    struct cache_entry *entry = cache_get(cache, key);
    if (entry == NULL) {
        const struct chunk *chunk = &file->chunks.items[index];
        size_t size =
            sizeof(struct restored_chunk) + chunk->row_count * sizeof(struct placed_record);
        struct restored_chunk *restored = mem_alloc(size);
        *restored =
            (struct restored_chunk){.entry.destroy = destroy_chunk, .count = chunk->row_count};

        pthread_mutex_lock(&file->lock);
        bool ok = restore_records(file, chunk, restored, err);
        size_t held = parquet_reader_memory(file->parquet) + restored->bytes.size;
        cache_resize(cache, &file->entry, MAX(held, file->least_bytes));
        pthread_mutex_unlock(&file->lock);

        if (!ok || !verify_records(chunk, restored, err)) {
            destroy_chunk(&restored->entry);
            return false;
        }
        restored->entry.bytes = size + restored->bytes.capacity;
        entry = cache_put(cache, key, &restored->entry);
    }
    *out = CONTAINER_OF(entry, struct restored_chunk, entry);
    return true;
}
