/* The least and greatest values of a page, a chunk or a file. */
#pragma once

#include "format/geometry/wkb.h"
#include "format/parquet/values.h"
#include "format/parquet/writer.h"

/* Ordered by `number`, then by `bytes`. An integer or boolean is its number, a float's number
 * sorts as the float does, and a decimal that is stored as bytes has its sign there. */
struct parquet_bound {
    int64_t number;
    bool shortened;
    uint8_t size;
    uint8_t bytes[PARQUET_BOUND_BYTES_MAX];
};

/* A zeroed struct is the range of no values. */
struct parquet_range {
    bool found;      /* a value other than NaN */
    bool open_ended; /* no short value is above them all */
    size_t nan_count;
    struct parquet_bound lower;
    struct parquet_bound upper;
};

enum parquet_side {
    PARQUET_LOWER,
    PARQUET_UPPER,
};

/* Of booleans, integers and floats. */
struct parquet_range parquet_range_of_numbers(enum parquet_physical physical,
                                              const struct parquet_values *values);

/* Of byte arrays, fixed or not: those at the `count` positions, or the first `count` if NULL. */
struct parquet_range parquet_range_of_bytes(enum type type, const struct parquet_values *values,
                                            const uint32_t *positions, size_t count);

void parquet_range_merge(struct parquet_range *range, const struct parquet_range *part);
int parquet_bound_compare(const struct parquet_bound *a, const struct parquet_bound *b);

/* Whether every reader takes these bounds to mean the same. */
bool parquet_range_is_portable(enum type type, const struct parquet_range *range);

/* Whether the box is sure to cover the shapes that it was measured from. */
bool parquet_box_is_bound(enum type type, const struct wkb_box *box);

/* A bound as Parquet's statistics and as Iceberg's manifests hold it, written to `to`. */
struct slice parquet_bound_plain(struct parquet_storage storage, const struct parquet_range *range,
                                 enum parquet_side side, uint8_t to[PARQUET_BOUND_BYTES_MAX]);
struct slice parquet_bound_iceberg(const struct field *field, const struct parquet_bound *bound,
                                   uint8_t to[PARQUET_BOUND_BYTES_MAX]);
