/* The reader refuses a file that passes these. The writer's caller keeps within them. */
#pragma once

#include "base/core.h"

#define PARQUET_FOOTER_BYTES_MAX (256 * MIB) /* and of one offset index */
#define PARQUET_FIELDS_MAX 200000            /* nodes of the file's schema */
#define PARQUET_DEPTH_MAX 250                /* of those nodes; a list or map takes two */
#define PARQUET_FIXED_BYTES_MAX MIB
#define PARQUET_HEADER_BYTES_MAX (16 * MIB)    /* of a page */
#define PARQUET_PAGE_BYTES_MAX GIB             /* stored or decoded */
#define PARQUET_PAGE_VALUES_MAX (256 * MIB)    /* nulls included */
#define PARQUET_COLUMN_BYTES_MAX (2 * GIB - 1) /* in one buffer of a column that is read */
