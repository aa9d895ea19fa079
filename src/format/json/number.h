/* Number tokens: their values, and the spellings that give them back. Text that is read must end
 * in a byte that is no part of a number, with 8 readable bytes after it. Writers return the end of
 * what they wrote, and need NUMBER_ROOM bytes. real_prepare() must have been called. */
#pragma once

#include "base/bytes.h"
#include "base/slice.h"
#include "format/json/real.h"

#include <float.h>

#define NUMBER_ROOM 448
#define NUMBER_DECIMALS_MAX 63

/* How languages print the shortest digits of a double. Stored in layouts. */
enum number_dialect {
    DIALECT_JAVASCRIPT, /* and Go: 2, 1e+21, 1e-7 */
    DIALECT_PYTHON,     /* 2.0, 1e+16, 1e-05 */
    DIALECT_JAVA,       /* 2.0, 1.0E7, 1.0E-4 */
    DIALECT_RUST,       /* 2.0, 1e16, 1e-6 */
    DIALECT_DOTNET,     /* 2, 1E+15, 1E-05 */
    DIALECT_COUNT,
};

struct number {
    struct slice text;
    struct real_decimal decimal; /* meaningless if `too_long` */
    uint32_t decimals;           /* digits after the point */
    uint32_t exponent_size;      /* bytes from the letter on, or 0 */
    bool negative;
    bool too_long; /* more than REAL_DIGITS_MAX digits, leading zeros aside */
};

/* A token's value as a float or double. */
struct number_real {
    double value;
    bool shortest;     /* printing the value gives the token's digits, but for trailing zeros */
    unsigned dialects; /* a bit for each that prints the very token */
};

/* From the values of eight digits, the first in the lowest byte: pairs, then fours, then all. */
static ALWAYS_INLINE uint64_t number_join_digits(uint64_t word)
{
    word = (word * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ffULL;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffffULL;
    return word * (10000ULL << 32 | 1) >> 32;
}

/* Appends the digits at `at` to `*value`, which may wrap, and returns their end. */
static ALWAYS_INLINE const uint8_t *number_read_digits(const uint8_t *at, uint64_t *value)
{
    for (;; at += 8) {
        uint64_t word = load_le64(at) ^ 0x3030303030303030ULL;
        uint64_t others = ((word + 0x7676767676767676ULL) | word) & 0x8080808080808080ULL;
        if (others != 0) {
            unsigned count = (unsigned)__builtin_ctzll(others) / 8;
            *value = *value * REAL_TENS[count] + number_join_digits(word << 8 << (56 - 8 * count));
            return at + count;
        }
        *value = *value * 100000000 + number_join_digits(word);
    }
}

/* Whether every dialect prints this magnitude with no exponent. */
static inline bool number_is_plain(double magnitude)
{
    return ((magnitude >= 1e-3) & (magnitude < 1e7)) | (magnitude == 0);
}

/* number_read() and number_to_real() in one, for the commonest doubles: those that are plain in
 * every dialect, and have their shortest digits. Returns the token's end, or NULL for any other. */
static ALWAYS_INLINE const uint8_t *number_read_plain(const uint8_t *at, struct number_real *out)
{
    bool negative = *at == '-';
    const uint8_t *first = at + negative;
    uint64_t digits = 0;
    const uint8_t *end = number_read_digits(first, &digits);
    size_t whole = (size_t)(end - first);
    size_t decimals = 0;
    if (*end == '.') {
        const uint8_t *fraction = end + 1;
        end = number_read_digits(fraction, &digits);
        decimals = (size_t)(end - fraction);
        if (UNLIKELY(decimals == 0))
            return NULL;
    }
    if (UNLIKELY(whole == 0 || ((*first == '0') & (whole > 1)) ||
                 whole + decimals > REAL_DIGITS_MAX || (*end | 0x20) == 'e'))
        return NULL;
    double magnitude;
    bool shortest = true;
    if (digits < REAL_TENS[DBL_DIG]) /* both are exact, so the quotient is rounded once */
        magnitude = (double)(int64_t)digits / (double)(int64_t)REAL_TENS[decimals];
    else if (!real_from_decimal((struct real_decimal){digits, -(int32_t)decimals}, &magnitude,
                                &shortest))
        return NULL;
    if (UNLIKELY(!shortest || !number_is_plain(magnitude)))
        return NULL;
    const unsigned bare = 1U << DIALECT_JAVASCRIPT | 1U << DIALECT_DOTNET;
    const unsigned pointed = (1U << DIALECT_COUNT) - 1 - bare;
    bool needed = (decimals > 0) & (end[-1] != '0');
    out->value = magnitude * (1 - 2 * negative);
    out->shortest = true;
    out->dialects = (needed | (decimals == 0)) * bare | (needed | (decimals == 1)) * pointed;
    return end;
}

/* Fails if no number starts at `at`. */
MUST_USE bool number_read(const uint8_t *at, struct number *out);

/* Whether it is spelled as one: 10.0 and 1e3 are not. */
static inline bool number_is_integer(const struct number *number)
{
    return number->decimals == 0 && number->exponent_size == 0;
}

MUST_USE bool number_to_long(const struct number *number, int64_t *out);

/* Rounds to a float if `single`, else to a double. Fails for what overflows, and for an integer
 * that would change. */
MUST_USE bool number_to_real(const struct number *number, bool single, struct number_real *out);

/* Whether a token with no exponent has as many decimals as it needs, but at least `decimals`. */
bool number_has_decimals(const struct number *number, unsigned decimals);

uint8_t *number_put_long(uint8_t *to, int64_t value);

/* `value` is finite. */
uint8_t *number_put_double(uint8_t *to, double value, enum number_dialect dialect);

/* These write no sign. `decimal` is from real_shortest(). */
uint8_t *number_put_real(uint8_t *to, struct real_decimal decimal, enum number_dialect dialect);
uint8_t *number_put_fixed(uint8_t *to, struct real_decimal decimal, unsigned decimals);
