#include "base/map.h"

#include "base/hash.h"
#include "base/random.h"

#include <stdlib.h>

/* Open addressing with linear probing. A slot with no value is free. */
struct map_slot {
    uint64_t hash;
    uint8_t *key;
    size_t key_size;
    void *value;
};

static struct map_slot *probe(const struct map *map, struct slice key, uint64_t hash)
{
    size_t mask = map->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        struct map_slot *slot = &map->slots[i];
        if (slot->value == NULL ||
            (slot->hash == hash && slice_equal(slice_of(slot->key, slot->key_size), key)))
            return slot;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    if (old.capacity == 0)
        random_secure(&map->seed, sizeof map->seed);
    map->capacity = MAX(8, old.capacity * 2);
    map->slots = mem_zeroed(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_slot *slot = &old.slots[i];
        if (slot->value)
            *probe(map, slice_of(slot->key, slot->key_size), slot->hash) = *slot;
    }
    free(old.slots);
}

void *map_get(const struct map *map, struct slice key)
{
    return map->count == 0 ? NULL : probe(map, key, hash_bytes(map->seed, key))->value;
}

void map_put(struct map *map, struct slice key, void *value)
{
    ASSERT(value != NULL);
    if ((map->count + 1) * 4 > map->capacity * 3)
        grow(map);
    uint64_t hash = hash_bytes(map->seed, key);
    struct map_slot *slot = probe(map, key, hash);
    if (slot->value == NULL) {
        *slot = (struct map_slot){hash, mem_copy(key.data, key.size), key.size, NULL};
        map->count++;
    }
    slot->value = value;
}

void *map_remove(struct map *map, struct slice key)
{
    if (map->count == 0)
        return NULL;
    struct map_slot *slot = probe(map, key, hash_bytes(map->seed, key));
    void *value = slot->value;
    if (value == NULL)
        return NULL;
    free(slot->key);
    map->count--;

    /* Later slots of the run move into the gap unless that would put them before their home. */
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(slot - map->slots);
    for (size_t i = (gap + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        if (((i - map->slots[i].hash) & mask) >= ((i - gap) & mask)) {
            map->slots[gap] = map->slots[i];
            gap = i;
        }
    }
    map->slots[gap] = (struct map_slot){0};
    return value;
}

void *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void map_free(struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->slots[i].key);
    free(map->slots);
    *map = (struct map){0};
}
