#include "base/hash.h"

#include <isa-l/crc.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t hash_crc32c(uint32_t so_far, struct slice bytes)
{
    uint32_t state = ~so_far;
    while (bytes.size > 0) {
        size_t size = MIN(bytes.size, GIB); /* ISA-L takes an int */
        state = crc32_iscsi((unsigned char *)bytes.data, (int)size, state);
        bytes = slice_from(bytes, size);
    }
    return ~state;
}

uint32_t hash_crc32(uint32_t so_far, struct slice bytes)
{
    return bytes.size == 0 ? so_far : crc32_gzip_refl(so_far, bytes.data, bytes.size);
}

uint64_t hash_bytes(uint64_t seed, struct slice bytes)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

struct wide_hash hash_bytes_wide(uint64_t seed, struct slice bytes)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data, bytes.size, seed);
    return (struct wide_hash){hash.low64, hash.high64};
}
