#include "format/json/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPONENT_MAX 1000000000 /* past any count of digits that could make up for it */
#define ZEROS 0x3030303030303030ULL

static const struct dialect {
    int plain_min; /* the powers of ten of a first digit that need no exponent */
    int plain_max;
    bool plain_point;    /* 2.0, not 2 */
    bool exponent_point; /* 1.0E7, not 1E7 */
    bool plus;
    uint8_t letter;
    unsigned exponent_digits; /* at least */
} DIALECTS[DIALECT_COUNT] = {
    [DIALECT_JAVASCRIPT] = {-6, 20, false, false, true, 'e', 1},
    [DIALECT_PYTHON] = {-4, 15, true, false, true, 'e', 2},
    [DIALECT_JAVA] = {-3, 6, true, true, false, 'E', 1},
    [DIALECT_RUST] = {-5, 15, true, false, false, 'e', 1},
    [DIALECT_DOTNET] = {-4, 14, false, false, true, 'E', 2},
};

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static const uint8_t *read_exponent(const uint8_t *at, int32_t *out)
{
    bool negative = *at == '-';
    at += negative || *at == '+';
    if (!is_digit(*at))
        return NULL;
    int64_t value = 0;
    for (; is_digit(*at); at++)
        value = MIN(value * 10 + (*at - '0'), EXPONENT_MAX);
    *out += (int32_t)(negative ? -value : value);
    return at;
}

static bool has_too_many_digits(const uint8_t *at, size_t count)
{
    for (; count > 0 && (*at == '0' || *at == '.'); at++)
        count -= *at == '0';
    return count > REAL_DIGITS_MAX;
}

bool number_read(const uint8_t *at, struct number *out)
{
    bool negative = *at == '-';
    const uint8_t *first = at + negative;
    uint64_t digits = 0;
    const uint8_t *end = number_read_digits(first, &digits);
    size_t whole = (size_t)(end - first);
    if (UNLIKELY(whole == 0 || ((*first == '0') & (whole > 1))))
        return false;
    uint32_t decimals = 0;
    if (*end == '.') {
        const uint8_t *fraction = end + 1;
        end = number_read_digits(fraction, &digits);
        decimals = (uint32_t)(end - fraction);
        if (UNLIKELY(decimals == 0))
            return false;
    }
    const uint8_t *letter = end;
    out->decimal = (struct real_decimal){digits, -(int32_t)decimals};
    if (UNLIKELY((*end | 0x20) == 'e')) {
        end = read_exponent(end + 1, &out->decimal.exponent);
        if (end == NULL)
            return false;
    }
    out->text = slice_of(at, (size_t)(end - at));
    out->decimals = decimals;
    out->exponent_size = (uint32_t)(end - letter);
    out->negative = negative;
    out->too_long =
        whole + decimals > REAL_DIGITS_MAX && has_too_many_digits(first, whole + decimals);
    return true;
}

bool number_to_long(const struct number *number, int64_t *out)
{
    uint64_t digits = number->decimal.digits;
    if (!number_is_integer(number) || number->too_long ||
        digits > (uint64_t)INT64_MAX + number->negative)
        return false;
    *out = (int64_t)(number->negative ? 0 - digits : digits);
    return true;
}

bool number_has_decimals(const struct number *number, unsigned decimals)
{
    return number->decimals == decimals ||
           (number->decimals > decimals && number->text.data[number->text.size - 1] != '0');
}

/* Rounding twice goes wrong only by way of a tie, or where a float has fewer bits. */
static bool narrows_safely(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits & 0x1fffffff) != 0x10000000 && (value == 0 || value >= FLT_MIN) &&
           value <= FLT_MAX;
}

