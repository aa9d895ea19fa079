/* Checksums and hashes. Their values are stored, so none may ever change. */
#pragma once

#include "base/slice.h"

/* To continue a checksum pass the one so far; to start, 0. */
uint32_t hash_crc32c(uint32_t so_far, struct slice bytes);
uint32_t hash_crc32(uint32_t so_far, struct slice bytes);

/* XXH3. */
uint64_t hash_bytes(uint64_t seed, struct slice bytes);

/* XXH3's wide form, for where a hash stands for the bytes. Seeds that are alike give hashes that
 * are related, so a seed is no place for a second input. */
struct wide_hash {
    uint64_t low;
    uint64_t high;
};

struct wide_hash hash_bytes_wide(uint64_t seed, struct slice bytes);
