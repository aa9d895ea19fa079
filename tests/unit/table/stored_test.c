/* The small formats of a table: names, versions and lists of chunks. */
#include "column/hints.h"
#include "column/successor.h"
#include "support/test.h"
#include "table/chunks.h"
#include "table/cold_file.h"
#include "table/names.h"

static void a_name_is_read_back_only_unchanged_and_by_its_own_topic(void **state)
{
    struct random random = test_random();
    struct uuid topic = uuid_random();
    struct name name = NAME(NAME_LOGICAL_LIST, 0, 7, INT64_MAX);
    while (name.count + 2 < NAME_NUMBERS_MAX) {
        struct path path = name_format(topic, &name);
        struct name back;
        assert_true(name_parse(topic, path.text, &back));
        assert_int_equal(back.kind, name.kind);
        assert_int_equal(back.count, name.count);
        assert_memory_equal(back.numbers, name.numbers, name.count * sizeof name.numbers[0]);
        assert_false(name_parse(uuid_random(), path.text, &back));
        assert_in_range(name_snapshot_id(topic, &name), 1, (1ULL << 53) - 1);

        char *letter = &path.text[random_below(&random, strlen(path.text))];
        *letter = (char)(*letter ^ (int)(1 + random_below(&random, 127)));
        assert_false(name_parse(topic, path.text, &back));
        name.numbers[name.count++] = (int64_t)(random_next(&random) >> 1);
        name.numbers[name.count++] = (int64_t)random_below(&random, 100);
    }
}

static void a_version_keeps_everything_when_it_is_stored(void **state)
{
    struct schema *schema = schema_new(4, OWN_FIELD_ID_MAX);
    struct error err;
    bool changed;
    assert_ok(hints_apply("a long, m map<string,list<decimal(9,2)>>", schema, 101, &changed, &err),
              &err);
    assert_ok(hints_apply("a date", schema, INT32_MAX, &changed, &err), &err);
    field_set_source(schema->root->children[1], SLICE_LITERAL("m\0\xff"));
    struct version *version = version_new((struct typing){.format = FORMAT_BYTES}, schema);
    char *text = version_encode(version, NULL);

    struct version *back;
    assert_ok(version_decode(slice_of_text(text), &back, &err), &err);
    char *again = version_encode(back, NULL);
    assert_string_equal(again, text);
    struct field *const *fields = back->value->root->children;
    assert_int_equal(back->typing.format, FORMAT_BYTES);
    assert_int_equal(back->value->last_field_id, schema->last_field_id);
    assert_int_equal(fields[0]->successor->type, TYPE_DATE);
    assert_string_not_equal(fields[0]->successor->stored_name, "a");
    assert_slice_equal(field_source(fields[1]), SLICE_LITERAL("m\0\xff"));
    assert_true(fields[1]->declared && fields[1]->children[0]->required);
    assert_int_equal(fields[1]->children[1]->children[0]->scale, 2);
    free(again);
    free(text);
    version_release(back);
    version_release(version);
}

static void newer_and_damaged_formats_are_refused_by_name(void **state)
{
    struct error err;
    struct version *version;
    assert_refused(version_decode(SLICE_LITERAL("{\"version\":2}"), &version, &err), &err,
                   ERROR_UNSUPPORTED, "version 2");
    const char *childless = "{\"version\":1,\"format\":\"json\",\"id\":1,\"last-field-id\":101,"
                            "\"fields\":[{\"id\":101,\"name\":\"a\",\"type\":\"list\"}]}";
    assert_refused(version_decode(slice_of_text(childless), &version, &err), &err, ERROR_CORRUPT,
                   "damaged");
    struct meta_file row = {.path = "x", .ranges = SLICE_LITERAL("\x02\x00")};
    cold_files files = {0};
    assert_refused(cold_files_from_meta(&(meta_files){&row, 1, 1}, &files, &err), &err,
                   ERROR_UNSUPPORTED, "version 2");
}

static void chunks_are_found_by_place_and_their_list_is_checked(void **state)
{
    const struct chunk starts[] = {
        {.row_count = 5, .first_partition = 1, .first_offset = 10},
        {.row_count = 5, .first_partition = 1, .first_offset = 15, .checksum = 77},
        {.row_count = 1, .first_partition = 4, .first_offset = 0},
    };
    const chunks list = {(struct chunk *)starts, 3, 3};
    struct buf text = {0};
    chunks_encode(&list, &text);
    chunks back = {0};
    struct error err;
    assert_ok(chunks_decode(buf_slice(&text), &back, &err), &err);
    assert_int_equal(back.items[1].checksum, 77);
    assert_int_equal(back.items[2].first_row, 10);
    assert_int_equal(chunks_find(&back, 1, 14), 0);
    assert_int_equal(chunks_find(&back, 1, 15), 1);
    assert_int_equal(chunks_find(&back, 3, 0), 1);
    assert_int_equal(chunks_find(&back, 4, 0), 2);
    for (size_t i = 0; i + 4 < text.size; i++) {
        text.data[i] ^= 1;
        assert_false(chunks_decode(buf_slice(&text), &back, &err));
        text.data[i] ^= 1;
    }
    VEC_FREE(&back);
    buf_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_is_read_back_only_unchanged_and_by_its_own_topic),
        cmocka_unit_test(a_version_keeps_everything_when_it_is_stored),
        cmocka_unit_test(newer_and_damaged_formats_are_refused_by_name),
        cmocka_unit_test(chunks_are_found_by_place_and_their_list_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
