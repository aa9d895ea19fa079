#include "support/test.h"

#include "format/json/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TEXT_BYTES (NUMBER_ROOM + 8)

static double double_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double parse(const char *text, bool single)
{
    return single ? strtof(text, NULL) : strtod(text, NULL);
}

static void assert_reads_like_strtod(const char *text, bool single)
{
    struct number number;
    struct number_real real;
    double expected = parse(text, single);
    assert_true(number_read((const uint8_t *)text, &number));
    assert_int_equal(number.text.size, strlen(text));
    assert_int_equal(number_to_real(&number, single, &real), isfinite(expected) != 0);
    if (isfinite(expected) &&
        (real.value != expected || !signbit(real.value) != !signbit(expected)))
        fail_msg("%s is %a, not %a", text, expected, real.value);
}

static void reading_rounds_like_strtod(void **state)
{
    struct random random = test_random();
    char text[TEXT_BYTES] = {0};
    for (size_t i = 0; i < 100000; i++) {
        unsigned long long digits = random_next(&random) >> random_below(&random, 64);
        bool single = i % 4 == 0;
        int exponent =
            single ? (int)random_below(&random, 110) - 70 : (int)random_below(&random, 700) - 360;
        snprintf(text, sizeof text, "%s%llue%d", i % 2 ? "-" : "", digits, exponent);
        assert_reads_like_strtod(text, single);

        /* At or very near the middle between two neighbours. */
        double low = ldexp((double)(random_next(&random) >> 11 | 1ULL << 52),
                           (int)random_below(&random, 80) - 60);
        long double middle = single
                                 ? ((long double)(float)low + nextafterf((float)low, INFINITY)) / 2
                                 : ((long double)low + nextafter(low, INFINITY)) / 2;
        snprintf(text, sizeof text, "%.*Le", 14 + (int)random_below(&random, 8), middle);
        assert_reads_like_strtod(text, single);
    }
}

static void assert_prints_shortest(double value, bool single)
{
    struct real_decimal decimal = single ? real_shortest_float((float)value) : real_shortest(value);
    char text[TEXT_BYTES] = {0};
    for (enum number_dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        *number_put_real((uint8_t *)text, decimal, dialect) = 0;
        struct number number;
        struct number_real real;
        assert_true(parse(text, single) == value && number_read((uint8_t *)text, &number));
        if (number_to_real(&number, single, &real))
            assert_true(real.dialects >> dialect & 1 || number.too_long);
        else
            assert_true(number_is_integer(&number));
    }
    *number_put_fixed((uint8_t *)text, decimal, NUMBER_DECIMALS_MAX) = 0;
    assert_true(parse(text, single) == value);

    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    for (uint64_t up = 0; decimal.digits >= 10 && up <= 1; up++) {
        snprintf(text, sizeof text, "%llue%d", (unsigned long long)decimal.digits / 10 + up,
                 decimal.exponent + 1);
        assert_true(parse(text, single) != value);
    }
    /* If the nearest number of that many digits reads back, it is the one. */
    snprintf(text, sizeof text, "%.*e", (int)real_digit_count(decimal.digits) - 1, value);
    struct number nearest;
    assert_true(number_read((uint8_t *)text, &nearest));
    if (parse(text, single) == value)
        assert_int_equal(nearest.decimal.digits, decimal.digits);
}

static void printing_gives_the_shortest_and_nearest_digits(void **state)
{
    struct random random = test_random();
    for (int exponent = -1074; exponent < 1024; exponent++) {
        assert_prints_shortest(ldexp(1, exponent), false);
        assert_prints_shortest(nextafter(ldexp(1, exponent), INFINITY), false);
        if (exponent >= -149 && exponent < 128)
            assert_prints_shortest(ldexp(1, exponent), true);
    }
    for (size_t i = 0; i < 15000; i++) {
        assert_prints_shortest(double_of(1 + random_below(&random, 0x7fefffffffffffff)), false);
        assert_prints_shortest(
            (double)(1 + random_below(&random, 10000000)) / (double)REAL_TENS[i % 12], false);
        assert_prints_shortest(
            ldexpf((float)(1 + random_below(&random, 0xffffff)), (int)(i % 253) - 149), true);
    }
}

