#include "policy/retention.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

static void set(struct settings *settings, const char *key, const char *value)
{
    struct error err;
    assert_ok(settings_set(settings, (struct setting){.key = key, .value = value}, &err), &err);
}

static void test_every_default_is_a_valid_value_in_its_usual_spelling(void **state)
{
    struct settings settings = {0};
    for (enum setting_id id = 0; id < SETTING_KNOWN_COUNT; id++) {
        const char *initial = setting_definition(id)->initial;
        set(&settings, setting_key(id), initial);
        assert_string_equal(settings_text(&settings, id), initial ? initial : "");
    }
    settings_free(&settings);
}

static void test_a_ratio_is_kept_exactly_and_outlasts_storing(void **state)
{
    struct random random = test_random();
    for (int i = 0; i < 5000; i++) {
        double ratio = (double)random_below(&random, 1ULL << random_below(&random, 54)) / 0x1p53;
        char text[64];
        (void)snprintf(text, sizeof text, i % 2 ? "%.17g" : "%.2g", ratio);
        struct settings settings = {0};
        set(&settings, "min.cleanable.dirty.ratio", text);
        char *stored = settings_encode(&settings);
        struct settings loaded;
        struct error err;
        assert_ok(settings_decode(stored, &loaded, &err), &err);
        assert_true(retention_of(&loaded).dirty_ratio_min == strtod(text, NULL));
        assert_string_equal(loaded.values[SETTING_DIRTY_RATIO_MIN],
                            settings.values[SETTING_DIRTY_RATIO_MIN]);
        free(stored);
        settings_free(&loaded);
        settings_free(&settings);
    }
}

static void test_a_bad_value_is_refused_by_name_and_changes_nothing(void **state)
{
    static const struct {
        struct setting change;
        const char *words;
    } cases[] = {
        {{"retention.ms", "-2", SETTING_SET}, "retention.ms: \"-2\" is not a whole number from -1"},
        {{"retention.ms", "1", SETTING_APPEND}, "retention.ms: only a list"},
        {{"cleanup.policy", "keep", SETTING_APPEND}, "\"keep\" is not supported"},
        {{"min.cleanable.dirty.ratio", "nan", SETTING_SET}, "not a number from 0 to 1"},
        {{"preallocate", "\xff", SETTING_SET}, "must be UTF-8"},
        {{"tarn.table.retention", NULL, SETTING_SET}, "no topic setting \"tarn.table.retention\""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct settings settings = {0};
        struct error err;
        assert_refused(settings_set(&settings, cases[i].change, &err), &err, ERROR_INVALID_SETTING,
                       cases[i].words);
        assert_memory_equal(&settings, &(struct settings){0}, sizeof settings);
    }
}

static void test_limits_count_only_while_the_policy_deletes(void **state)
{
    static const struct {
        const char *policy;
        bool deletes;
        bool compacts;
    } cases[] = {
        {NULL, true, false},
        {"compact", false, true},
        {"compact, delete", true, true},
        {"", false, false},
    };
    struct settings settings = {0};
    set(&settings, "retention.ms", "5");
    set(&settings, "retention.bytes", "7");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        set(&settings, "cleanup.policy", cases[i].policy);
        struct retention retention = retention_of(&settings);
        assert_int_equal(retention.deletes, cases[i].deletes);
        assert_int_equal(retention.compacts, cases[i].compacts);
        assert_int_equal(retention.ms, cases[i].deletes ? 5 : RETENTION_UNLIMITED);
        assert_int_equal(retention.partition_bytes, cases[i].deletes ? 7 : RETENTION_UNLIMITED);
    }
    set(&settings, "cleanup.policy", "delete");
    set(&settings, "retention.bytes", "-9");
    assert_int_equal(retention_of(&settings).partition_bytes, RETENTION_UNLIMITED);
    settings_free(&settings);
}

static void test_the_table_follows_the_topic_until_it_has_a_retention_of_its_own(void **state)
{
    struct settings settings = {0};
    set(&settings, "retention.ms", "5");
    assert_true(retention_of(&settings).table_follows);
    set(&settings, "tarn.table.retention.ms", "-1");
    assert_false(retention_of(&settings).table_follows);
    assert_int_equal(retention_of(&settings).table_ms, RETENTION_UNLIMITED);
    settings_free(&settings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_default_is_a_valid_value_in_its_usual_spelling),
        cmocka_unit_test(test_a_ratio_is_kept_exactly_and_outlasts_storing),
        cmocka_unit_test(test_a_bad_value_is_refused_by_name_and_changes_nothing),
        cmocka_unit_test(test_limits_count_only_while_the_policy_deletes),
        cmocka_unit_test(test_the_table_follows_the_topic_until_it_has_a_retention_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
