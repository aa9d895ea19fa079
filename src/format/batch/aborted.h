/* The aborted transactions among the batches of one read. From an entry's offset on, a consumer
 * drops that producer's batches until it meets the producer's abort marker. Note the batches in the
 * order of their offsets. A zeroed struct is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct aborted_transaction {
    int64_t producer_id;
    int64_t first_offset; /* of those that were read */
};

struct aborted_list {
    VEC(struct aborted_transaction) entries;
    struct map open; /* the producers whose last entry has met no marker */
};

/* For an aborted batch. Adds an entry, unless the producer has one open. */
void aborted_note_batch(struct aborted_list *list, int64_t producer_id, int64_t offset);

/* For any marker. Closes the producer's entry, if it has one open. */
void aborted_note_marker(struct aborted_list *list, int64_t producer_id);

/* Leaves it empty. */
void aborted_free(struct aborted_list *list);
