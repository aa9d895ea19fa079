#include "base/text.h"

#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>

static void integers_are_read_as_printf_writes_them_and_no_other_way(void **state)
{
    struct random random = test_random();
    int64_t found;
    for (int round = 0; round < 2000; round++) {
        int64_t value = round < 2 ? (round ? INT64_MIN : INT64_MAX)
                                  : (int64_t)random_next(&random) >> round % 64;
        char text[32];
        snprintf(text, sizeof text, "%" PRId64, value);
        assert_true(text_parse_integer(slice_of_text(text), &found));
        assert_int_equal(found, value);
    }
    const char *const bad[] = {
        "", "-", "+1", " 1", "1 ", "1.0", "--1", "9223372036854775808", "-9223372036854775809"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_false(text_parse_integer(slice_of_text(bad[i]), &found));
    assert_false(text_parse_integer(SLICE_NULL, &found));
}

static void sizes_take_binary_units(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},          {"12B", 12},       {"1k", KIB},
                {"3 MB", 3 * MIB}, {"2GiB", 2 * GIB}, {"1T", KIB * GIB}};
    uint64_t found;
    for (size_t i = 0; i < ARRAY_COUNT(good); i++) {
        assert_true(text_parse_size(slice_of_text(good[i].text), &found));
        assert_int_equal(found, good[i].bytes);
    }
    const char *const bad[] = {"", "K", "-1", "1.5G", "1iB", "1KK", "1X", "16777216T"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_false(text_parse_size(slice_of_text(bad[i]), &found));
}

static void splitting_keeps_empty_parts_and_trimming_keeps_the_middle(void **state)
{
    struct slice rest = SLICE_LITERAL("a,,b,");
    const char *const parts[] = {"a", "", "b", ""};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        assert_non_null(rest.data);
        assert_slice_equal(text_split(&rest, ','), slice_of_text(parts[i]));
    }
    assert_null(rest.data);
    assert_slice_equal(text_trim(SLICE_LITERAL(" \t a b\r\n")), SLICE_LITERAL("a b"));
    assert_slice_equal(text_trim(SLICE_LITERAL("  ")), SLICE_LITERAL(""));
}

static void base64_agrees_with_rfc_4648(void **state)
{
    const char *const starts[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    struct buf out = {0};
    for (size_t size = 0; size < ARRAY_COUNT(starts); size++) {
        out.size = 0;
        text_put_base64(&out, slice_of("foobar", size));
        assert_string_equal(buf_text(&out), starts[size]);
        out.size = 0;
        assert_true(text_parse_base64(slice_of_text(starts[size]), &out));
        assert_slice_equal(buf_slice(&out), slice_of("foobar", size));
    }
    out.size = 0;
    text_put_base64(&out, SLICE_LITERAL("\xfb\xff\xbf"));
    assert_string_equal(buf_text(&out), "+/+/");
    const char *const bad[] = {"Zg", "Z===", "Zg=a", "====", "Zm9-", "Zm9\n"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_false(text_parse_base64(slice_of_text(bad[i]), &out));
    buf_free(&out);
}

static void distance_counts_edits(void **state)
{
    assert_int_equal(text_distance("kitten", "sitting"), 3);
    assert_int_equal(text_distance("emial", "email"), 2);
    assert_int_equal(text_distance("", "abc"), 3);
    assert_int_equal(text_distance("abc", ""), 3);
    assert_int_equal(text_distance("same", "same"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_read_as_printf_writes_them_and_no_other_way),
        cmocka_unit_test(sizes_take_binary_units),
        cmocka_unit_test(splitting_keeps_empty_parts_and_trimming_keeps_the_middle),
        cmocka_unit_test(base64_agrees_with_rfc_4648),
        cmocka_unit_test(distance_counts_edits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
