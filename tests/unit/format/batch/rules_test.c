#include "format/batch/builder.h"
#include "format/batch/rules.h"
#include "support/test.h"

#define RECORDS_MAX 150

static void faults_are_found_and_a_timestamp_outranks_a_key(void **state)
{
    struct random random = test_random();
    for (int run = 0; run < 500; run++) {
        struct batch_rules rules = {random_below(&random, 2), 10, 20};
        uint64_t rarity = 1 + random_below(&random, 200);
        struct batch_fault expected[RECORDS_MAX];
        size_t count = 0;
        enum error_code worst = ERROR_NONE;
        struct buf bytes = {0};
        struct batch_builder builder;
        batch_builder_init(&builder, &bytes);
        for (int32_t i = 0, end = 1 + (int32_t)random_below(&random, RECORDS_MAX); i < end; i++) {
            static const int64_t timely[] = {10, 20, -1};
            static const int64_t untimely[] = {9, 21, -2};
            bool is_untimely = random_below(&random, rarity) == 0;
            bool lacks_key = random_below(&random, rarity) == 0;
            struct record record = {.offset = i, .key = lacks_key ? SLICE_NULL : SLICE_LITERAL("")};
            record.timestamp_ms = (is_untimely ? untimely : timely)[random_below(&random, 3)];
            batch_builder_add(&builder, &record);
            if (lacks_key && rules.needs_keys)
                expected[count++] = (struct batch_fault){i, ERROR_RECORD_KEY};
            else if (is_untimely)
                expected[count++] = (struct batch_fault){i, ERROR_RECORD_TIMESTAMP};
            if (count > 0 && worst != ERROR_RECORD_TIMESTAMP)
                worst = expected[count - 1].code;
        }
        batch_builder_finish(&builder, BATCH_NO_PRODUCER, (unsigned)random_below(&random, 5));

        struct batch_summary summary;
        struct batch_faults faults;
        struct error err;
        assert_ok(batch_validate(buf_slice(&bytes), MIB, &summary, &err), &err);
        bool ok = batch_check_rules(buf_slice(&bytes), &summary, &rules, &faults, &err);
        assert_int_equal(ok ? ERROR_NONE : err.code, worst);
        assert_int_equal(faults.count, MIN(count, BATCH_FAULTS_MAX));
        assert_memory_equal(faults.items, expected, faults.count * sizeof *expected);
        buf_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_are_found_and_a_timestamp_outranks_a_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
