#include "base/jansson.h"

void jansson_append(json_t *array, json_t *value)
{
    int failed = json_array_append_new(array, value);
    ASSERT(!failed);
}

void jansson_set(json_t *object, const char *key, json_t *value)
{
    int failed = json_object_set_new(object, key, value);
    ASSERT(!failed);
}

static int put_piece(const char *piece, size_t size, void *out)
{
    buf_put(out, piece, size);
    return 0;
}

void jansson_put(struct buf *out, json_t *value)
{
    int failed = json_dump_callback(value, put_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
    ASSERT(!failed);
    json_decref(value);
}
