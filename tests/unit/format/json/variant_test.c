#include "support/test.h"

#include "format/json/geometry.h"
#include "format/json/scan.h"
#include "format/json/variant.h"
#include "format/typed/free_form.h"

static const struct field VARIANT_FIELD = {.type = TYPE_VARIANT};

static void put_random_value(struct random *random, int depth, struct buf *out)
{
    static const char *const fixed[] = {"null",
                                        "true",
                                        "false",
                                        "-0",
                                        "1.50",
                                        "1e+21",
                                        "-1.5e-300",
                                        "\"\"",
                                        "\"é\"",
                                        "\"\\n\"",
                                        "0.00",
                                        "5e-324",
                                        "\"a\\\\\\\"\\u0000\"",
                                        "99999999999999999999999"};
    uint64_t kind = random_below(random, depth > 0 ? 6 : 3);
    if (kind == 0) {
        buf_put_text(out, fixed[random_below(random, ARRAY_COUNT(fixed))]);
    } else if (kind == 1) {
        buf_printf(out, "%lld", (long long)random_next(random) >> random_below(random, 64));
    } else if (kind == 2) {
        buf_printf(out, "\"%*s\"", (int)random_below(random, 100), "");
    } else {
        uint64_t count = random_below(random, depth == 1 && kind == 3 ? 300 : 5);
        bool is_object = random_below(random, 2);
        uint64_t key = random_below(random, 307);
        buf_put_byte(out, is_object ? '{' : '[');
        for (uint64_t i = 0; i < count; i++, key = (key + 100) % 307) {
            buf_put_text(out, i > 0 ? "," : "");
            if (is_object)
                buf_printf(out, "\"k%d\":", (int)key);
            put_random_value(random, depth - 1, out);
        }
        buf_put_byte(out, is_object ? '}' : ']');
    }
}

static void assert_comes_back_as(struct slice text, struct slice expected)
{
    struct column column;
    struct buf scratch = {0};
    column_init(&column, &VARIANT_FIELD);
    assert_int_equal(free_form_put(&column, text), slice_equal(text, expected));
    assert_slice_equal(free_form_get(&column, 0, &scratch), expected);
    buf_free(&scratch);
    column_free(&column);
}

static void test_compact_json_comes_back_exactly(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    for (int round = 0; round < 1000; round++) {
        text.size = 0;
        put_random_value(&random, round % 4, &text);
        assert_comes_back_as(buf_slice(&text), buf_slice(&text));
    }
    buf_free(&text);
}

