/* Moves hot records into cold files. The caller holds `writing`; it blocks. */
#pragma once

#include "base/error.h"

struct table;

/* Commits and publishes the records below `sequence_end`, which splits no append. It stops after
 * `commits_max` commits. */
MUST_USE bool tier_records(struct table *table, int64_t sequence_end, size_t commits_max,
                           struct error *err);

/* A commit with no new files: the table's first, or one that lets old commits expire. */
MUST_USE bool tier_nothing(struct table *table, struct error *err);

/* Deletes the files of a commit that failed. First an empty commit takes its number, which proves
 * that no restart will find it made after all. */
MUST_USE bool tier_settle_doubt(struct table *table, struct error *err);
