/* What a commit is to do to a table's files, while that is gathered. The caller holds `writing`;
 * all that touches the store blocks. Start with a zeroed struct. */
#pragma once

#include "base/map.h"
#include "table/file_writer.h"

struct table;

enum ending {
    ENDING_NONE,
    ENDING_UNLISTED, /* the table lets go of it, but the topic does not */
    ENDING_REMOVED,
};

struct change {
    cold_files added;   /* in the store already, in order of sequence */
    struct map endings; /* of live files, by path */
};

/* Puts a file that was made FOR_STORE there, under a new path. One with no records is left out. */
MUST_USE bool change_add(struct table *table, struct change *change, struct written *written,
                         struct error *err);

void change_end(struct change *change, const struct cold_file *file, enum ending ending);
enum ending change_ending(const struct change *change, const struct cold_file *file);

/* Says whether a record stays in a file that is written again, and may add to its marks. */
typedef bool record_filter(void *context, struct placed_record *placed);

struct rewriting {
    record_filter *filter;
    void *context;
};

/* Replaces a live file by one with the records that stay. It has the same version, so that their
 * rows do not change. */
MUST_USE bool change_rewrite(struct table *table, struct change *change,
                             const struct cold_file *file, struct rewriting rewriting,
                             struct error *err);

/* Deletes files that no commit can have, as far as it can, and empties the list. */
void change_discard_files(struct table *table, cold_files *files);

/* Both leave it empty. The first deletes the added files as well. */
void change_discard(struct table *table, struct change *change);
void change_free(struct change *change);