static void test_other_json_keeps_its_value_and_is_not_exact(void **state)
{
    static const char *const pairs[][2] = {
        {" { \"b\" : 1 , \"a\" : [ ] } ", "{\"b\":1,\"a\":[]}"},
        {"{\"a\":{\"x\":[1]},\"b\":2,\"a\":3}", "{\"b\":2,\"a\":3}"},
        {"\"\\u00e9\\/\"", "\"é/\""},
        {"[1E2,-0.0,1.2345678901234567890123e5]", "[100,-0,123456.78901234567890123]"},
        {"[1e999,\"\\ud83d\"]", "[\"1e999\",\"\\\"\\\\ud83d\\\"\"]"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(pairs); i++)
        assert_comes_back_as(slice_of_text(pairs[i][0]), slice_of_text(pairs[i][1]));
}

static void test_too_many_values_stay_text(void **state)
{
    struct buf text = {0};
    buf_put_byte(&text, '[');
    for (size_t i = 0; i < VARIANT_VALUES_MAX; i++)
        buf_put(&text, "[],", 3);
    text.data[text.size - 1] = ']';
    struct json_variant variant = {0};
    struct buf bytes = {0};
    assert_true(json_to_variant(&variant, buf_slice(&text), &bytes).has_text);
    assert_slice_equal(slice_from(buf_slice(&bytes), bytes.size - text.size), buf_slice(&text));
    json_variant_free(&variant);
    buf_free(&bytes);
    buf_free(&text);
}

static void test_kinds_that_json_lacks_become_strings(void **state)
{
    struct json_variant variant = {0};
    struct variant_builder *builder = &variant.builder;
    size_t array = variant_add_container(builder, VARIANT_BASIC_ARRAY);
    variant_add_primitive(builder, VARIANT_DATE, slice_of(&(int32_t){1}, 4));
    variant_add_primitive(builder, VARIANT_TIMESTAMPTZ_NS, slice_of(&(int64_t){-1}, 8));
    variant_add_primitive(builder, VARIANT_BINARY, slice_of("\3\0\0\0abc", 7));
    variant_add_primitive(builder, VARIANT_FLOAT, slice_of(&(uint32_t){0xff800000}, 4));
    variant_end_container(builder, array);
    struct buf bytes = {0};
    struct buf text = {0};
    variant_finish(builder, &bytes);
    assert_true(json_from_variant(&variant, buf_slice(&bytes), (struct style){0}, &text));
    assert_string_equal(
        buf_text(&text),
        "[\"1970-01-02\",\"1969-12-31T23:59:59.999999999Z\",\"YWJj\",\"-Infinity\"]");
    buf_free(&text);
    buf_free(&bytes);
    json_variant_free(&variant);
}

/* A copy of just the right size lets the sanitizer see any read past the end. */
static struct slice damaged_copy(struct random *random, const struct buf *bytes)
{
    size_t size = random_below(random, 8) ? bytes->size : 1 + random_below(random, bytes->size);
    uint8_t *copy = mem_copy(bytes->data, size);
    copy[random_below(random, size)] ^= (uint8_t)(1 + random_below(random, 255));
    return slice_of(copy, size);
}

static void assert_nothing_or_json(bool ok, const struct buf *text)
{
    struct json_scan scan = json_scan_value(buf_slice(text));
    assert_true(ok ? scan.problem == NULL && scan.end == text->size : text->size == 0);
}

static void test_damaged_variants_give_json_or_nothing(void **state)
{
    struct random random = test_random();
    struct json_variant variant = {0};
    struct buf text = {0};
    struct buf bytes = {0};
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        text.size = bytes.size = 0;
        put_random_value(&random, 2, &text);
        json_to_variant(&variant, slice_of_text(buf_text(&text)), &bytes);
        struct slice damaged = damaged_copy(&random, &bytes);
        text.size = 0;
        bool ok = json_from_variant(&variant, damaged, (struct style){0}, &text);
        assert_nothing_or_json(ok, &text);
        refused += !ok;
        free((void *)damaged.data);
    }
    assert_in_range(refused, 300, 2900);
    buf_free(&bytes);
    buf_free(&text);
    json_variant_free(&variant);
}

static void test_damaged_shapes_give_json_or_nothing(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    struct buf bytes = {0};
    uint32_t spelling;
    buf_put_text(&text, "\"GEOMETRYCOLLECTION(MULTIPOINT(1 2),POLYGON((0 0,1 0,1 1,0 0)))\"");
    assert_true(json_to_geometry(buf_slice(&text), true, &bytes, &spelling));
    int refused = 0;
    for (uint32_t round = 0; round < 3000; round++) {
        struct slice damaged = damaged_copy(&random, &bytes);
        text.size = 0;
        bool ok = json_from_geometry(damaged, round % GEOMETRY_FORM_COUNT << STYLE_BITS, &text);
        assert_nothing_or_json(ok, &text);
        refused += !ok;
        free((void *)damaged.data);
    }
    assert_in_range(refused, 300, 2900);
    buf_free(&bytes);
    buf_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_compact_json_comes_back_exactly),
        cmocka_unit_test(test_other_json_keeps_its_value_and_is_not_exact),
        cmocka_unit_test(test_too_many_values_stay_text),
        cmocka_unit_test(test_kinds_that_json_lacks_become_strings),
        cmocka_unit_test(test_damaged_variants_give_json_or_nothing),
        cmocka_unit_test(test_damaged_shapes_give_json_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
