/* Keys that an object has twice. They are rare, so the decoder only notices them, erases all but
 * the last from its copy of the record, and starts again. */
#pragma once

#include "base/slice.h"
#include "base/vec.h"

/* Keys that no column keeps track of. Starts zeroed; set `hashes.count` to 0 for each record. */
struct duplicates {
    VEC(uint64_t) hashes;
    uint64_t multiplier; /* random, so that clients cannot choose keys that crowd the table */
    uint64_t *table;
    size_t table_size;
};

/* `object` tells the record's objects apart. */
void duplicates_note(struct duplicates *duplicates, size_t object, struct slice key);

/* Whether a key was noted twice or, very rarely, two have one hash. */
bool duplicates_found(struct duplicates *duplicates);

void duplicates_free(struct duplicates *duplicates);

/* Overwrites with spaces each member that a later one overrides. `record` is a valid object. */
void duplicates_erase(uint8_t *record);
