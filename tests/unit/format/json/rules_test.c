/* The rules in docs/json.md, each on a small input. */
#include "support/json_sample.h"
#include "support/test.h"

#include "column/hints.h"
#include "column/successor.h"
#include "format/json/decoder.h"
#include "format/json/encoder.h"
#include "format/json/inference.h"
#include "format/json/scan.h"

/* What the last decode() gave, and the schema that it used. */
static struct {
    struct schema *schema;
    struct json_decoder *decoder;
    struct column rows;
    struct json_row row;
    struct buf text;
} last;

static void forget_rows(void)
{
    column_free(&last.rows);
    json_decoder_close(last.decoder);
    last.decoder = NULL;
}

static int finish(void **state)
{
    forget_rows();
    schema_free(last.schema);
    buf_free(&last.text);
    last.schema = NULL;
    return 0;
}

static struct slice padded(const char *text)
{
    last.text.size = 0;
    buf_put_text(&last.text, text);
    return buf_slice(&last.text);
}

/* All earlier fields count as committed. */
static bool infer(const char *text)
{
    forget_rows();
    struct json_inference *inference =
        json_inference_open(last.schema, last.schema->last_field_id + 1);
    bool changed = json_infer(inference, padded(text));
    json_inference_close(inference);
    return changed;
}

static void start(const char *hints, const char *first_record)
{
    finish(NULL);
    last.schema = schema_new(0, 100);
    struct error err;
    bool changed;
    assert_ok(hints_apply(hints, last.schema, 0, &changed, &err), &err);
    infer(first_record);
}

static void assert_encodes_to(const struct schema *schema, const struct column *rows,
                              struct slice layout, struct slice rescued, const char *text)
{
    struct json_encoder *encoder = json_encoder_open(schema);
    struct buf out = {0};
    struct error err;
    assert_ok(json_encode(encoder, rows, rows->length - 1, layout, rescued, &out, &err), &err);
    assert_string_equal(buf_text(&out), text);
    buf_free(&out);
    json_encoder_close(encoder);
}

static const struct json_row *decode(const char *text)
{
    forget_rows();
    last.decoder = json_decoder_open(last.schema);
    column_init(&last.rows, last.schema->root);
    json_decode(last.decoder, padded(text), &last.rows, &last.row);
    column_finish(&last.rows);
    if (last.row.exact)
        assert_encodes_to(last.schema, &last.rows, last.row.layout, last.row.rescued, text);
    return &last.row;
}

static void assert_rescues(const char *text, const char *rescued)
{
    const struct json_row *row = decode(text);
    if (!row->exact || row->outgrown)
        fail_msg("exact is %d and outgrown is %d for %s", row->exact, row->outgrown, text);
    assert_slice_equal(row->rescued, rescued ? slice_of_text(rescued) : SLICE_NULL);
}

/* `before`, `count` times `open`, `middle`, `count` times `close`, and "}". */
static const char *repeat(struct buf *out, const char *before, size_t count, const char *open,
                          const char *middle, const char *close)
{
    out->size = 0;
    buf_put_text(out, before);
    for (size_t i = 0; i <= 2 * count; i++)
        buf_put_text(out, i < count ? open : i == count ? middle : close);
    buf_put_byte(out, '}');
    return buf_text(out);
}

