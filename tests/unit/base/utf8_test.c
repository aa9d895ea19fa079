#include "base/utf8.h"

#include "support/test.h"

#include <iconv.h>

static void every_code_point_but_the_surrogates_comes_back(void **state)
{
    for (uint32_t code_point = 0; code_point <= 0x110000; code_point++) {
        uint8_t bytes[UTF8_BYTES_MAX];
        size_t size = utf8_encode(code_point, bytes);
        bool exists = code_point < 0xd800 || (code_point > 0xdfff && code_point <= 0x10ffff);
        uint32_t found = 0;
        assert_int_equal(utf8_decode(slice_of(bytes, size), &found), exists ? size : 0);
        assert_int_equal(found, exists ? code_point : 0);
    }
}

static bool iconv_takes(iconv_t converter, struct slice text)
{
    char wide[256];
    char *from = (char *)text.data;
    char *to = wide;
    return iconv(converter, &from, &text.size, &to, &(size_t){sizeof wide}) == 0;
}

static void validity_is_as_the_c_library_sees_it(void **state)
{
    static const uint8_t edges[] = {0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1,
                                    0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xff};
    struct random random = test_random();
    iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
    struct buf repaired = {0};
    int valid_count = 0;
    for (int round = 0; round < 100000; round++) {
        uint8_t bytes[24];
        memset(bytes, 'a', sizeof bytes);
        for (size_t at = random_below(&random, 20), left = 2 + random_below(&random, 3); left > 0;
             left--)
            bytes[at++] = edges[random_below(&random, sizeof edges)];
        struct slice text = slice_of(bytes, 20 + random_below(&random, 5));
        bool valid = iconv_takes(converter, text);
        valid_count += valid;
        assert_int_equal(utf8_valid(text), valid);
        repaired.size = 0;
        utf8_repair(text, &repaired);
        assert_true(iconv_takes(converter, buf_slice(&repaired)));
        assert_int_equal(slice_equal(buf_slice(&repaired), text), valid);
    }
    assert_true(valid_count > 100);
    buf_free(&repaired);
    iconv_close(converter);
}

static void repair_replaces_each_bad_byte(void **state)
{
    struct buf out = {0};
    utf8_repair(SLICE_LITERAL("é\xe2\x82z\xff"), &out);
    assert_string_equal(buf_text(&out), "é\ufffd\ufffdz\ufffd");
    buf_free(&out);
}

static void truncation_splits_no_character(void **state)
{
    static const size_t kept[] = {0, 1, 1, 3, 3, 3, 3, 7, 7};
    for (size_t size_max = 0; size_max < ARRAY_COUNT(kept); size_max++)
        assert_int_equal(utf8_truncate(SLICE_LITERAL("aé\U0001f600"), size_max).size,
                         kept[size_max]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_point_but_the_surrogates_comes_back),
        cmocka_unit_test(validity_is_as_the_c_library_sees_it),
        cmocka_unit_test(repair_replaces_each_bad_byte),
        cmocka_unit_test(truncation_splits_no_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
