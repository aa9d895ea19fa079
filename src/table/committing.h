/* Makes a table's next commit. The caller holds `writing`; it blocks. */
#pragma once

#include "table/change.h"

/* Original files must continue the cold part. An empty change only lets old commits expire. It
 * empties `change`: after a success the table has the files and its log is trimmed, and after a
 * failure they are the table's doubtful files.
 *
 * `version` is the current one or, from the holder of a draft, the next, which is then committed
 * together with the files. */
MUST_USE bool commit_change(struct table *table, struct change *change, struct version *version,
                            struct error *err);

/* The same under the current version, and then publishes it. */
MUST_USE bool commit_and_publish(struct table *table, struct change *change, struct error *err);
