/* Binary floating point to decimal digits and back. real_prepare() must have been called once. */
#pragma once

#include "base/core.h"

__extension__ typedef unsigned __int128 uint128;

/* digits * 10^exponent */
struct real_decimal {
    uint64_t digits;
    int32_t exponent;
};

#define REAL_DIGITS_MAX 19 /* any number of this many fits in 64 bits */

extern const uint64_t REAL_TENS[REAL_DIGITS_MAX + 1];

/* Any thread, any number of times. */
void real_prepare(void);

/* The nearest double. Fails, leaving the work to strtod(), for what is not a normal double and for
 * what lies too close to the middle between two. If it sets `*is_shortest`, real_shortest() gives
 * these digits back; it does so for nearly all that have 16 or 17. */
MUST_USE bool real_from_decimal(struct real_decimal decimal, double *out, bool *is_shortest);

/* The fewest digits that read back as the magnitude of a finite value, and the closest such. They
 * may end in zeros, and are at most 17. */
struct real_decimal real_shortest(double value);
struct real_decimal real_shortest_float(float value);

/* 1 for 0. */
static inline unsigned real_digit_count(uint64_t value)
{
    unsigned guess = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + ((value | 1) >= REAL_TENS[guess]);
}