static void first_values_choose_the_types(void **state)
{
    static const char *const cases[][3] = {
        {"{\"b\":true,\"n\":-0,\"x\":10.0,\"y\":1e3,\"s\":\"\"}",
         "b boolean, n long, x double, y double, s string"},
        {"{\"l\":[[1],[2.5]],\"o\":[null,{},{\"a\":{\"b\":1}}]}",
         "l list<list<double>>, o list<struct<a struct<b long>>>"},
        {"{\"a\":null,\"b\":{},\"c\":[],\"d\":[null],\"e\":{\"f\":null}}", "",
         "{\"b\":{},\"c\":[],\"d\":[null],\"e\":{\"f\":null}}"},
        {"{\"l\":[[],1,\"a\",null,{\"b\":1}]}", "l list<long>",
         "{\"l[0]\":[],\"l[2]\":\"a\",\"l[4]\":{\"b\":1}}"},
        {"{\"n\":9223372036854775808,\"x\":[0.5,9007199254740993,1e999]}", "n long, x list<double>",
         "{\"n\":9223372036854775808,\"x[1]\":9007199254740993,\"x[2]\":1e999}"},
        {"{\"s\":\"\\ud83d\",\"a.b\":{\"c\":1,\"[\\\\\":[ ]}}", "s string, a.b struct<c long>",
         "{\"s\":\"\\ud83d\",\"a\\\\.b.\\\\[\\\\\\\\\":[ ]}"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        start("", cases[i][0]);
        assert_string_equal(json_sample_describe(last.schema), cases[i][1]);
        assert_rescues(cases[i][0], cases[i][2]);
    }
}

static void a_committed_long_waits_for_its_successor(void **state)
{
    const char *fractions = "{\"kept\":1.5,\"price\":10.5,\"o\":[{\"l\":[[1,2.5]]}]}";
    start("kept long", "{\"price\":10,\"o\":[{\"l\":[[1]]}]}");
    assert_true(decode(fractions)->outgrown && !successor_any(last.schema));
    assert_true(infer(fractions) && successor_any(last.schema));
    assert_string_equal(
        json_sample_describe(last.schema),
        "kept! long, price long=>double, o list<struct<l list<list<long>>=>list<list<double>>>>");
    assert_rescues(fractions, "{\"kept\":1.5,\"price\":10.5,\"o[0].l[0][1]\":2.5}");
    assert_false(infer(fractions));

    assert_true(successor_apply_all(last.schema) && !successor_apply_all(last.schema));
    const struct field *price = last.schema->root->children[1];
    assert_true(price->id == 108 && price->type == TYPE_DOUBLE);
    assert_string_equal(price->name, "price");
    assert_string_equal(price->stored_name, "price__108");
    assert_rescues(fractions, "{\"kept\":1.5}");
}

static void hinted_values_that_would_change_are_rescued(void **state)
{
    static const struct {
        const char *hint;
        const char *fitting;
        const char *rescued;
    } cases[] = {
        {"v list<timestamptz>", "\"2024-02-29T00:00:00.123456000Z\"",
         "\"2024-02-29T00:00:00.1234567Z\""},
        {"v list<timestamptz>", "\"2000-02-29 23:59:59+0530\"", "\"1900-02-29 23:59:59+0530\""},
        {"v list<timestamp>", "\"2016-12-31t23:59:59z\"", "\"2016-12-31T23:59:60Z\""},
        {"v list<timestamp>", "253402300799999", "253402300800000"},
        {"v list<date>", "\"0000-01-01\"", "\"2024-00-01\""},
        {"v list<time>", "\"23:59:59.5\"", "\"24:00:00\""},
        {"v list<decimal(4,2)>", "-99.9900", "100"},
        {"v list<decimal(4,2)>", "\"1234e-2\"", "0.001"},
        {"v list<int>", "-2147483648", "2147483648"},
        {"v list<long>", "1", "\"1\""},
        {"v list<float>", "0.123456789012", "16777217"},
        {"v list<uuid>", "\"123E4567-e89b-12d3-a456-426614174000\"",
         "\"123e4567-e89b-12d3-a456+426614174000\""},
    };
    struct buf text = {0};
    struct buf rescued = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        start(cases[i].hint, "{}");
        text.size = rescued.size = 0;
        buf_printf(&text, "{\"v\":[%s,%s,null]}", cases[i].fitting, cases[i].rescued);
        buf_printf(&rescued, "{\"v[1]\":%s}", cases[i].rescued);
        assert_rescues(buf_text(&text), buf_text(&rescued));
    }
    buf_free(&text);
    buf_free(&rescued);
}