static double magnitude_of(const struct number *number, bool single, bool *known_shortest)
{
    double value;
    bool found = !number->too_long && real_from_decimal(number->decimal, &value, known_shortest);
    *known_shortest = found && !single && *known_shortest;
    if (found && (!single || narrows_safely(value)))
        return single ? (float)value : value;
    const char *text = (const char *)number->text.data + number->negative;
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static bool holds_integer(const struct number *number, double magnitude)
{
    if (!number->too_long)
        return (uint64_t)magnitude == number->decimal.digits;
    char exact[DBL_MAX_10_EXP + 2];
    snprintf(exact, sizeof exact, "%.0f", magnitude);
    return slice_equal(slice_of_text(exact), slice_from(number->text, number->negative));
}

static bool is_shortest(struct real_decimal token, double magnitude, bool single)
{
    if (token.digits == 0)
        return true;
    /* No two numbers of so few digits round to the same normal double. */
    if (!single && token.digits < REAL_TENS[DBL_DIG] && magnitude >= DBL_MIN)
        return true;
    struct real_decimal best =
        single ? real_shortest_float((float)magnitude) : real_shortest(magnitude);
    struct real_decimal coarse = best.exponent > token.exponent ? best : token;
    struct real_decimal fine = best.exponent > token.exponent ? token : best;
    int apart = coarse.exponent - fine.exponent;
    return apart <= REAL_DIGITS_MAX && (uint128)coarse.digits * REAL_TENS[apart] == fine.digits;
}

static uint8_t *put_exponent(uint8_t *to, int power, const struct dialect *dialect)
{
    *to++ = dialect->letter;
    if (power < 0 || dialect->plus)
        *to++ = power < 0 ? '-' : '+';
    if (abs(power) < 10 && dialect->exponent_digits > 1)
        *to++ = '0';
    return number_put_long(to, abs(power));
}

/* Whether the token has the dialect's form, given the power of ten of its first digit. */
static bool has_form(const struct number *number, int power, const struct dialect *dialect)
{
    bool plain = power >= dialect->plain_min && power <= dialect->plain_max;
    if (plain || number->exponent_size == 0)
        return plain && number->exponent_size == 0 &&
               number_has_decimals(number, dialect->plain_point);
    struct number start = *number;
    start.text.size -= number->exponent_size;
    uint8_t ending[NUMBER_ROOM];
    size_t size = (size_t)(put_exponent(ending, power, dialect) - ending);
    /* An exponent that equals the power also says that one digit precedes the point. */
    return number_has_decimals(&start, dialect->exponent_point) &&
           slice_equal(slice_of(ending, size), slice_from(number->text, start.text.size));
}

static unsigned dialects_of(const struct number *number)
{
    struct real_decimal decimal = number->decimal;
    int power = decimal.digits ? (int)real_digit_count(decimal.digits) - 1 + decimal.exponent : 0;
    unsigned dialects = 0;
    for (unsigned i = 0; i < DIALECT_COUNT; i++)
        dialects |= (unsigned)has_form(number, power, &DIALECTS[i]) << i;
    return dialects;
}

bool number_to_real(const struct number *number, bool single, struct number_real *out)
{
    double magnitude = magnitude_of(number, single, &out->shortest);
    if (UNLIKELY(magnitude > DBL_MAX))
        return false;
    if (magnitude >= 0x1p24 && number_is_integer(number) && !holds_integer(number, magnitude))
        return false;
    out->value = copysign(magnitude, 0.5 - number->negative);
    if (!out->shortest && !number->too_long)
        out->shortest = is_shortest(number->decimal, magnitude, single);
    out->dialects = out->shortest ? dialects_of(number) : 0;
    return true;
}

/* The values of the eight digits of a number below 10^8, the first in the lowest byte. */
static inline uint64_t eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007fULL;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fULL;
    return tens | (twos - tens * 10) << 8;
}

static inline uint8_t *put_short(uint8_t *to, uint64_t value)
{
    uint64_t digits = eight_digits(value);
    unsigned skipped = (unsigned)__builtin_ctzll(digits | 1ULL << 56) / 8;
    store_le64(to, (digits | ZEROS) >> 8 * skipped);
    return to + 8 - skipped;
}

static inline uint8_t *put_eight(uint8_t *to, uint64_t value)
{
    store_le64(to, eight_digits(value) | ZEROS);
    return to + 8;
}

uint8_t *number_put_long(uint8_t *to, int64_t value)
{
    const uint64_t group = 100000000;
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    *to = '-';
    to += value < 0;
    if (magnitude < group)
        return put_short(to, magnitude);
    uint64_t upper = magnitude / group;
    to = upper < group ? put_short(to, upper)
                       : put_eight(put_short(to, upper / group), upper % group);
    return put_eight(to, magnitude % group);
}

