/* DELTA_BINARY_PACKED: integers as packed differences from their predecessors.
 *
 *   header  values in a block, miniblocks in a block, count, first value
 *   block   the least difference, a bit width for each miniblock, the packed miniblocks */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

/* Whether values of `width` bytes from `least` to `greatest` can be encoded. They can where no
 * difference overflows, which spares readers a case that several have got wrong. */
bool parquet_delta_fits(int64_t least, int64_t greatest, size_t width);

/* Encodes one or more signed values of 4 or 8 bytes. */
void parquet_delta_encode(const void *values, size_t count, size_t width, struct buf *out);

/* Decodes exactly `count` values from bytes with a buffer's padding. */
MUST_USE bool parquet_delta_decode(struct reader *r, void *to, size_t count, size_t width);