static void records_of_one_producer_share_a_layout(void **state)
{
    static const char *const pairs[][2] = {
        {"{\"x\":2,\"s\":\"a\",\"l\":[]}",
         "{\"x\":1.6,\"s\":\"é\\n\\\"\",\"l\":[{\"a\":1,\"b\":1e-7}]}"},
        {"{\"x\": 2.0, \"s\": \"a\", \"l\": []}",
         "{\"x\": 1.6, \"s\": \"\\u00e9\", \"l\": [{\"a\": 1, \"b\": 1e-07}, null]}"},
        {"{\"x\":null,\"s\":null,\"l\":null}",
         "{\"x\":0.30000000000000004,\"s\":\"</>\",\"l\":[]}"},
        {"{\"x\":1}", "{\"s\":\"a\",\"l\":[{\"b\":1},{\"a\":1},{}]}"},
        {"{\"l\":[{\"b\":1.50,\"a\":1}]}",
         "{\"l\":[{\"b\":2.00,\"a\":1},{\"b\":1.25,\"a\":2},{\"b\":0.10,\"a\":3}]}"},
        {"{\"l\":[1]}", "{\"l\":[1,2,3]}"},
        {"{\"x\":1,\"one key\":[]}", "{\"x\":1,\"another\":{}}"},
        {"{\n  \"l\": []\n}\n", "{\n  \"l\": [\n    {\n      \"a\": 1\n    },\n    {}\n  ]\n}\n"},
    };
    start("", "{\"x\":0.5,\"s\":\"\",\"l\":[{\"a\":1,\"b\":0.5}]}");
    struct buf layout = {0};
    for (size_t i = 0; i < ARRAY_COUNT(pairs); i++) {
        assert_true(decode(pairs[i][0])->exact);
        layout.size = 0;
        buf_put_slice(&layout, last.row.layout);
        assert_slice_equal(decode(pairs[i][1])->layout, buf_slice(&layout));
    }
    buf_free(&layout);
}

/* Files hold these bytes, so a change to any of them needs a new JSON_ENCODER_VERSION. */
static void stored_layouts_keep_their_meaning(void **state)
{
    const struct {
        const char *text;
        struct slice layout;
    } cases[] = {
        {"{\"at\":0,\"x\":2,\"s\":\"/\"}", SLICE_LITERAL("\x04\x00\x00\x04\x00\x80\x80\x80\x08")},
        {"{\"x\": 2.0, \"s\": \"\\u00e9\"}", SLICE_LITERAL("\x04\x79\x02\x10 ")},
        {"{\"x\":1.0E7,\"s\":\"\\/\\u003C\"}", SLICE_LITERAL("\x04\x8a\x07\x00")},
        {"{\n\t\"x\":1.50\n}", SLICE_LITERAL("\x04\x08\x05\x11\n\x0c\t\x01\x08\x00\x08")},
        {"{\"s\":1,\"z\":null,\"x\":1e0}",
         SLICE_LITERAL("\x04\x00\x00\x0f\x00\x0a\x00\x03"
                       "1e0\x01\x00\x09\x04\x01\x01\x03\"z\"\x02\x01")},
        {"{\"at\":\"2024-01-01 00:00:00.000-01:00\"}",
         SLICE_LITERAL("\x04\x08\x00\x04\x00\xd3\xe6\x03")},
    };
    assert_int_equal(JSON_ENCODER_VERSION, 1);
    start("at timestamptz, x double, s string", "{}");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_slice_equal(decode(cases[i].text)->layout, cases[i].layout);
}

static void layouts_outlast_added_fields(void **state)
{
    const char *text = "{\"o\":{\"a\":null},\"x\":1.50}";
    start("", "{\"o\":{\"a\":1},\"x\":0.5}");
    struct buf layout = {0};
    buf_put_slice(&layout, decode(text)->layout);
    assert_true(infer("{\"o\":{\"b\":1},\"c\":1}"));
    decode(text);
    assert_encodes_to(last.schema, &last.rows, buf_slice(&layout), SLICE_NULL, text);
    buf_free(&layout);
}

static void irregular_records_are_decoded_but_not_exact(void **state)
{
    static const char *const texts[] = {
        "{\"a\":1,\"a\":2}",          "{\"a\":1, \"s\":\"\",\"z\":null}",
        "{\"a\":1 ,\"s\":\"\"}",      "{\"s\":\"\\u0041\"}",
        "{\"s\":\"/\\/\"}",           "{\"s\":\"é\\u00e9\"}",
        "{\"s\":\"\\u00e9\\u00E9\"}", "{\"\\ud800\":null}",
    };
    start("a long, s string", "{}");
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        assert_true(decode(texts[i])->decoded && !last.row.exact && last.row.layout.data == NULL);
}