/* Tokens at and around a double's shortest digits, where the quick check could go wrong. */
static void a_token_fits_a_dialect_just_when_it_prints_so(void **state)
{
    struct random random = test_random();
    char text[TEXT_BYTES] = {0};
    char printed[TEXT_BYTES];
    size_t quick = 0;
    for (size_t i = 0; i < 200000; i++) {
        int exponent =
            i % 4 ? (int)random_below(&random, 40) - 65 : (int)random_below(&random, 1900) - 1000;
        uint64_t fraction = random_next(&random) >> 12 >> (i % 16 ? 0 : random_below(&random, 53));
        struct real_decimal decimal =
            real_shortest(ldexp((double)(fraction | 1ULL << 52), exponent));
        for (uint64_t dropped = i % 3 ? 0 : random_below(&random, 14); dropped > 0; dropped--)
            decimal = (struct real_decimal){decimal.digits / 10, decimal.exponent + 1};
        decimal.digits += random_below(&random, 5) - 2;
        enum number_dialect dialect = (enum number_dialect)random_below(&random, DIALECT_COUNT);
        *number_put_real((uint8_t *)text, decimal, dialect) = 0;

        struct number number;
        struct number_real real;
        assert_true(number_read((uint8_t *)text, &number));
        if (number.too_long || !number_to_real(&number, false, &real))
            continue;
        for (dialect = 0; dialect < DIALECT_COUNT; dialect++) {
            *number_put_double((uint8_t *)printed, real.value, dialect) = 0;
            if ((real.dialects >> dialect & 1) != (strcmp(text, printed) == 0))
                fail_msg("%s prints as %s in dialect %d", text, printed, dialect);
        }
        struct number_real plain;
        if (number_read_plain((uint8_t *)text, &plain)) {
            assert_true(plain.value == parse(text, false) && plain.dialects == real.dialects);
            quick++;
        }
    }
    assert_true(quick > 20000);
}

static void dialects_print_as_their_languages_do(void **state)
{
    static const struct {
        double value;
        const char *texts[DIALECT_COUNT];
    } cases[] = {
        {0, {"0", "0.0", "0.0", "0.0", "0"}},
        {1e7, {"10000000", "10000000.0", "1.0E7", "10000000.0", "10000000"}},
        {1e16, {"10000000000000000", "1e+16", "1.0E16", "1e16", "1E+16"}},
        {1.5e21, {"1.5e+21", "1.5e+21", "1.5E21", "1.5e21", "1.5E+21"}},
        {1e-5, {"0.00001", "1e-05", "1.0E-5", "0.00001", "1E-05"}},
        {1.25e-7, {"1.25e-7", "1.25e-07", "1.25E-7", "1.25e-7", "1.25E-07"}},
    };
    char text[TEXT_BYTES];
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        for (enum number_dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
            *number_put_real((uint8_t *)text, real_shortest(cases[i].value), dialect) = 0;
            assert_string_equal(text, cases[i].texts[dialect]);
        }
    }
}

static void longs_match_printf_both_ways(void **state)
{
    struct random random = test_random();
    char text[TEXT_BYTES] = {0};
    char expected[TEXT_BYTES];
    for (size_t i = 0; i < 100000; i++) {
        int64_t value = (int64_t)random_next(&random) >> random_below(&random, 64);
        if (i < 40)
            value = i < 38 ? (int64_t)(REAL_TENS[i / 2] - i % 2) : i == 38 ? INT64_MIN : INT64_MAX;
        snprintf(expected, sizeof expected, "%lld", (long long)value);
        *number_put_long((uint8_t *)text, value) = 0;
        assert_string_equal(text, expected);
        struct number number;
        int64_t read = 0;
        assert_true(number_read((uint8_t *)text, &number) && number_to_long(&number, &read));
        assert_int_equal(read, value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_rounds_like_strtod),
        cmocka_unit_test(printing_gives_the_shortest_and_nearest_digits),
        cmocka_unit_test(a_token_fits_a_dialect_just_when_it_prints_so),
        cmocka_unit_test(dialects_print_as_their_languages_do),
        cmocka_unit_test(longs_match_printf_both_ways),
    };
    real_prepare();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
