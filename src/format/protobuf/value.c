#include "format/protobuf/value.h"

#include "format/json/escape.h"
#include "format/json/walk.h"

struct proto_value *proto_value_new(struct arena *arena, enum value_kind kind, struct slice text)
{
    struct proto_value *value = arena_alloc(arena, 1, sizeof *value);
    value->kind = kind;
    value->text = arena_copy(arena, text);
    return value;
}

static struct proto_value *read_scalar(const uint8_t **at, struct arena *arena, struct buf *scratch)
{
    const uint8_t *start = *at;
    if (*start == '"') {
        scratch->size = 0;
        *at = escape_read_string(start, scratch);
        return proto_value_new(arena, VALUE_STRING, buf_slice(scratch));
    }
    *at += strcspn((const char *)start, ",]} \t\r\n");
    return proto_value_new(arena, *start == 'n' ? VALUE_NULL : VALUE_WORD,
                           slice_of(start, (size_t)(*at - start)));
}

static struct proto_value *read_value(const uint8_t **at, struct arena *arena, struct buf *scratch)
{
    if (**at != '{' && **at != '[')
        return read_scalar(at, arena, scratch);
    struct proto_value *value =
        proto_value_new(arena, *(*at)++ == '{' ? VALUE_OBJECT : VALUE_LIST, SLICE_NULL);
    for (struct proto_value **tail = &value->first; walk_next(at); tail = &(*tail)->next) {
        struct slice name = SLICE_NULL;
        if (value->kind == VALUE_OBJECT) {
            scratch->size = 0;
            *at = walk_key(*at, scratch);
            name = arena_copy(arena, buf_slice(scratch));
        }
        *tail = read_value(at, arena, scratch);
        (*tail)->name = name;
    }
    return value;
}

bool proto_value_of_json(struct slice json, struct arena *arena, struct proto_value **out,
                         struct error *err)
{
    struct json_scan scan = json_scan_value(json);
    if (scan.problem)
        return FAIL(err, ERROR_INVALID, "invalid JSON at byte %zu: %s", scan.end, scan.problem);
    uint8_t *padded = arena_alloc(arena, json.size + BUF_PADDING, 1);
    memcpy(padded, json.data, json.size);
    if (walk_space(padded + scan.end) != padded + json.size)
        return FAIL(err, ERROR_INVALID, "invalid JSON at byte %zu: text follows the value",
                    scan.end);
    const uint8_t *at = padded + scan.start;
    struct buf scratch = {0};
    *out = read_value(&at, arena, &scratch);
    buf_free(&scratch);
    return true;
}
