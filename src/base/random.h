/* Randomness: the system's for ids, and a seeded stream for what must be repeatable. */
#pragma once

#include "base/core.h"

void random_secure(void *to, size_t size);

/* SplitMix64. Any value is a good seed. */
struct random {
    uint64_t state;
};

static inline uint64_t random_next(struct random *random)
{
    uint64_t value = random->state += 0x9e3779b97f4a7c15ULL;
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9ULL;
    value = (value ^ (value >> 27)) * 0x94d049bb133111ebULL;
    return value ^ (value >> 31);
}

static inline uint64_t random_below(struct random *random, uint64_t limit)
{
    ASSERT(limit > 0);
    return random_next(random) % limit;
}
