#include "base/hash.h"

#include "support/test.h"

/* A bit at a time, with the polynomial reversed. */
static uint32_t slow_crc(uint32_t polynomial, struct slice bytes)
{
    uint32_t state = UINT32_MAX;
    for (size_t i = 0; i < bytes.size * 8; i++)
        state = state >> 1 ^ ((state ^ (uint32_t)bytes.data[i / 8] >> (i % 8)) & 1) * polynomial;
    return ~state;
}

static void the_published_check_values_hold(void **state)
{
    assert_int_equal(hash_crc32(0, SLICE_LITERAL("123456789")), 0xcbf43926);
    assert_int_equal(hash_crc32c(0, SLICE_LITERAL("123456789")), 0xe3069283);
    assert_int_equal(hash_bytes(0, SLICE_NULL), 0x2d06800538d394c2);
    assert_int_not_equal(hash_bytes(1, SLICE_NULL), hash_bytes(0, SLICE_NULL));
    assert_int_equal(hash_crc32(7, SLICE_NULL), 7);
    assert_int_equal(hash_crc32c(7, SLICE_NULL), 7);
}

static void checksums_continue_at_any_place(void **state)
{
    struct random random = test_random();
    uint8_t bytes[2000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random_next(&random);
    for (size_t round = 0; round < 300; round++) {
        struct slice whole = slice_of(bytes + round % 16, random_below(&random, sizeof bytes - 16));
        struct slice start = slice_part(whole, 0, random_below(&random, whole.size + 1));
        struct slice rest = slice_from(whole, start.size);
        assert_int_equal(hash_crc32(hash_crc32(0, start), rest), slow_crc(0xedb88320, whole));
        assert_int_equal(hash_crc32c(hash_crc32c(0, start), rest), slow_crc(0x82f63b78, whole));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_published_check_values_hold),
        cmocka_unit_test(checksums_continue_at_any_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
