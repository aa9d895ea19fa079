/* Borrowed bytes. Where a value can be null, as a record's key can, `data == NULL` says so, and an
 * empty value has a pointer. */
#pragma once

#include "base/core.h"

#include <string.h>

struct slice {
    const uint8_t *data;
    size_t size;
};

#define SLICE_NULL ((struct slice){NULL, 0})
#define SLICE_LITERAL(text) ((struct slice){(const uint8_t *)("" text), sizeof(text) - 1})
/* The two arguments of a "%.*s". */
#define SLICE_PRINT(slice) (int)(slice).size, (slice).data ? (const char *)(slice).data : ""

static inline struct slice slice_of(const void *data, size_t size)
{
    return (struct slice){data, size};
}

static inline struct slice slice_of_text(const char *text)
{
    return slice_of(text, strlen(text));
}

static inline struct slice slice_part(struct slice whole, size_t start, size_t size)
{
    ASSERT(start <= whole.size && size <= whole.size - start);
    return slice_of(start == 0 ? whole.data : whole.data + start, size);
}

static inline struct slice slice_from(struct slice whole, size_t start)
{
    return slice_part(whole, start, whole.size - start);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_starts_with(struct slice whole, struct slice start)
{
    return whole.size >= start.size && slice_equal(slice_of(whole.data, start.size), start);
}

/* Orders as unsigned bytes. */
static inline int slice_compare(struct slice a, struct slice b)
{
    size_t common = MIN(a.size, b.size);
    int order = common == 0 ? 0 : memcmp(a.data, b.data, common);
    return order != 0 ? order : COMPARE(a.size, b.size);
}
