/* The distinct values of a chunk that is being written, numbered in the order of their arrival.
 * So the seed of the hash, which keeps clients from choosing collisions, never shows in a file. */
#pragma once

#include "format/parquet/values.h"

#define PARQUET_DICTIONARY_ENTRIES_MAX UINT16_MAX

/* Reading one page means reading its whole dictionary. */
#define PARQUET_DICTIONARY_BYTES_MAX (2 * MIB)

/* A zeroed struct is empty, and needs a random seed before its first value. */
struct parquet_dictionary {
    uint64_t seed;
    struct buf plain; /* the dictionary page */
    size_t count;
    struct buf entries;
    uint16_t *slots; /* 0, or an entry's number + 1 */
    size_t slot_count;
};

/* One page's values as numbers of entries. */
struct parquet_lookup {
    uint16_t *indexes; /* the caller's, with room for each value */
    /* Likewise. For byte arrays it ends up with a position of every distinct value, or is set to
     * NULL, which stands for all positions. */
    uint32_t *positions;
    size_t position_count;
};

/* Looks values up and adds the new ones. False if they do not fit, after which the dictionary can
 * only be sealed. Not for booleans. */
MUST_USE bool parquet_dictionary_add(struct parquet_dictionary *dictionary,
                                     enum parquet_physical physical,
                                     const struct parquet_values *values,
                                     struct parquet_lookup *lookup);

/* Goes back to an earlier `count` and size of `plain`, and keeps nothing but those two. */
void parquet_dictionary_seal(struct parquet_dictionary *dictionary, size_t count, size_t bytes);

size_t parquet_dictionary_memory(const struct parquet_dictionary *dictionary);
void parquet_dictionary_free(struct parquet_dictionary *dictionary);
