/* Reading follows Eisel and Lemire, and writing follows Giulietti's Schubfach. Both multiply by the
 * leading 128 bits of a power of ten. */
#include "format/json/real.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define POWER_MIN (-342)
#define POWER_MAX 324
#define POWER_EXACT_MAX 55 /* 5^55 is the last to fit in 128 bits */
#define LIMBS 20           /* hold 5^324, and leave 128 bits after division by 5^342 */

const uint64_t REAL_TENS[] = {
    1ULL,
    10ULL,
    100ULL,
    1000ULL,
    10000ULL,
    100000ULL,
    1000000ULL,
    10000000ULL,
    100000000ULL,
    1000000000ULL,
    10000000000ULL,
    100000000000ULL,
    1000000000000ULL,
    10000000000000ULL,
    100000000000000ULL,
    1000000000000000ULL,
    10000000000000000ULL,
    100000000000000000ULL,
    1000000000000000000ULL,
    10000000000000000000ULL,
};

/* Rounded down, with the top bit set. Constant once computed. */
static uint128 powers[POWER_MAX - POWER_MIN + 1];

/* The number has two limbs of zeros below it, so three can always be read. */
static uint128 leading_bits(const uint64_t *limbs)
{
    size_t top = LIMBS - 1;
    while (limbs[top] == 0)
        top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 high = ((uint128)limbs[top] << 64 | limbs[top - 1]) << shift;
    return high | ((uint128)limbs[top - 2] << shift) >> 64;
}

/* Powers of five have the same leading bits as those of ten. */
static void compute_powers(void)
{
    uint64_t growing[LIMBS] = {[2] = 1};
    for (int power = 0; power <= POWER_MAX; power++) {
        powers[power - POWER_MIN] = leading_bits(growing);
        uint128 carry = 0;
        for (size_t i = 0; i < LIMBS; i++, carry >>= 64) {
            carry += (uint128)growing[i] * 5;
            growing[i] = (uint64_t)carry;
        }
    }
    uint64_t shrinking[LIMBS] = {[LIMBS - 1] = 1};
    for (int power = -1; power >= POWER_MIN; power--) {
        uint128 rest = 0;
        for (size_t i = LIMBS; i-- > 0; rest %= 5) {
            rest = rest << 64 | shrinking[i];
            shrinking[i] = (uint64_t)(rest / 5);
        }
        powers[power - POWER_MIN] = leading_bits(shrinking);
    }
}

void real_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compute_powers);
}

/* floor(log2(10^power)) */
static int binary_exponent(int power)
{
    return (power * 1741647) >> 19;
}

struct wide {
    uint64_t high;
    uint64_t low;
};

/* The upper 128 bits of the product. */
static ALWAYS_INLINE struct wide multiply(struct wide wide, uint64_t narrow)
{
    uint64_t carry = (uint64_t)((uint128)wide.low * narrow >> 64);
    uint128 upper = (uint128)wide.high * narrow;
    uint64_t low = (uint64_t)upper + carry;
    return (struct wide){(uint64_t)(upper >> 64) + (low < carry), low};
}

static ALWAYS_INLINE struct wide power_of_ten(int power)
{
    uint128 bits = powers[power - POWER_MIN];
    return (struct wide){(uint64_t)(bits >> 64), (uint64_t)bits};
}

/* A number lies `error` above a double, which everything within `reach` rounds to, and its last
 * digit counts `unit`. All three are slightly inexact, so a close call is a no. */
static bool is_clearly_shortest(int64_t last_digit, int64_t unit, int64_t error, int64_t reach)
{
    const int64_t margin = 64;
    bool nearest = 2 * llabs(error) + margin < unit;
    return nearest & (last_digit * unit - error > reach + margin) &
           ((10 - last_digit) * unit + error > reach + margin);
}

