/* The state of every producer on every partition, bounded in age and in number. The caller locks.
 */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "log/producer.h"
#include "meta/log_checkpoint.h"

struct producers {
    struct map by_key;
    struct list by_turn;
    size_t count_max;
    int64_t last_turn;
    int64_t saved_turn; /* later turns are not in a checkpoint yet */
};

void producers_init(struct producers *producers, size_t count_max);
void producers_free(struct producers *producers);

/* NULL if it is unknown or has expired. Valid until the next change. */
const struct producer_state *producers_get(const struct producers *producers,
                                           struct producer_key key, int64_t now_ms);

/* May forget others. */
void producers_put(struct producers *producers, struct producer_key key,
                   struct producer_state state);

MUST_USE bool producers_load(struct producers *producers, const struct checkpoint *checkpoint,
                             struct error *err);

/* Adds what is not saved. Once that is, the caller sets `saved_turn` to the result. */
int64_t producers_collect(const struct producers *producers, struct checkpoint *checkpoint);
