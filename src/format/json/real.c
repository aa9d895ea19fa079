/* Reading follows Eisel and Lemire, and writing follows Giulietti's Schubfach. Both multiply by the
 * leading 128 bits of a power of ten. */
#include "format/json/real.h"

#include <pthread.h>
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

/* The upper 128 bits of the product. */
static uint128 multiply(uint128 wide, uint64_t narrow)
{
    return (wide >> 64) * narrow + (((uint128)(uint64_t)wide * narrow) >> 64);
}

bool real_from_decimal(struct real_decimal decimal, double *out)
{
    if (decimal.digits == 0) {
        *out = 0;
        return true;
    }
    if (decimal.exponent < POWER_MIN || decimal.exponent > POWER_MAX)
        return false;
    int shift = __builtin_clzll(decimal.digits);
    uint128 product = multiply(powers[decimal.exponent - POWER_MIN], decimal.digits << shift);
    uint64_t high = (uint64_t)(product >> 64);
    int carried = (int)(high >> 63);
    int dropped = 10 + carried;

    /* The true product is less than 2 above this one, which matters only just below a tie. */
    uint64_t half = 1ULL << (dropped - 1);
    uint128 above = product + 1;
    if (UNLIKELY((uint64_t)above <= 1 && ((uint64_t)(above >> 64) & (2 * half - 1)) == half))
        return false;
    int biased = binary_exponent(decimal.exponent) + 63 - shift + carried + 1023;
    if (biased < 1 || biased > 2045)
        return false;
    /* The leading bit adds one to the exponent, as does rounding up to a power of two. */
    uint64_t bits = ((uint64_t)(biased - 1) << 52) + (((high >> (dropped - 1)) + 1) >> 1);
    memcpy(out, &bits, sizeof bits);
    return true;
}

/* The integer part, made odd if there is a fraction. */
static uint64_t scale_to_odd(uint128 power, uint64_t value)
{
    uint128 product = multiply(power, value);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

static inline struct real_decimal shortest(uint64_t bits, int fraction_bits, int bias)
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
    uint128 power = powers[-tens - POWER_MIN] + (tens > 0 || -tens > POWER_EXACT_MAX);
    int shift = exponent + binary_exponent(-tens) + 1;
    uint64_t open = significand & 1;
    uint64_t low = scale_to_odd(power, (4 * significand - 2 + lopsided) << shift) + open;
    uint64_t middle = scale_to_odd(power, 4 * significand << shift);
    uint64_t high = scale_to_odd(power, (4 * significand + 2) << shift) - open;

    uint64_t below = middle / 4;
    uint64_t coarse = below / 10 * 10;
    bool coarse_below = low <= 4 * coarse;
    bool coarse_above = 4 * (coarse + 10) <= high;
    if (below >= 10 && coarse_below != coarse_above)
        return (struct real_decimal){coarse + (coarse_above ? 10 : 0), tens};
    bool fits_below = low <= 4 * below;
    bool fits_above = 4 * (below + 1) <= high;
    bool nearer_above = middle + (below & 1) > 4 * below + 2;
    return (struct real_decimal){below + (fits_below != fits_above ? fits_above : nearer_above),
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
