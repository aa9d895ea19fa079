/* Reads a page's values in any encoding but the dictionary's, to the form that PLAIN gives them. */
#pragma once

#include "base/reader.h"
#include "format/parquet/values.h"

/* Where decoded values are kept, unless they can stay in the page. */
struct parquet_decoded {
    struct buf data;
    struct buf offsets;
    struct buf prefixes;
};

/* `r` is over bytes with a buffer's padding, and `count` is within the limit of a page. */
MUST_USE bool parquet_decode(struct reader *r, int64_t encoding, struct parquet_storage storage,
                             size_t count, struct parquet_decoded *to, struct parquet_values *out,
                             struct error *err);
