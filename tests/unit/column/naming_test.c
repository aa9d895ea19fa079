#include "support/test.h"

#include "base/buf.h"
#include "base/map.h"
#include "base/vec.h"
#include "column/naming.h"
#include "column/successor.h"

#include <ctype.h>

/* Through a naming of its own, which has to learn the schema first. */
static struct field *add(struct schema *schema, struct field *parent, struct slice key,
                         enum type type)
{
    struct naming *naming = naming_open(schema);
    struct field *field = naming_add_field(naming, parent, key, type);
    naming_close(naming);
    return field;
}

static void keys_keep_their_names_unless_they_clash(void **state)
{
    static const char *const cases[][3] = {
        /* An earlier key, the key, and its name. */
        {"a", "2fa", "2fa"},
        {"a", "a.b", "a.b"},
        {"a", "my key", "my key"},
        {"b", "a.value", "a.value"},
        {"é", "e", "e"},
        {"東", "京", "京"},
        {"id", "ID", "ID__2"},
        {"größe", "GRÖßE", "GRÖßE__2"},
        {"σ", "ς", "ς__2"},
        {"k", "\xe2\x84\xaa", "\xe2\x84\xaa__2"},
        {"i\xcc\x87", "İ", "İ__2"},
        {"a", "", "empty__2"},
        {"a", "x\ny", "x_y__2"},
        {"a", "\xff", "\xef\xbf\xbd__2"},
        {"a", "Kafka_Offset", "Kafka_Offset__2"},
        {"a", "_rescued", "_rescued__2"},
        {"a", "_row_id", "_row_id__2"},
        {"a", "_TARN_layout", "__TARN_layout__2"},
        {"_file__2", "_file", "_file__2__2"},
        {"a", "kafka_headers.element.key", "kafka_headers.element.key__2"},
        {"a", "a.element", "a.element__2"},
        {"a.element.element", "a", "a__2"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct schema *schema = schema_new(0, 0);
        add(schema, schema->root, slice_of_text(cases[i][0]), TYPE_LONG);
        struct field *field = add(schema, schema->root, slice_of_text(cases[i][1]), TYPE_LONG);
        assert_string_equal(field->name, cases[i][2]);
        assert_string_equal(field->stored_name, cases[i][2]);
        assert_slice_equal(field_source(field), slice_of_text(cases[i][1]));
        schema_free(schema);
    }
}

static void nested_paths_count_too(void **state)
{
    struct schema *schema = schema_new(0, 0);
    struct field *a = add(schema, schema->root, SLICE_LITERAL("a"), TYPE_STRUCT);
    assert_string_equal(add(schema, a, SLICE_LITERAL("kafka_key"), TYPE_LONG)->name, "kafka_key");
    assert_string_equal(add(schema, schema->root, SLICE_LITERAL("a.kafka_key"), TYPE_LONG)->name,
                        "a.kafka_key__3");
    add(schema, schema->root, SLICE_LITERAL("A.b"), TYPE_LONG);
    assert_string_equal(add(schema, a, SLICE_LITERAL("b"), TYPE_LONG)->name, "b__5");
    assert_string_equal(add(schema, a, SLICE_LITERAL("\0"), TYPE_LONG)->name, "___6");

    struct field *list = add(schema, schema->root, SLICE_LITERAL("l"), TYPE_LIST);
    struct field *element = add(schema, list, SLICE_NULL, TYPE_STRUCT);
    assert_string_equal(add(schema, element, SLICE_LITERAL("element"), TYPE_LONG)->name, "element");
    assert_string_equal(add(schema, element, SLICE_LITERAL("value"), TYPE_LONG)->name, "value");
    assert_string_equal(add(schema, element, SLICE_LITERAL("c"), TYPE_LONG)->name, "c");
    assert_string_equal(add(schema, schema->root, SLICE_LITERAL("l.C"), TYPE_LONG)->name,
                        "l.C__12");

    struct field *lookalike = add(schema, schema->root, SLICE_LITERAL("a__14"), TYPE_LONG);
    assert_string_equal(lookalike->name, "a__14");
    assert_string_equal(lookalike->stored_name, "a__14__13");
    assert_string_equal(successor_set(schema, a, a)->stored_name, "a__14");
    schema_free(schema);
}

static void assert_paths_differ(struct field *parent, struct buf *path, struct map *seen)
{
    size_t size = path->size;
    for (size_t i = 0; i < parent->child_count; i++) {
        path->size = size;
        buf_put_byte(path, '.');
        for (const char *at = parent->children[i]->name; *at; at++)
            buf_put_byte(path, (uint8_t)tolower(*at));
        if (map_get(seen, buf_slice(path)))
            fail_msg("two fields are %s", buf_text(path));
        map_put(seen, buf_slice(path), parent);
        assert_paths_differ(parent->children[i], path, seen);
    }
}

static void random_keys_never_share_a_path(void **state)
{
    static const char *const pieces[] = {"a",        "A",      ".a",   ".",   "element",
                                         ".element", ".value", ".KEY", "__7", ""};
    static const enum type types[] = {TYPE_LONG, TYPE_STRUCT, TYPE_LIST, TYPE_MAP};
    struct random random = test_random();
    struct buf text = {0};
    for (size_t round = 0; round < 200; round++) {
        struct schema *schema = schema_new(0, 0);
        struct naming *naming = naming_open(schema);
        VEC(struct field *) structs = {0};
        VEC_PUSH(&structs, schema->root);
        for (size_t i = 0; i < 60; i++) {
            text.size = 0;
            for (uint64_t count = 1 + random_below(&random, 3); count > 0; count--)
                buf_put_text(&text, pieces[random_below(&random, ARRAY_COUNT(pieces))]);
            struct field *field = structs.items[random_below(&random, MIN(structs.count, 4))];
            do {
                if (field->type == TYPE_MAP)
                    naming_add_field(naming, field, SLICE_NULL, TYPE_STRING);
                field = naming_add_field(naming, field, buf_slice(&text),
                                         types[random_below(&random, 4)]);
            } while (field->type == TYPE_LIST || field->type == TYPE_MAP);
            if (field->type == TYPE_STRUCT)
                VEC_PUSH(&structs, field);
        }
        struct map seen = {0};
        text.size = 0;
        assert_paths_differ(schema->root, &text, &seen);
        map_free(&seen);
        VEC_FREE(&structs);
        naming_close(naming);
        schema_free(schema);
    }
    buf_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_keep_their_names_unless_they_clash),
        cmocka_unit_test(nested_paths_count_too),
        cmocka_unit_test(random_keys_never_share_a_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
