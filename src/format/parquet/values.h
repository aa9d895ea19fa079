/* The values of one page of a leaf, without its nulls. */
#pragma once

#include "column/column.h"
#include "format/parquet/format.h"

/* Borrows from buffers, so whole words may be read past any value. */
struct parquet_values {
    size_t count;
    size_t width;
    const uint8_t *data;     /* booleans are bits to the writer, and bytes to the reader */
    const uint32_t *offsets; /* count + 1, for byte arrays; else NULL */
};

/* The `count` values among the first `slots` of a leaf, in the form in which they are stored. */
struct parquet_values parquet_values_gather(const struct column *column,
                                            struct parquet_storage storage, size_t slots,
                                            size_t count, struct buf *scratch);

/* Not for booleans. */
static inline struct slice parquet_value(const struct parquet_values *values, size_t index)
{
    if (values->offsets == NULL)
        return slice_of(values->data + index * values->width, values->width);
    uint32_t start = values->offsets[index];
    return slice_of(values->data + start, values->offsets[index + 1] - start);
}

/* All of their bytes. Not for booleans. */
static inline struct slice parquet_values_bytes(const struct parquet_values *values)
{
    return slice_of(values->data, values->offsets ? values->offsets[values->count]
                                                  : values->count * values->width);
}
