/* What a payload says beyond its values. Each note is for the value or the block that starts at an
 * offset of the payload. An encoder writes the same bytes, so it knows when it has come there.
 *
 *   layout = for each note, by offset: the distance from the last, and the value, as varints
 *
 *   where                     the value                          with no note
 *   a block's count           that count, zigzagged              all the items in one block
 *   a block's size            that size, zigzagged               (only a negative count has one)
 *   a decimal on bytes        its length                         the least
 *   a uuid on a string        enum uuid_spelling                 lower case, with hyphens
 *   a union in JSON text      the branch                         null, or the only other branch
 *   a top-level [null, T]     the branch of null                 T
 *
 * Stored layouts must keep their meaning for ever. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct note {
    size_t offset;
    uint64_t value;
};

typedef VEC(struct note) notes;

enum uuid_spelling {
    SPELLING_UPPER = 1,
    SPELLING_BARE = 2,
};

/* Sorts those from `first` on. */
void notes_sort(notes *list, size_t first);

/* Appends sorted notes as a layout. */
void notes_put(const notes *list, struct buf *out);

/* Replaces the content of `out`. */
MUST_USE bool notes_read(struct slice layout, notes *out);
