/* Reads the original records back from a cold file, and verifies them. Any thread; blocks. */
#pragma once

#include "log/log.h"
#include "table/rows.h"

struct table;

/* The records of one partition in one file that pass all three tests. */
struct cold_read {
    const char *path;
    int32_t partition;
    struct log_span offsets;
    struct log_span sequences;
    int64_t min_timestamp_ms;
};

#define EVERY_SEQUENCE ((struct log_span){0, INT64_MAX})

/* Visits them in order of offset. A missing or damaged file is an error that names it. */
MUST_USE bool cold_read(struct table *table, const struct cold_read *read, record_visitor *visit,
                        void *context, struct error *err);
