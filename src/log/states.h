/* The latest value of each key that appends have carried. The caller locks. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "meta/log_checkpoint.h"

struct states {
    struct map by_key;
    struct list unsaved; /* in order of turn; a removed key stays until that is saved */
    int64_t last_turn;
};

void states_init(struct states *states);
void states_free(struct states *states);

/* Null if there is none. Valid until the next change. */
struct slice states_get(const struct states *states, struct slice key);
void states_put(struct states *states, struct slice key, struct slice value);

/* The next key that has a value, as for map_next(). */
bool states_next(const struct states *states, size_t *cursor, struct slice *key,
                 struct slice *value);

void states_load(struct states *states, const struct checkpoint *checkpoint);

/* Adds what is not saved. Once that is, the caller passes the result to states_saved(). */
int64_t states_collect(const struct states *states, struct checkpoint *checkpoint);
void states_saved(struct states *states, int64_t turn);
