/* Steps through an object that json_scan_value() has found valid, so nothing is checked. */
#pragma once

#include "format/json/scan.h"

/* json_scan_value() for a value that is already inside `depth` objects and arrays. */
struct json_scan json_scan_nested(struct slice text, size_t depth);

static inline bool walk_is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline const uint8_t *walk_space(const uint8_t *at)
{
    while (walk_is_space(*at))
        at++;
    return at;
}

/* From just after an opening bracket or a value, moves to the next key or element. At the closing
 * bracket, moves past it and returns false. */
static inline bool walk_next(const uint8_t **at)
{
    const uint8_t *next = walk_space(*at);
    bool more = *next != '}' && *next != ']';
    *at = !more ? next + 1 : *next == ',' ? walk_space(next + 1) : next;
    return more;
}

/* Appends the key that starts at `at` to `key`, and returns the start of its value. */
const uint8_t *walk_key(const uint8_t *at, struct buf *key);

/* Returns the end of the value that starts at `at`. */
const uint8_t *walk_value(const uint8_t *at);

/* Whether inference makes a column for a value that has none, and is inside `depth` objects and
 * arrays. `scratch` is overwritten. */
bool walk_has_leaf(const uint8_t *at, size_t depth, struct buf *scratch);
