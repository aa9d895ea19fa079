#include "net/http_text.h"

#include "support/test.h"

static void encoding_then_decoding_gives_any_bytes_back(void **state)
{
    struct random random = test_random();
    for (int round = 0; round < 2000; round++) {
        uint8_t bytes[24];
        size_t size = random_below(&random, sizeof bytes);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)random_next(&random);
        struct buf encoded = {0};
        struct buf decoded = {0};
        http_put_encoded(&encoded, slice_of(bytes, size));
        assert_int_equal(strcspn(buf_text(&encoded), "/?#&=+ \r\n"), encoded.size);
        assert_true(http_put_decoded(&decoded, buf_slice(&encoded)));
        assert_slice_equal(buf_slice(&decoded), slice_of(bytes, size));
        buf_free(&encoded);
        buf_free(&decoded);
    }
}

static void a_path_keeps_its_slashes_and_bad_escapes_are_refused(void **state)
{
    struct buf out = {0};
    http_put_encoded_path(&out, SLICE_LITERAL("a/b c+\xc3\xa9~"));
    assert_string_equal(buf_text(&out), "a/b%20c%2B%C3%A9~");
    static const char *const bad[] = {"%", "a%4", "%4g", "%%41"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_false(http_put_decoded(&out, slice_of_text(bad[i])));
    buf_free(&out);
}

static void authorities_are_checked_and_loopback_is_known(void **state)
{
    static const struct {
        const char *text;
        const char *host; /* NULL if it is refused */
        bool loopback;
    } cases[] = {
        {"LocalHost:80", "LocalHost", true},
        {"127.8.9.1", "127.8.9.1", true},
        {"[::1]:8181", "::1", true},
        {"[::ffff:127.0.0.1]", "::ffff:127.0.0.1", true},
        {"[::2]", "::2", false},
        {"128.0.0.1:1", "128.0.0.1", false},
        {"localhost.example", "localhost.example", false},
        {"127.0.0.1.example", "127.0.0.1.example", false},
        {"tarn_1-a:65535", "tarn_1-a", false},
        {.text = ""},
        {.text = ":80"},
        {.text = "a:"},
        {.text = "a:65536"},
        {.text = "a:1:2"},
        {.text = "a/b"},
        {.text = "user@a"},
        {.text = "a\"b"},
        {.text = "["},
        {.text = "[::1"},
        {.text = "[::1]8"},
        {.text = "[a]"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct slice host;
        if (http_parse_authority(slice_of_text(cases[i].text), &host) != (cases[i].host != NULL))
            fail_msg("\"%s\"", cases[i].text);
        if (cases[i].host) {
            assert_slice_equal(host, slice_of_text(cases[i].host));
            assert_int_equal(http_host_is_loopback(host), cases[i].loopback);
        }
    }
}

static void ranges_follow_the_standard(void **state)
{
    static const struct {
        const char *header;
        uint64_t total;
        struct http_range range;
    } cases[] = {
        {"bytes=0-0", 10, {HTTP_RANGE_PART, 0, 1}},
        {"bytes=4-", 10, {HTTP_RANGE_PART, 4, 6}},
        {"Bytes=9-99999999999999999999999", 10, {HTTP_RANGE_PART, 9, 1}},
        {"bytes=-3", 10, {HTTP_RANGE_PART, 7, 3}},
        {"bytes=-30", 10, {HTTP_RANGE_PART, 0, 10}},
        {"bytes=10-", 10, {HTTP_RANGE_UNSATISFIABLE, 0, 0}},
        {"bytes=18446744073709551617-", 10, {HTTP_RANGE_UNSATISFIABLE, 0, 0}},
        {"bytes=-0", 10, {HTTP_RANGE_UNSATISFIABLE, 0, 0}},
        {"bytes=0-", 0, {HTTP_RANGE_UNSATISFIABLE, 0, 0}},
        {NULL, 10, {HTTP_RANGE_WHOLE, 0, 10}},
        {"bytes=5-4", 10, {HTTP_RANGE_WHOLE, 0, 10}},
        {"bytes=0-1,3-4", 10, {HTTP_RANGE_WHOLE, 0, 10}},
        {"bytes=-", 10, {HTTP_RANGE_WHOLE, 0, 10}},
        {"bytes=3", 10, {HTTP_RANGE_WHOLE, 0, 10}},
        {"rows=0-1", 10, {HTTP_RANGE_WHOLE, 0, 10}},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct http_range got = http_parse_range(cases[i].header, cases[i].total);
        const struct http_range *wanted = &cases[i].range;
        if (got.kind != wanted->kind || got.offset != wanted->offset || got.size != wanted->size)
            fail_msg("case %zu", i);
    }
}

static void no_range_reaches_outside_the_object(void **state)
{
    static const char letters[] = "0123456789999--, ";
    struct random random = test_random();
    for (int round = 0; round < 50000; round++) {
        char header[64] = "bytes=";
        for (size_t i = 0, size = random_below(&random, 30); i < size; i++)
            header[6 + i] = letters[random_below(&random, sizeof letters - 1)];
        uint64_t total = random_next(&random) >> random_below(&random, 64);
        struct http_range range = http_parse_range(header, total);
        assert_true(range.offset <= total && range.size <= total - range.offset);
        assert_true(range.kind != HTTP_RANGE_PART || range.size > 0);
    }
}

static void tags_and_dates_are_read_as_clients_write_them(void **state)
{
    assert_true(http_etag_listed("*", "\"ab\""));
    assert_true(http_etag_listed("\"x\" , W/\"ab\"", "\"ab\""));
    assert_true(http_etag_listed("ab", "\"ab\""));
    assert_false(http_etag_listed("\"abc\", \"*\", \"", "\"ab\""));
    assert_false(http_etag_listed("", "\"ab\""));

    char date[HTTP_DATE_BYTES];
    http_format_date(1709251199999, date);
    assert_string_equal(date, "Thu, 29 Feb 2024 23:59:59 GMT");
    int64_t time_ms;
    assert_true(http_parse_date(date, &time_ms));
    assert_int_equal(time_ms, 1709251199000);
    assert_false(http_parse_date("yesterday", &time_ms));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(encoding_then_decoding_gives_any_bytes_back),
        cmocka_unit_test(a_path_keeps_its_slashes_and_bad_escapes_are_refused),
        cmocka_unit_test(authorities_are_checked_and_loopback_is_known),
        cmocka_unit_test(ranges_follow_the_standard),
        cmocka_unit_test(no_range_reaches_outside_the_object),
        cmocka_unit_test(tags_and_dates_are_read_as_clients_write_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
