/* The latest offset of each key in each partition. Keys are known by a random 128-bit hash, so each
 * takes the same few bytes. A zeroed struct is empty. */
#pragma once

#include "base/slice.h"

struct latest {
    struct latest_slot *slots;
    size_t capacity;
    size_t count;
    uint64_t seed;
};

/* Keeps the higher offset. */
void latest_note(struct latest *latest, int32_t partition, struct slice key, int64_t offset);

/* -1 for a key that was not noted. */
int64_t latest_find(const struct latest *latest, int32_t partition, struct slice key);

size_t latest_memory(const struct latest *latest);
void latest_free(struct latest *latest);
