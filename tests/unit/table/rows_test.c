#include "table/rows.h"

#include "base/arena.h"
#include "format/json/inference.h"
#include "support/test.h"

#include <stdlib.h>

enum {
    RECORDS = 3000
};

static const char *const VALUES[] = {
    "{\"a\":1}",
    "{ \"b\": [1.5, 2], \"a\": null }\n",
    "{\"a\":\"misfit\"}",
    "{\"a\":1,\"a\":2}",
    "{\"c\":{\"d\":[]}}",
    "{}",
    "[1]",
    "{\"a\":",
};

static const int64_t TIMESTAMPS[] = {
    -1, 0, -2, 1700000000000, 253402300799999, 253402300800000, INT64_MAX, INT64_MIN,
};

/* With the padding that the JSON decoder may read. */
static struct slice keep(struct arena *arena, struct slice bytes)
{
    uint8_t *copy = arena_alloc(arena, bytes.size + BUF_PADDING, 1);
    memcpy(copy, bytes.data, bytes.size);
    return slice_of(copy, bytes.size);
}

static struct slice random_bytes(struct random *random, struct arena *arena, bool may_be_null)
{
    uint64_t bits = random_next(random) & (random_below(random, 2) ? ~0ULL : 0x7f7f7f7f7f7f7f7fULL);
    if (may_be_null && random_below(random, 4) == 0)
        return SLICE_NULL;
    return keep(arena, slice_of(&bits, random_below(random, 9)));
}

static void add_headers(struct random *random, struct arena *arena, struct record *record)
{
    struct buf wire = {0};
    record->header_count = (uint32_t)random_below(random, 3);
    for (uint32_t i = 0; i < record->header_count; i++) {
        struct record_header header = {.name = random_bytes(random, arena, false)};
        header.value = random_bytes(random, arena, true);
        if (random_below(random, 8) == 0) /* an empty name whose size is spelled in two bytes */
            buf_put(&wire, "\x80\x00\x01", 3);
        else
            record_header_put(&wire, header);
    }
    record->headers = keep(arena, buf_slice(&wire));
    buf_free(&wire);
}

static struct placed_record random_record(struct random *random, struct arena *arena)
{
    struct placed_record placed = {.partition = (int32_t)random_below(random, 100000)};
    placed.sequence = (int64_t)(random_next(random) >> 1);
    struct record *record = &placed.record;
    record->offset = (int64_t)(random_next(random) >> 1);
    record->timestamp_ms = TIMESTAMPS[random_below(random, ARRAY_COUNT(TIMESTAMPS))];
    record->key = random_bytes(random, arena, true);
    const char *json = VALUES[random_below(random, ARRAY_COUNT(VALUES))];
    record->value = random_below(random, 4) ? keep(arena, slice_of_text(json))
                                            : random_bytes(random, arena, true);
    add_headers(random, arena, record);
    placed.marks.flags = random_below(random, 2) ? 0 : (uint8_t)random_below(random, 16);
    if (!record_is_data(&placed)) {
        placed.marks.producer_id = (int64_t)(random_next(random) >> 1);
        placed.marks.producer_epoch = (int16_t)random_below(random, INT16_MAX);
    }
    return placed;
}

static struct version *inferred_version(enum value_format format, struct arena *arena)
{
    struct schema *schema = schema_new(1, OWN_FIELD_ID_MAX);
    struct json_inference *inference = json_inference_open(schema, OWN_FIELD_ID_MAX + 1);
    json_infer(inference, keep(arena, slice_of_text(VALUES[0])));
    json_infer(inference, keep(arena, slice_of_text(VALUES[1])));
    json_inference_close(inference);
    return version_new((struct typing){.format = format}, schema);
}

static void check_round_trip(enum value_format format)
{
    struct random random = test_random();
    struct arena arena = {0};
    struct version *version = inferred_version(format, &arena);
    struct rows rows;
    rows_init(&rows, version, true);
    struct placed_record *sent = arena_alloc(&arena, RECORDS, sizeof *sent);
    for (size_t i = 0; i < RECORDS; i++) {
        sent[i] = random_record(&random, &arena);
        rows_add(&rows, &sent[i]);
    }
    rows_finish(&rows, RECORDS);

    struct buf bytes = {0};
    for (size_t i = 0; i < RECORDS; i++) {
        struct placed_record back;
        struct error err;
        bytes.size = 0;
        assert_ok(rows_restore(&rows, i, &bytes, &back, &err), &err);
        rows_locate(&back, buf_slice(&bytes).data);
        assert_int_equal(back.partition, sent[i].partition);
        assert_int_equal(back.sequence, sent[i].sequence);
        assert_int_equal(back.marks.flags, sent[i].marks.flags);
        assert_int_equal(back.marks.producer_id, sent[i].marks.producer_id);
        assert_int_equal(back.marks.producer_epoch, sent[i].marks.producer_epoch);
        assert_int_equal(back.record.offset, sent[i].record.offset);
        assert_int_equal(back.record.timestamp_ms, sent[i].record.timestamp_ms);
        assert_int_equal(back.record.header_count, sent[i].record.header_count);
        assert_slice_equal(back.record.key, sent[i].record.key);
        assert_slice_equal(back.record.headers, sent[i].record.headers);
        assert_slice_equal(back.record.value, sent[i].record.value);
    }
    buf_free(&bytes);
    rows_free(&rows);
    version_release(version);
    arena_free(&arena);
}

static void any_record_comes_back_from_a_json_table(void **state)
{
    check_round_trip(FORMAT_JSON);
}

static void any_record_comes_back_from_a_table_of_bytes(void **state)
{
    check_round_trip(FORMAT_BYTES);
}

static void the_checksum_covers_every_part(void **state)
{
    const struct placed_record first = {
        1, 2, .record = {3, 4, SLICE_LITERAL(""), SLICE_LITERAL("v"), 0, {0}}};
    struct placed_record changed[10];
    for (size_t i = 0; i < ARRAY_COUNT(changed); i++)
        changed[i] = first;
    changed[7].marks.flags = MARK_GONE;
    changed[8].marks.producer_id++;
    changed[9].marks.producer_epoch++;
    changed[0].partition++;
    changed[1].sequence++;
    changed[2].record.offset++;
    changed[3].record.timestamp_ms++;
    changed[4].record.key = SLICE_NULL;
    changed[5].record.value = SLICE_LITERAL("w");
    changed[6].record.header_count = 1;
    changed[6].record.headers = SLICE_LITERAL("\x02h\x01");
    for (size_t i = 0; i < ARRAY_COUNT(changed); i++)
        assert_int_not_equal(record_checksum(0, &changed[i]), record_checksum(0, &first));
    assert_int_not_equal(record_checksum(1, &first), record_checksum(0, &first));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_record_comes_back_from_a_json_table),
        cmocka_unit_test(any_record_comes_back_from_a_table_of_bytes),
        cmocka_unit_test(the_checksum_covers_every_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