/* Up to 17 digits as text. */
struct digits {
    uint8_t first;
    uint128 rest; /* sixteen more, the earliest in the lowest byte, filled with zeros */
    int count;    /* without trailing zeros, but at least 1 */
    int power;    /* of ten, of the first */
};

static ALWAYS_INLINE struct digits digits_of(struct real_decimal decimal)
{
    unsigned count = real_digit_count(decimal.digits);
    uint64_t full = decimal.digits * REAL_TENS[17 - count];
    uint64_t upper = full / 100000000;
    uint64_t early = eight_digits(upper % 100000000);
    uint64_t late = eight_digits(full % 100000000);
    int used = late ? 16 - __builtin_clzll(late) / 8 : early ? 8 - __builtin_clzll(early) / 8 : 0;
    return (struct digits){
        .first = (uint8_t)('0' + upper / 100000000),
        .rest = (uint128)(late | ZEROS) << 64 | (early | ZEROS),
        .count = 1 + used,
        .power = (int)count - 1 + decimal.exponent,
    };
}

static inline void put_all_digits(uint8_t *to, const struct digits *digits)
{
    *to = digits->first;
    memcpy(to + 1, &digits->rest, sizeof digits->rest);
}

/* With a point only if there are decimals, or if `point` asks for ".0". */
static ALWAYS_INLINE uint8_t *put_plain(uint8_t *to, const struct digits *digits, int power,
                                        bool point)
{
    if (power < 0) {
        store_le64(to, ZEROS);
        if (power < -7)
            memset(to, '0', (size_t)(1 - power));
        to[1] = '.';
        put_all_digits(to + 1 - power, digits);
        return to + 1 - power + digits->count;
    }
    put_all_digits(to, digits);
    if (UNLIKELY(power >= 16)) {
        memset(to + 17, '0', (size_t)MAX(power - 16, 0));
        store_le16(to + power + 1, '.' | '0' << 8);
    } else {
        uint128 decimals = digits->rest >> 8 * power;
        to[power + 1] = '.';
        memcpy(to + power + 2, &decimals, sizeof decimals);
    }
    return to + (digits->count > power + 1 ? digits->count + 1 : power + 1 + 2 * point);
}

uint8_t *number_put_real(uint8_t *to, struct real_decimal decimal, enum number_dialect dialect)
{
    const struct dialect *form = &DIALECTS[dialect];
    struct digits digits = digits_of(decimal);
    if (LIKELY(digits.power >= form->plain_min && digits.power <= form->plain_max))
        return put_plain(to, &digits, digits.power, form->plain_point);
    return put_exponent(put_plain(to, &digits, 0, form->exponent_point), digits.power, form);
}

uint8_t *number_put_fixed(uint8_t *to, struct real_decimal decimal, unsigned decimals)
{
    struct digits digits = digits_of(decimal);
    to = put_plain(to, &digits, digits.power, decimals > 0);
    for (int written = MAX(digits.count - 1 - digits.power, 1); written < (int)decimals; written++)
        *to++ = '0';
    return to;
}

uint8_t *number_put_double(uint8_t *to, double value, enum number_dialect dialect)
{
    *to = '-';
    to += signbit(value) != 0;
    double magnitude = fabs(value);
    /* Most values have few decimals. Fifteen digits that read back are the shortest, but for zeros.
     */
    int64_t scaled = number_is_plain(magnitude) ? (int64_t)(magnitude * 2e8 + 1) / 2 : -1;
    if ((double)scaled / 1e8 != magnitude)
        return number_put_real(to, real_shortest(magnitude), dialect);
    uint64_t decimals = eight_digits((uint64_t)scaled % 100000000);
    to = put_short(to, (uint64_t)scaled / 100000000);
    *to = '.';
    store_le64(to + 1, decimals | ZEROS);
    size_t size = 9 - (size_t)__builtin_clzll(decimals | 1) / 8;
    return to + size * ((decimals != 0) | DIALECTS[dialect].plain_point);
}
