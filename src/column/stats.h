/* What one file holds in one leaf column. The Parquet writer measures it, the metadata plane keeps
 * it, and manifests show it. */
#pragma once

#include "base/slice.h"

struct column_stats {
    int32_t field_id;
    int64_t stored_bytes;
    int64_t value_count; /* nulls and NaNs included */
    int64_t null_count;
    int64_t nan_count; /* -1 unless the column is a float or a double */

    /* Borrowed bounds in Iceberg's single-value form, or null slices where there is none: no
     * values, a column inside a list or map, or an upper bound that cannot be shortened. NaN is
     * never a bound. Long strings and binaries are shortened, the upper bound upwards. */
    struct slice lower;
    struct slice upper;
};
