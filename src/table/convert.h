/* Turns a range of a table's records into Parquet, in memory. Any thread; blocks. */
#pragma once

#include "table/file_writer.h"
#include "table/version.h"

struct table;

struct converted {
    struct written rows;
    struct written side; /* zeroed unless it is FOR_STORE, and some records are no rows */
    int32_t version_id;
};

/* With this version as it is: what has no column is rescued. */
MUST_USE bool convert_as(struct table *table, struct version *version, struct log_span sequences,
                         enum purpose purpose, struct converted *out, struct error *err);

/* With the current version, which first gains the columns that the records need. */
MUST_USE bool convert_evolving(struct table *table, struct log_span sequences, enum purpose purpose,
                               struct converted *out, struct error *err);

void converted_free(struct converted *converted);
