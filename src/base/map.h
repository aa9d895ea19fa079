/* A hash map from bytes, which it copies, to pointers, which it does not own and which are never
 * NULL. A zeroed struct is an empty map. Its order differs from run to run. */
#pragma once

#include "base/slice.h"

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
    uint64_t seed; /* random, so that clients cannot choose keys that collide */
};

/* The key for a plain value with no padding, such as an id. */
#define MAP_KEY(value) slice_of(&(value), sizeof(value))

void *map_get(const struct map *map, struct slice key);
void map_put(struct map *map, struct slice key, void *value);

/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, struct slice key);

/* The next value, or NULL at the end. Start `*cursor` at 0, and do not change the map meanwhile. */
void *map_next(const struct map *map, size_t *cursor);

void map_free(struct map *map);
