/* The log's checkpoint: what it must remember before a WAL segment may go. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "meta/meta.h"

struct wal_position {
    uint64_t generation; /* of a segment; they count from 1 */
    uint64_t byte;
};

static inline bool wal_position_before(struct wal_position a, struct wal_position b)
{
    return a.generation != b.generation ? a.generation < b.generation : a.byte < b.byte;
}

struct log_marks {
    uint64_t identity;         /* random, and in each of the log's files; 0 if there is no log */
    uint64_t first_generation; /* older segments are not needed */
    struct wal_position saved; /* producers and states are saved up to here */
};

struct producer_key {
    int64_t topic_id;
    int64_t partition;
    int64_t producer_id;
};

struct saved_producer {
    struct producer_key key;
    int64_t turn; /* rises with every batch of any producer, so it orders them by age */
    struct slice state;
};

struct saved_state {
    struct slice key;
    struct slice value; /* null to remove it */
};

/* What changed since the last save or, when loaded, everything. Start with a zeroed struct. */
struct checkpoint {
    struct log_marks marks;
    VEC(struct saved_producer) producers; /* in order of turn */
    int64_t oldest_turn;                  /* producers with earlier turns are forgotten */
    VEC(struct saved_state) states;
    VEC(uint64_t) files; /* numbers of log files, rising */
    VEC(uint64_t) removed_files;
    struct arena arena; /* holds the slices */
};

MUST_USE bool meta_load_checkpoint(struct meta *meta, struct checkpoint *out, struct error *err);

/* Saving the same changes twice does no harm. */
MUST_USE bool meta_save_checkpoint(struct meta *meta, const struct checkpoint *checkpoint,
                                   struct error *err);
void checkpoint_free(struct checkpoint *checkpoint);

/* Takes `count` ids, from `*first` on. A checkpoint must have been saved. */
MUST_USE bool meta_reserve_producer_ids(struct meta *meta, int64_t count, int64_t *first,
                                        struct error *err);
