#include "cli/config_file.h"

#include "support/test.h"

static const char SAMPLE[] = "\xef\xbb\xbf# Tarn\r\n"
                             "data: /var/lib/tarn  # a comment\r\n"
                             "\"kafka\": '[::1]:9092'\r\n"
                             "\r\n"
                             "memory: \"null\"\r\n";

static void entries_have_their_text_and_line(void **state)
{
    struct arena arena = {0};
    config_entries entries = {0};
    struct error err;
    assert_ok(config_file_parse("t", slice_of_text(SAMPLE), &arena, &entries, &err), &err);
    const struct config_entry expected[] = {
        {"data", "/var/lib/tarn", 2}, {"kafka", "[::1]:9092", 3}, {"memory", "null", 5}};
    assert_int_equal(entries.count, ARRAY_COUNT(expected));
    for (size_t i = 0; i < entries.count; i++) {
        assert_string_equal(entries.items[i].key, expected[i].key);
        assert_string_equal(entries.items[i].value, expected[i].value);
        assert_int_equal(entries.items[i].line, expected[i].line);
    }
    VEC_FREE(&entries);
    arena_free(&arena);
}

static void an_empty_config_has_no_entries(void **state)
{
    const char *const texts[] = {"", "# only this\n", "---\n", "{}"};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        struct arena arena = {0};
        config_entries entries = {0};
        struct error err;
        assert_ok(config_file_parse("t", slice_of_text(texts[i]), &arena, &entries, &err), &err);
        assert_int_equal(entries.count, 0);
        arena_free(&arena);
    }
}

static void a_damaged_config_is_read_or_refused_with_its_line(void **state)
{
    static const char marks[] = "\n\t :-[]{}&*!|>'\"#%?,~\\\xff";
    struct random random = test_random();
    size_t refused = 0;
    for (int round = 0; round < 3000; round++) {
        char text[sizeof SAMPLE];
        memcpy(text, SAMPLE, sizeof text);
        for (uint64_t edits = 1 + random_below(&random, 4); edits > 0; edits--)
            text[random_below(&random, sizeof text)] = marks[random_below(&random, sizeof marks)];
        struct arena arena = {0};
        config_entries entries = {0};
        struct error err;
        if (!config_file_parse("t", slice_of(text, sizeof text - 1), &arena, &entries, &err)) {
            assert_int_equal(err.code, ERROR_INVALID);
            assert_memory_equal(err.message, "t:", 2);
            assert_in_range(err.message[2], '1', '9');
            refused++;
        }
        for (size_t i = 0; i < entries.count; i++)
            assert_true(entries.items[i].key && entries.items[i].value);
        VEC_FREE(&entries);
        arena_free(&arena);
    }
    assert_in_range(refused, 1, 2999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_have_their_text_and_line),
        cmocka_unit_test(an_empty_config_has_no_entries),
        cmocka_unit_test(a_damaged_config_is_read_or_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