static void fields_past_the_column_limit_are_rescued(void **state)
{
    struct buf text = {0};
    for (size_t i = 0; i <= JSON_COLUMNS_MAX; i++)
        buf_printf(&text, "%s\"k%zu\":1", i == 0 ? "{\"l\":[{" : ",", i);
    buf_put_text(&text, "}]}");
    start("", buf_text(&text));
    assert_int_equal(field_leaf_count(last.schema->root), JSON_COLUMNS_MAX);
    assert_rescues(buf_text(&text), "{\"l[0].k1000\":1}");
    assert_true(infer("{\"l\":[{\"k0\":0.5}]}"));

    size_t most = JSON_CELLS_MAX / (JSON_COLUMNS_MAX + 1);
    assert_true(decode(repeat(&text, "{\"l\":[", most - 1, "{},", "{}]", ""))->exact);
    assert_in_range(last.row.bytes, column_bytes(&last.rows) * 9 / 10,
                    column_bytes(&last.rows) * 11 / 10);
    assert_false(decode(repeat(&text, "{\"l\":[", most, "{},", "{}]", ""))->decoded);
    assert_true(column_bytes(&last.rows) < 100);
    buf_free(&text);
}

static void depth_and_sizes_are_limited(void **state)
{
    struct buf text = {0};
    for (size_t past = 0; past <= 1; past++) {
        start("", repeat(&text, "{\"a\":", JSON_COLUMN_DEPTH_MAX - 1 + past, "[", "1", "]"));
        assert_int_equal(last.schema->root->child_count, !past);
        assert_true(decode(buf_text(&text))->exact && !last.row.outgrown);
        assert_int_equal(
            decode(repeat(&text, "{\"a\":", JSON_NESTING_MAX - 1 + past, "[", "1", "]"))->decoded,
            !past);
        start("", repeat(&text, "{\"", JSON_KEY_BYTES_MAX + past, "k", "\":1", ""));
        assert_int_equal(last.schema->root->child_count, !past);
        assert_true(decode(buf_text(&text))->exact && !last.row.outgrown);
    }
    start("x list<double>, m map<string,list<long>>", "{}");
    assert_true(
        decode(repeat(&text, "{\"x\":[", JSON_LAYOUT_BYTES_MAX / 4, "1e0,", "1]", ""))->decoded);
    assert_false(last.row.exact);
    /* Each rescued element repeats the long key in its path. */
    repeat(&text, "{\"m\":{\"", 9000, "k", "\":[0", ",{}");
    text.size--;
    buf_put_text(&text, "]}}");
    assert_null(json_scan_value(buf_slice(&text)).problem);
    assert_false(decode(buf_text(&text))->decoded);
    buf_free(&text);
}

static void the_scanner_names_the_place_and_the_cause(void **state)
{
    static const struct {
        const char *text;
        size_t end;
        const char *problem;
    } cases[] = {
        {" {\"a\":[1,\"]\"]} ,2", 14, NULL},
        {"12,", 2, NULL},
        {"{\"a\" 1}", 5, "colon"},
        {"[1,]", 3, "expected a value"},
        {"[1 2]", 3, "comma or ]"},
        {"{a:1}", 1, "double quotes"},
        {"[01]", 2, "leading zero"},
        {"\"\\x\"", 2, "escape"},
        {"\"\n\"", 1, "control"},
        {"\"\xff\"", 1, "UTF-8"},
        {"nul!", 3, "null"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct json_scan scan = json_scan_value(slice_of_text(cases[i].text));
        assert_int_equal(scan.end, cases[i].end);
        assert_true(cases[i].problem ? scan.problem && strstr(scan.problem, cases[i].problem)
                                     : !scan.problem);
        assert_false(scan.incomplete);
    }
    struct slice whole = SLICE_LITERAL("{\"😀\\u00e9\" : [-1.5e+3, true, null, {}]}");
    for (size_t size = 0; size <= whole.size; size++)
        assert_int_equal(json_scan_value(slice_part(whole, 0, size)).incomplete, size < whole.size);

    struct buf out = {0};
    json_put_string(&out, SLICE_LITERAL("a\"\\\n\0é\xff/"));
    assert_string_equal(buf_text(&out), "\"a\\\"\\\\\\n\\u0000é\xef\xbf\xbd/\"");
    buf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_values_choose_the_types),
        cmocka_unit_test(a_committed_long_waits_for_its_successor),
        cmocka_unit_test(hinted_values_that_would_change_are_rescued),
        cmocka_unit_test(records_of_one_producer_share_a_layout),
        cmocka_unit_test(stored_layouts_keep_their_meaning),
        cmocka_unit_test(layouts_outlast_added_fields),
        cmocka_unit_test(irregular_records_are_decoded_but_not_exact),
        cmocka_unit_test(fields_past_the_column_limit_are_rescued),
        cmocka_unit_test(depth_and_sizes_are_limited),
        cmocka_unit_test(the_scanner_names_the_place_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, finish);
}
