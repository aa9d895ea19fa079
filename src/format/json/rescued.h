/* The text of _rescued: an object from paths to values, which are copied as they were written and
 * keep the record's order. A path joins keys with dots and adds [n] for a list's element; in a key,
 * a backslash precedes each dot, opening bracket and backslash. */
#pragma once

#include "column/column.h"
#include "format/json/plan.h"

/* Starts zeroed; set `text.size` to 0 for each record. */
struct rescued_writer {
    struct buf text;
    struct buf path;
};

/* Adds the value that is being read for `node`, or for a `key` within it unless that is null.
 * Nothing must have been appended for it to the columns under `root` yet. */
void rescued_add(struct rescued_writer *writer, const struct column *root, const struct node *node,
                 struct slice key, struct slice value);

/* Null if nothing was added. */
struct slice rescued_finish(struct rescued_writer *writer);

void rescued_writer_free(struct rescued_writer *writer);

/* Takes the next entry from `*rest`, which is the whole text at first. Unless `key` is NULL, it is
 * replaced by the last key of the path. Fails if the text is malformed or has ended. */
MUST_USE bool rescued_next(struct slice *rest, struct buf *key, struct slice *value);
