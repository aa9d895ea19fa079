#include "table/latest.h"

#include "base/hash.h"
#include "base/random.h"

#include <stdlib.h>

#define FIRST_CAPACITY 256

struct latest_slot {
    struct wide_hash hash;
    int64_t end; /* the offset plus one; 0 in a free slot */
};

static struct latest_slot slot_for(const struct latest *latest, int32_t partition, struct slice key)
{
    struct wide_hash hash = hash_bytes_wide(latest->seed, key);
    hash.low ^= hash_bytes(latest->seed, slice_of(&partition, sizeof partition));
    return (struct latest_slot){.hash = hash};
}

/* The slot with that hash, or the free one where it belongs. */
static struct latest_slot *probe(const struct latest *latest, const struct latest_slot *wanted)
{
    for (uint64_t at = wanted->hash.low;; at++) {
        struct latest_slot *slot = &latest->slots[at & (latest->capacity - 1)];
        if (slot->end == 0 ||
            (slot->hash.low == wanted->hash.low && slot->hash.high == wanted->hash.high))
            return slot;
    }
}

static void grow(struct latest *latest)
{
    struct latest old = *latest;
    if (old.capacity == 0)
        random_secure(&latest->seed, sizeof latest->seed);
    latest->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
    latest->slots = mem_zeroed(latest->capacity, sizeof *latest->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].end != 0)
            *probe(latest, &old.slots[i]) = old.slots[i];
    }
    free(old.slots);
}

void latest_note(struct latest *latest, int32_t partition, struct slice key, int64_t offset)
{
    if (latest->count >= latest->capacity / 4 * 3)
        grow(latest);
    struct latest_slot noted = slot_for(latest, partition, key);
    struct latest_slot *slot = probe(latest, &noted);
    latest->count += slot->end == 0;
    noted.end = MAX(slot->end, offset + 1);
    *slot = noted;
}

int64_t latest_find(const struct latest *latest, int32_t partition, struct slice key)
{
    if (latest->count == 0)
        return -1;
    struct latest_slot wanted = slot_for(latest, partition, key);
    return probe(latest, &wanted)->end - 1;
}

size_t latest_memory(const struct latest *latest)
{
    return latest->capacity * sizeof *latest->slots;
}

void latest_free(struct latest *latest)
{
    free(latest->slots);
    *latest = (struct latest){0};
}
