/* Turns a leaf's entries back into slots of its column and of the columns above it. */
#pragma once

#include "format/parquet/page.h"

/* Some entries of a page, and the values that they hold. */
struct parquet_span {
    const struct parquet_page *page;
    size_t first_entry;
    size_t count;
    size_t first_value;
    size_t present;
};

struct parquet_target {
    const struct parquet_node *node;
    struct column *column;
};

/* Appends the slots that the span gives the leaf or one of its ancestors. After a failure the
 * column can only be truncated. */
MUST_USE bool parquet_assemble(struct parquet_target target, const struct parquet_span *span,
                               struct buf *scratch, struct error *err);

/* Appends nulls up to `length` slots, if they fit, and finishes the column. */
MUST_USE bool parquet_pad(struct column *column, size_t length, struct error *err);
