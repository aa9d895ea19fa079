#include "format/json/walk.h"

#include "format/json/escape.h"
#include "format/json/limits.h"

const uint8_t *walk_key(const uint8_t *at, struct buf *key)
{
    return walk_space(walk_space(escape_read_string(at, key)) + 1);
}

static const uint8_t *skip_string(const uint8_t *at)
{
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

const uint8_t *walk_value(const uint8_t *at)
{
    if (*at == '"')
        return skip_string(at);
    if (*at != '{' && *at != '[') {
        while (*at > ' ' && *at != ',' && *at != '}' && *at != ']')
            at++;
        return at;
    }
    size_t depth = 0;
    do {
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        at = *at == '"' ? skip_string(at) : at + 1;
    } while (depth > 0);
    return at;
}

/* Returns the value's end, or NULL as soon as there is a leaf. */
static const uint8_t *skip_leafless(const uint8_t *at, size_t depth, struct buf *scratch)
{
    uint8_t first = *at;
    if (first != '{' && first != '[')
        return first == 'n' ? walk_value(at) : NULL;
    if (depth >= JSON_COLUMN_DEPTH_MAX)
        return walk_value(at);
    for (at++; at && walk_next(&at);) {
        scratch->size = 0;
        if (first == '{')
            at = walk_key(at, scratch);
        at = scratch->size > JSON_KEY_BYTES_MAX ? walk_value(at)
                                                : skip_leafless(at, depth + 1, scratch);
    }
    return at;
}

bool walk_has_leaf(const uint8_t *at, size_t depth, struct buf *scratch)
{
    return depth <= JSON_COLUMN_DEPTH_MAX && skip_leafless(at, depth, scratch) == NULL;
}
