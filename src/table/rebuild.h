/* Writes a table's cold files again, so that fields can take their successors' types. The files are
 * made one at a time, while tiering goes on between them, and all swapped in by one commit. */
#pragma once

#include "table/version.h"

struct table;
struct rebuild; /* one in progress. It is not durable: after a restart it begins again */

/* Whether `version` waits for a rebuild that is small enough to wait for. Does not block. */
bool rebuild_is_small(struct table *table, const struct version *version);

/* For the rest the caller holds `writing`, and they block. */

/* Writes a file or so, or swaps them in, if a rebuild is due. `*more` says whether to go on.
 */
MUST_USE bool rebuild_step(struct table *table, bool *more, struct error *err);

/* Gives columns to all that can have one in the file at `index`, but was rescued or not decoded. */
MUST_USE bool rebuild_infer(struct table *table, size_t index, struct error *err);

/* Makes the steps rewrite every file, successors or not. */
void rebuild_every_file(struct table *table);

/* Takes NULL. Files that it wrote are removed at the next start. */
void rebuild_free(struct rebuild *rebuild);
