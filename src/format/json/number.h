/* Number tokens: their values, and the spellings that give them back. Text that is read must end
 * in a byte that is no part of a number, with 8 readable bytes after it. Writers return the end of
 * what they wrote, and need NUMBER_ROOM bytes. real_prepare() must have been called. */
#pragma once

#include "base/bytes.h"
#include "base/slice.h"
#include "format/json/real.h"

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

/* Appends the digits at `at` to `*value`, which may wrap, and returns their end. */
static inline const uint8_t *number_read_digits(const uint8_t *at, uint64_t *value)
{
    for (;;) {
        uint64_t word = load_le64(at) ^ 0x3030303030303030ULL;
        uint64_t others = ((word + 0x7676767676767676ULL) | word) & 0x8080808080808080ULL;
        unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
        word = word << (32 - 4 * count) << (32 - 4 * count);
        word = (word * 2561 >> 8) & 0x00ff00ff00ff00ffULL;
        word = (word * 6553601 >> 16) & 0x0000ffff0000ffffULL;
        *value = *value * REAL_TENS[count] + (word * 42949672960001ULL >> 32);
        if (others)
            return at + count;
        at += 8;
    }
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

/* `decimal` is from real_shortest(). */
uint8_t *number_put_real(uint8_t *to, struct real_decimal decimal, enum number_dialect dialect);
uint8_t *number_put_fixed(uint8_t *to, struct real_decimal decimal, unsigned decimals);
