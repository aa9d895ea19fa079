/* Checksums and hashes. Their values are stored, so none may ever change. */
#pragma once

#include "base/slice.h"

/* To continue a checksum pass the one so far; to start, 0. */
uint32_t hash_crc32c(uint32_t so_far, struct slice bytes);
uint32_t hash_crc32(uint32_t so_far, struct slice bytes);

/* XXH3. */
uint64_t hash_bytes(uint64_t seed, struct slice bytes);
