#include "format/json_schema/numeral.h"

#include "format/json/real.h"

#define EXPONENT_MAX INT64_C(100000000000000000)

static int64_t read_exponent(const uint8_t *at, const uint8_t *end)
{
    bool negative = *at == '-';
    int64_t value = 0;
    for (at += negative || *at == '+'; at < end; at++)
        value = MIN(value * 10 + (*at - '0'), EXPONENT_MAX);
    return negative ? -value : value;
}

struct numeral numeral_of(struct slice token)
{
    const uint8_t *end = token.data + token.size;
    const uint8_t *first = NULL;
    const uint8_t *last = NULL;
    const uint8_t *point = NULL;
    const uint8_t *at = token.data;
    for (; at < end && (*at | 0x20) != 'e'; at++) {
        if (*at == '.') {
            point = at;
        } else if (*at > '0') {
            first = first ? first : at;
            last = at;
        }
    }
    if (first == NULL)
        return (struct numeral){.digits = slice_of(token.data, 0)};
    point = point ? point : at;
    return (struct numeral){
        .digits = slice_of(first, (size_t)(last - first) + 1),
        .count = last - first + 1 - (first < point && point < last),
        .power = point - last - (last < point) + (at < end ? read_exponent(at + 1, end) : 0),
        .sign = token.data[0] == '-' ? -1 : 1,
    };
}

static int compare_magnitudes(const struct numeral *a, const struct numeral *b)
{
    if (a->power + a->count != b->power + b->count)
        return COMPARE(a->power + a->count, b->power + b->count);
    const uint8_t *left = a->digits.data;
    const uint8_t *right = b->digits.data;
    for (int64_t i = MIN(a->count, b->count); i > 0; i--, left++, right++) {
        left += *left == '.';
        right += *right == '.';
        if (*left != *right)
            return COMPARE(*left, *right);
    }
    return COMPARE(a->count, b->count);
}

int numeral_compare(const struct numeral *a, const struct numeral *b)
{
    return a->sign != b->sign ? COMPARE(a->sign, b->sign) : a->sign * compare_magnitudes(a, b);
}

/* Of the digits, followed by that many zeros. */
static uint64_t remainder_of(const struct numeral *numeral, int64_t zeros, uint64_t modulus)
{
    uint128 rest = 0;
    for (size_t i = 0; i < numeral->digits.size; i++) {
        if (numeral->digits.data[i] != '.')
            rest = (rest * 10 + (numeral->digits.data[i] & 15U)) % modulus;
    }
    for (; zeros > 0 && rest != 0; zeros--)
        rest = rest * 10 % modulus;
    return (uint64_t)rest;
}

bool numeral_is_multiple(const struct numeral *numeral, const struct numeral *divisor)
{
    if (numeral->sign == 0)
        return true;
    uint64_t modulus = remainder_of(divisor, 0, UINT64_MAX);
    ASSERT(modulus != 0);
    /* Zeros only bring factors of 2 and 5, of which a modulus has fewer than 64. */
    return numeral->power >= divisor->power &&
           remainder_of(numeral, MIN(numeral->power - divisor->power, 64), modulus) == 0;
}

size_t numeral_to_count(const struct numeral *numeral)
{
    return numeral->count + numeral->power > REAL_DIGITS_MAX
               ? SIZE_MAX
               : remainder_of(numeral, numeral->power, UINT64_MAX);
}
