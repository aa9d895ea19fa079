/* Turns a range of a table's records into one Parquet file, in memory. The bytes depend on the
 * records, the version and the purpose alone, so a file can be made again. Any thread; blocks. */
#pragma once

#include "table/cold_file.h"
#include "table/version.h"

struct table;

enum purpose {
    FOR_ENGINES, /* a hot file */
    FOR_STORE,   /* a cold file, from which the records can be replayed */
};

struct converted {
    struct buf bytes;
    struct cold_file file; /* with no path yet */
    int32_t version_id;
};

/* With this version as it is: what has no column is rescued. */
MUST_USE bool convert_as(struct table *table, struct version *version, struct log_span sequences,
                         enum purpose purpose, struct converted *out, struct error *err);

/* With the current version, which first gains the columns that the records need. */
MUST_USE bool convert_evolving(struct table *table, struct log_span sequences, enum purpose purpose,
                               struct converted *out, struct error *err);

/* Puts a file that was made FOR_STORE there, under a new path, and adds it to `files`. */
MUST_USE bool converted_store(struct table *table, struct converted *converted, cold_files *files,
                              struct error *err);

/* Deletes such files, which no commit can have, as far as it can, and empties `files`. */
void converted_discard(struct table *table, cold_files *files);

void converted_free(struct converted *converted);