bool real_from_decimal(struct real_decimal decimal, double *out, bool *is_shortest)
{
    *is_shortest = false;
    if (decimal.digits == 0) {
        *out = 0;
        return true;
    }
    if (decimal.exponent < POWER_MIN || decimal.exponent > POWER_MAX)
        return false;
    int shift = __builtin_clzll(decimal.digits);
    struct wide power = power_of_ten(decimal.exponent);
    struct wide product = multiply(power, decimal.digits << shift);
    int carried = (int)(product.high >> 63);
    int dropped = 10 + carried;

    /* The true product is less than 2 above this one, which matters only just below a tie. */
    uint64_t half = 1ULL << (dropped - 1);
    if (UNLIKELY(product.low + 1 <= 1) &&
        ((product.high + (product.low != 0)) & (2 * half - 1)) == half)
        return false;
    int biased = binary_exponent(decimal.exponent) + 63 - shift + carried + 1023;
    if (biased < 1 || biased > 2045)
        return false;
    uint64_t significand = ((product.high >> (dropped - 1)) + 1) >> 1;
    /* The leading bit adds one to the exponent, as does rounding up to a power of two. */
    uint64_t bits = ((uint64_t)(biased - 1) << 52) + significand;
    memcpy(out, &bits, sizeof bits);

    /* A power of two is left out, because the doubles on its two sides are not equally far. */
    if (shift <= 16 && bits << 12 != 0) {
        uint64_t error = (product.high - (significand << dropped)) << 32 | product.low >> 32;
        *is_shortest = is_clearly_shortest((int64_t)(decimal.digits % 10),
                                           (int64_t)(power.high >> (32 - shift)), (int64_t)error,
                                           (int64_t)(half << 32));
    }
    return true;
}

/* The integer part, made odd if there is a fraction. */
static ALWAYS_INLINE uint64_t scale_to_odd(struct wide power, uint64_t value)
{
    struct wide product = multiply(power, value);
    return product.high | (product.low > 1);
}

static ALWAYS_INLINE struct real_decimal shortest(uint64_t bits, int fraction_bits, int bias)
{
    if (bits == 0)
        return (struct real_decimal){0, 0};
    uint64_t fraction = bits & ((1ULL << fraction_bits) - 1);
    int biased = (int)(bits >> fraction_bits);
    uint64_t significand = fraction | (uint64_t)(biased > 0) << fraction_bits;
    int exponent = MAX(biased, 1) - bias - fraction_bits;
    bool lopsided = fraction == 0 && biased > 1; /* the neighbour below is nearer */

    /* In quarters of 10^tens, the interval that reads back is from 4 to under 40 wide. */
    int tens = (exponent * 1262611 - (lopsided ? 524031 : 0)) >> 22;
    struct wide power = power_of_ten(-tens);
    power.low += (unsigned)-tens > POWER_EXACT_MAX; /* rounds up; none ends in 64 ones */
    int shift = exponent + binary_exponent(-tens) + 1;
    uint64_t open = significand & 1;
    uint64_t low = scale_to_odd(power, (4 * significand - 2 + lopsided) << shift) + open;
    uint64_t middle = scale_to_odd(power, 4 * significand << shift);
    uint64_t high = scale_to_odd(power, (4 * significand + 2) << shift) - open;

    uint64_t below = middle / 4;
    uint64_t coarse = below / 10 * 10;
    bool coarse_below = low <= 4 * coarse;
    bool coarse_above = 4 * (coarse + 10) <= high;
    bool fits_below = low <= 4 * below;
    bool fits_above = 4 * (below + 1) <= high;
    bool nearer_above = middle + (below & 1) > 4 * below + 2;
    uint64_t fine = below + (fits_above & (!fits_below | nearer_above));

    /* Which it is cannot be predicted, so it is chosen without a branch. */
    uint64_t take_coarse = 0 - (uint64_t)((below >= 10) & (coarse_below != coarse_above));
    return (struct real_decimal){fine ^ ((fine ^ (coarse + 10ULL * coarse_above)) & take_coarse),
                                 tens};
}

struct real_decimal real_shortest(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return shortest(bits & INT64_MAX, 52, 1023);
}

struct real_decimal real_shortest_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return shortest(bits & INT32_MAX, 23, 127);
}
