/* The hybrid of runs and bit packing that holds levels and dictionary indexes. Each part starts
 * with a varint:
 *
 *   count << 1        then one value, in whole bytes, that repeats `count` times
 *   groups << 1 | 1   then that many packed groups of eight values */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

/* `width` is from 1 to 16. */
void parquet_rle_encode(const uint16_t *values, size_t count, unsigned width, struct buf *out);
void parquet_rle_encode_run(uint16_t value, size_t count, unsigned width, struct buf *out);

struct parquet_rle {
    struct reader *r; /* over bytes with a buffer's padding */
    unsigned width;
    size_t limit;       /* which every value must be below */
    uint32_t following; /* set to the next value of the last part that was read, if it has one */
};

MUST_USE bool parquet_rle_decode8(struct parquet_rle *rle, uint8_t *to, size_t count);
MUST_USE bool parquet_rle_decode32(struct parquet_rle *rle, uint32_t *to, size_t count);
