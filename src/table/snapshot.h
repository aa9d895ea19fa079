/* A logical snapshot: a commit, and hot files for the records after it. It is recorded nowhere.
 * Its names say what it holds, and it is made again from them. Any thread; blocks. */
#pragma once

#include "table/hot.h"
#include "table/render.h"
#include "table/version.h"

struct snapshot {
    struct table *table;
    struct table_address address;
    struct commit commit;
    struct version *version;
    hot_files hot; /* none in the cold view */

    /* The data files that no manifest of the commit lists: its view's hot ones, and in the view of
     * dead letters the cold ones too. */
    meta_files own_files;
    struct arena arena;
};

/* Whether its view has the commit's rows. */
static inline bool snapshot_has_cold_rows(const struct snapshot *snapshot)
{
    return snapshot->address.view == TABLE_MERGED || snapshot->address.view == TABLE_COLD;
}

/* Each fills a snapshot that has only its table and address; snapshot_free() follows either way. */
MUST_USE bool snapshot_take(struct snapshot *snapshot, struct error *err);
MUST_USE bool snapshot_restore(struct snapshot *snapshot, const struct name *name,
                               struct error *err);
void snapshot_free(struct snapshot *snapshot);

/* The name of its NAME_HOT_MANIFEST, NAME_LOGICAL_LIST or NAME_LOGICAL_METADATA. */
struct name snapshot_name(const struct snapshot *snapshot, enum name_kind kind);

/* The files, rows and bytes that its view shows. */
struct iceberg_amount snapshot_total(const struct snapshot *snapshot);

/* Renders one of those three files. */
MUST_USE bool snapshot_render(const struct snapshot *snapshot, enum name_kind kind,
                              struct manifest_sizer sizer, struct buf *out, struct error *err);
