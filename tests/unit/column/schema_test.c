#include "column/schema.h"

#include "support/test.h"

static void types_are_read_in_any_spelling_and_written_in_icebergs(void **state)
{
    static const struct {
        const char *text;
        const char *spelling;
        size_t width;
    } types[] = {
        {"Boolean", "boolean", 0},
        {"date", "date", 4},
        {" TIMESTAMPTZ ", "timestamptz", 8},
        {"string", "string", 0},
        {"uuid", "uuid", 16},
        {"DECIMAL( 38,38 )", "decimal(38, 38)", 16},
        {"fixed [1048576]", "fixed[1048576]", MIB},
    };
    struct error err;
    struct field field = {0};
    for (size_t i = 0; i < ARRAY_COUNT(types); i++) {
        assert_ok(field_parse_type(&field, slice_of_text(types[i].text), &err), &err);
        char spelling[FIELD_TYPE_TEXT_BYTES];
        field_format_type(&field, spelling);
        assert_string_equal(spelling, types[i].spelling);
        assert_int_equal(field_width(&field), types[i].width);
    }
}

static void a_bad_type_is_refused_with_its_cause(void **state)
{
    const char *const bad[][2] = {
        {"", "unknown type"},           {"struct", "unknown type \"struct\""},
        {"decimal", "unknown type"},    {"decimal(", "unknown type"},
        {"decimal()", "precision"},     {"decimal(9)", "precision"},
        {"decimal(39,0)", "precision"}, {"decimal(4,5)", "scale"},
        {"decimal(4,-1)", "scale"},     {"decimal(4,1,1)", "scale"},
        {"fixed[0]", "length"},         {"fixed[1048577]", "length"},
    };
    struct error err;
    struct field field = {0};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_refused(field_parse_type(&field, slice_of_text(bad[i][0]), &err), &err,
                       ERROR_INVALID, bad[i][1]);
}

static void a_copy_outlives_its_original(void **state)
{
    struct schema *original = schema_new(3, 9);
    struct field *list = field_add_child(original->root, field_new(1, "list", TYPE_LIST));
    struct field *element = field_add_child(list, field_new(2, "element", TYPE_LONG));
    element->successor = field_new(9, "element", TYPE_DOUBLE);
    field_set_source(field_add_child(original->root, field_new(3, "a_b", TYPE_INT)),
                     SLICE_LITERAL("a\0b"));
    struct schema *copy = schema_copy(original);
    schema_free(original);

    assert_int_equal(copy->last_field_id, 9);
    assert_true(copy->root->required);
    assert_int_equal(field_leaf_count(copy->root), 2);
    assert_slice_equal(field_source(field_find(copy->root, 3)), SLICE_LITERAL("a\0b"));
    assert_string_equal(field_find(copy->root, 2)->successor->stored_name, "element");
    assert_null(field_find(copy->root, 9));
    schema_free(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_are_read_in_any_spelling_and_written_in_icebergs),
        cmocka_unit_test(a_bad_type_is_refused_with_its_cause),
        cmocka_unit_test(a_copy_outlives_its_original),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
