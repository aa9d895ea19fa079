#include "cli/engines.h"

#include "support/test.h"

static void quotes_and_placeholders_in_values_stay_text(void **state)
{
    static const struct {
        const char *engine;
        const char *url;
        const char *table;
    } cases[] = {
        {"duckdb", "'u''\"\\$key'", "\"n\".\"t\"\"`\\\""},
        {"pyiceberg", "\"u'\\\"\\\\$key\"", "(\"n\", \"t\\\"`\\\\\")"},
        {"polars", "\"u'\\\"\\\\$key\"", "(\"n\", \"t\\\"`\\\\\")"},
        {"spark", "=u'\"\\\\$key\n", "`n`.`t\"``\\`"},
        {"trino", "=u'\"\\\\$key\n", "\"n\".\"t\"\"`\\\""},
        {"flink", "'u''\"\\$key'", "`n`.`t\"``\\`"},
        {"clickhouse", "'u\\'\"\\\\$key/v1'", "`n.t\"\\`\\\\`"},
        {"java", "=u'\"\\\\$key\n", "(\"n\", \"t\\\"`\\\\\")"},
    };
    assert_int_equal(ENGINE_COUNT, ARRAY_COUNT(cases));
    for (size_t i = 0; i < ENGINE_COUNT; i++) {
        assert_string_equal(ENGINES[i].name, cases[i].engine);
        struct buf out = {0};
        engine_render(&ENGINES[i], &(struct engine_target){"u'\"\\$key", "n", "t\"`\\"}, &out);
        if (!strstr(buf_text(&out), cases[i].url) || !strstr(buf_text(&out), cases[i].table))
            fail_msg("%s", buf_text(&out));
        buf_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotes_and_placeholders_in_values_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
