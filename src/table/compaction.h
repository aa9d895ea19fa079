/* cleanup.policy=compact. A pass notes the latest offset of each key in the dirty files, those that
 * no pass has covered. Then it takes from every file up to them the records that a later one
 * supersedes, the aborted ones, and the tombstones and markers that have had their time. Oldest
 * files go first, so that no crash leaves a value whose tombstone is gone. */
#pragma once

#include "table/cleaning.h"

/* A pass takes in no further dirty file once its keys have this part of the memory. */
#define COMPACTION_MEMORY_SHARE 16

struct compaction; /* a pass in progress. It is not durable: after a restart it begins again */

/* As cleaning_step(). */
MUST_USE bool compaction_step(const struct cleaning *cleaning, bool *more, struct error *err);

/* Gives up the table's pass, if it has one. */
void compaction_end(struct table *table);
