/* Turns pages into zstd frames, with no more work than pays.
 *
 * Level 1 looks for repeats, then gives frequent bytes short codes. Packed integers often gain
 * from neither step, and random text only from the second. So every few pages of a column are tried
 * each way, and the pages in between get the least work that came close to level 1's size. */
#pragma once

#include "base/buf.h"

enum parquet_effort {
    EFFORT_FULL,
    EFFORT_CODES_ONLY,
    EFFORT_NONE,
};

/* Shared by a file's columns. A zeroed struct is ready. */
struct parquet_compressor {
    struct ZSTD_CCtx_s *contexts[EFFORT_NONE]; /* each made when first needed */
    struct buf frame;
    struct buf trial;
};

/* What the last trial showed about one column's pages. A zeroed struct knows nothing. */
struct parquet_habit {
    enum parquet_effort effort;
    unsigned pages_left; /* until the next trial */
    size_t page_bytes;
};

/* The frame lasts until the next call. */
struct slice parquet_compress(struct parquet_compressor *compressor, struct parquet_habit *habit,
                              struct slice page);

size_t parquet_compressor_memory(const struct parquet_compressor *compressor);
void parquet_compressor_free(struct parquet_compressor *compressor);
