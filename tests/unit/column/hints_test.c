#include "support/json_sample.h"
#include "support/test.h"

#include "column/hints.h"
#include "column/successor.h"

/* Applies hints to committed fields, and checks that doing so again changes nothing. */
static bool apply(struct schema *schema, const char *hints, const char *expected)
{
    struct error err;
    bool changed;
    bool changed_again;
    assert_ok(hints_apply(hints, schema, schema->last_field_id + 1, &changed, &err), &err);
    int32_t last_id = schema->last_field_id;
    assert_ok(hints_apply(hints, schema, last_id + 1, &changed_again, &err), &err);
    assert_true(!changed_again && schema->last_field_id == last_id);
    if (expected)
        assert_string_equal(json_sample_describe(schema), expected);
    return changed;
}

static void hints_become_declared_fields(void **state)
{
    struct schema *schema = schema_new(0, 100);
    assert_false(apply(schema, " ", ""));
    assert_true(apply(
        schema,
        "at TimestampTZ,price decimal( 12 , 2 ), user.id uuid, user . \"a.\"\"b\" time,\n"
        "tags MAP<string, list<date>>, items list<struct<sku: string, size.cm float>>, 2fa boolean",
        "at! timestamptz, price! decimal(12, 2), user struct<id! uuid, a.\"b! time>, "
        "tags! map<string, list<date>>, items! list<struct<sku! string, size struct<cm! float>>>, "
        "2fa! boolean"));
    const struct field *tags = schema->root->children[3];
    assert_true(tags->children[0]->required && !tags->children[1]->required && !tags->required);
    assert_string_equal(tags->children[0]->name, "key");
    assert_string_equal(tags->children[1]->name, "value");
    assert_string_equal(tags->children[1]->children[0]->name, "element");
    schema_free(schema);
}

static void a_field_of_another_type_gets_a_successor(void **state)
{
    struct schema *schema = schema_new(0, 100);
    field_add_child(schema->root, field_new(99, "a", TYPE_LONG));
    assert_true(apply(schema, "a long", "a! long"));
    assert_true(apply(schema, "a decimal(5,1)", "a! long=>decimal(5, 1)"));
    assert_true(apply(schema, "a decimal(5,2)", "a! long=>decimal(5, 2)"));
    assert_true(apply(schema, "a long", "a! long"));
    assert_true(apply(schema, "a list<struct<b int>>", "a! long=>list<struct<b! int>>"));
    assert_true(successor_apply_all(schema));
    assert_true(
        apply(schema, "a list<struct<b date, c int>>", "a! list<struct<b! int=>date, c! int>>"));
    assert_true(apply(schema, "a list<int>", "a! list<struct<b! int=>date, c! int>>=>list<int>"));

    struct error err;
    bool changed;
    assert_ok(hints_apply("a uuid", schema, 0, &changed, &err), &err);
    assert_string_equal(json_sample_describe(schema), "a! uuid");
    schema_free(schema);
}

static void mistakes_are_named_with_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"é long, b lung", "at character 11 of the type hints (\"lung\"): unknown type \"lung\""},
        {"a", "at the end of the type hints: expected a type"},
        {"a long,", "expected a field's name"},
        {"a long b long", "at character 8 of the type hints (\"b long\"): expected \",\""},
        {"a decimal(39,2)", "precision from 1 to 38"},
        {"a decimal(9,2", "expected \")\""},
        {"a binary", "JSON has no values of type binary"},
        {"a list", "expected \"<\""},
        {"a list<long", "expected \">\""},
        {"a struct<>", "expected a field's name"},
        {"a map<long,long>", "keys must be of type string"},
        {"\"a long", "closing quote"},
        {"a long, a long", "\"a\" is already declared as long"},
        {"a long, a.b long", "\"a\" is already declared as long"},
        {"a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a list<long>", "more than 16 deep"},
        {"\xff long", "UTF-8"},
    };
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_refused(hints_check(cases[i][0], &err), &err, ERROR_INVALID_SETTING, cases[i][1]);

    struct buf many = {0};
    for (size_t i = 0; i < HINTS_COLUMNS_MAX; i++)
        buf_printf(&many, "%sc%zu int", i > 0 ? "," : "", i);
    assert_ok(hints_check(buf_text(&many), &err), &err);
    buf_put_text(&many, ",last int");
    assert_refused(hints_check(buf_text(&many), &err), &err, ERROR_INVALID_SETTING,
                   "more than 1000");
    buf_free(&many);
}

static void damaged_hints_apply_wholly_or_not_at_all(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    struct schema *schema = schema_new(0, 100);
    size_t applied = 0;
    for (size_t i = 0; i < 2000; i++) {
        text.size = 0;
        buf_put_text(&text, JSON_SAMPLE_HINTS);
        json_sample_mutate(&random, &text);
        struct error err;
        bool changed;
        int32_t last_id = schema->last_field_id;
        if (hints_check(buf_text(&text), &err)) {
            applied += apply(schema, buf_text(&text), NULL);
            continue;
        }
        assert_refused(hints_apply(buf_text(&text), schema, 0, &changed, &err), &err,
                       ERROR_INVALID_SETTING, "type hints");
        assert_true(!changed && schema->last_field_id == last_id);
    }
    assert_true(applied > 20);
    schema_free(schema);
    buf_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hints_become_declared_fields),
        cmocka_unit_test(a_field_of_another_type_gets_a_successor),
        cmocka_unit_test(mistakes_are_named_with_their_place),
        cmocka_unit_test(damaged_hints_apply_wholly_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
