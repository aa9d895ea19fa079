/* JSON numbers by their exact decimal value, whatever their length or spelling. */
#pragma once

#include "base/slice.h"

/* Of the significant digits of a `multipleOf`. */
#define NUMERAL_DIVISOR_DIGITS_MAX 19

struct numeral {
    struct slice digits; /* from the first to the last that is not 0; a point may be among them */
    int64_t count;       /* of those digits; 0 for zero */
    int64_t power;       /* of ten, of the last of them */
    int sign;            /* -1, 0 or 1 */
};

/* Borrows from a valid token. An exponent past 10^17 counts as that. */
struct numeral numeral_of(struct slice token);

static inline bool numeral_is_whole(const struct numeral *numeral)
{
    return numeral->power >= 0;
}

int numeral_compare(const struct numeral *a, const struct numeral *b);

/* `divisor` is positive, and within the limit above. */
bool numeral_is_multiple(const struct numeral *numeral, const struct numeral *divisor);

/* Of one that is whole and not negative. Saturates. */
size_t numeral_to_count(const struct numeral *numeral);
