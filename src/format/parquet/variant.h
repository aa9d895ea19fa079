/* A variant is one column of ours, and in a file a group of two binary leaves without ids. */
#pragma once

#include "column/column.h"

enum parquet_part {
    PARQUET_METADATA,
    PARQUET_VALUE,
    PARQUET_PART_COUNT,
};

extern const struct field PARQUET_PARTS[PARQUET_PART_COUNT];

/* Sets a binary column, which the caller frees, to one part of the first `slots` variants. */
void parquet_variant_split(const struct column *variants, size_t slots, enum parquet_part part,
                           struct column *out);

/* Appends the variants that two columns hold. Fails unless each has a value and whole metadata. */
MUST_USE bool parquet_variant_join(const struct column parts[PARQUET_PART_COUNT],
                                   struct column *variants, struct error *err);
