#include "support/json_sample.h"
#include "support/test.h"

#include "column/hints.h"
#include "column/successor.h"
#include "format/json/decoder.h"
#include "format/json/encoder.h"
#include "format/json/inference.h"
#include "format/json/scan.h"

#include <jansson.h>

/* A schema in use, with the rows decoded so far. */
struct table {
    struct schema *schema;
    struct json_decoder *decoder;
    struct json_encoder *encoder;
    struct column rows;
};

static struct table table_open(struct schema *schema, bool portable)
{
    struct table table = {schema, json_decoder_open(schema), json_encoder_open(schema), {0}};
    column_init(&table.rows, schema->root);
    if (portable) {
        json_decoder_use_portable(table.decoder);
        json_encoder_use_portable(table.encoder);
    }
    return table;
}

static void table_close(struct table *table)
{
    column_free(&table->rows);
    json_encoder_close(table->encoder);
    json_decoder_close(table->decoder);
    schema_free(table->schema);
}

static struct schema *sample_schema(struct random *random, size_t records)
{
    struct schema *schema = schema_new(0, 100);
    struct error err;
    bool changed;
    if (random_below(random, 2))
        assert_ok(hints_apply(JSON_SAMPLE_HINTS, schema, 0, &changed, &err), &err);
    struct json_inference *inference = json_inference_open(schema, 0);
    struct buf text = {0};
    for (size_t i = 0; i < records; i++) {
        json_sample(random, &text);
        json_infer(inference, buf_slice(&text));
    }
    buf_free(&text);
    json_inference_close(inference);
    return schema;
}

static void next_input(struct random *random, struct buf *text)
{
    json_sample(random, text);
    uint64_t kind = random_below(random, 20);
    if (kind < 6)
        json_sample_mutate(random, text);
    for (size_t i = 1; kind == 6 && i < text->size; i++)
        text->data[i] = (uint8_t)random_next(random);
}

static bool is_one_object(struct slice text)
{
    struct json_scan scan = json_scan_value(text);
    bool valid = scan.problem == NULL && text.data[scan.start] == '{';
    for (size_t i = scan.end; valid && i < text.size; i++)
        valid = text.data[i] != 0 && strchr(" \t\r\n", text.data[i]);
    return valid;
}

static void assert_replays(struct table *table, const struct json_row *row, struct slice text)
{
    struct buf out = {0};
    struct error err;
    buf_put_text(&out, "before");
    column_finish(&table->rows);
    bool ok = json_encode(table->encoder, &table->rows, table->rows.length - 1, row->layout,
                          row->rescued, &out, &err);
    if (!ok || !slice_equal(slice_from(buf_slice(&out), 6), text))
        fail_msg("%s\n%.*s\n%s", ok ? "differs" : err.message, SLICE_PRINT(text), buf_text(&out));
    buf_free(&out);
}

static void exact_rows_replay_byte_for_byte(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    size_t decoded = 0;
    size_t exact = 0;
    for (size_t round = 0; round < 60; round++) {
        struct table table = table_open(sample_schema(&random, round % 20), round % 3 == 0);
        for (size_t i = 0; i < 400; i++) {
            struct json_row row;
            next_input(&random, &text);
            json_decode(table.decoder, buf_slice(&text), &table.rows, &row);
            assert_int_equal(table.rows.length, i + 1);
            if (row.decoded != is_one_object(buf_slice(&text)))
                fail_msg("decoded is %d for %s", row.decoded, buf_text(&text));
            assert_true(row.rescued.data == NULL || is_one_object(row.rescued));
            if (row.exact)
                assert_replays(&table, &row, buf_slice(&text));
            for (size_t j = 0; !row.decoded && j < table.schema->root->child_count; j++)
                assert_true(table.rows.children[j].length <= i);
            decoded += row.decoded;
            exact += row.exact;
        }
        table_close(&table);
    }
    assert_true(decoded > 15000 && exact > decoded * 2 / 3);
    buf_free(&text);
}

static void assert_columns_equal(const struct column *a, const struct column *b)
{
    assert_int_equal(a->length, b->length);
    assert_int_equal(a->null_count, b->null_count);
    assert_slice_equal(buf_slice(&a->validity), buf_slice(&b->validity));
    assert_slice_equal(buf_slice(&a->offsets), buf_slice(&b->offsets));
    assert_slice_equal(buf_slice(&a->values), buf_slice(&b->values));
    for (size_t i = 0; i < a->field->child_count; i++)
        assert_columns_equal(&a->children[i], &b->children[i]);
}

static void output_depends_on_neither_history_nor_processor(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    for (size_t round = 0; round < 15; round++) {
        struct table plain = table_open(sample_schema(&random, round), true);
        struct table busy = table_open(schema_copy(plain.schema), false);
        struct column others;
        column_init(&others, busy.schema->root);
        for (size_t i = 0; i < 300; i++) {
            struct json_row a;
            struct json_row b;
            next_input(&random, &text);
            json_decode(busy.decoder, buf_slice(&text), &others, &b);
            next_input(&random, &text);
            json_decode(plain.decoder, buf_slice(&text), &plain.rows, &a);
            json_decode(busy.decoder, buf_slice(&text), &busy.rows, &b);
            assert_true(a.decoded == b.decoded && a.exact == b.exact && a.outgrown == b.outgrown);
            assert_int_equal(a.bytes, b.bytes);
            assert_slice_equal(a.layout, b.layout);
            assert_slice_equal(a.rescued, b.rescued);
        }
        column_finish(&plain.rows);
        column_finish(&busy.rows);
        assert_columns_equal(&plain.rows, &busy.rows);
        column_free(&others);
        table_close(&busy);
        table_close(&plain);
    }
    buf_free(&text);
}

static void inference_changes_the_schema_just_when_it_is_outgrown(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    size_t changes = 0;
    for (size_t round = 0; round < 25; round++) {
        struct table table = table_open(sample_schema(&random, 0), false);
        for (size_t i = 0; i < 30; i++) {
            struct json_row row;
            next_input(&random, &text);
            json_decode(table.decoder, buf_slice(&text), &table.rows, &row);
            struct schema *next = schema_copy(table.schema);
            struct json_inference *inference = json_inference_open(next, next->last_field_id + 1);
            assert_int_equal(json_infer(inference, buf_slice(&text)), row.outgrown);
            json_inference_close(inference);
            assert_int_equal(next->last_field_id > table.schema->last_field_id, row.outgrown);
            changes += row.outgrown;
            if (i % 8 == 0)
                successor_apply_all(next);
            table_close(&table);
            table = table_open(next, false);
            json_decode(table.decoder, buf_slice(&text), &table.rows, &row);
            assert_false(row.outgrown);
            if (row.exact)
                assert_replays(&table, &row, buf_slice(&text));
        }
        table_close(&table);
    }
    assert_in_range(changes, 200, 700);
    buf_free(&text);
}

static void damaged_layouts_give_an_error_or_other_text(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    struct buf layout = {0};
    struct buf rescued = {0};
    struct buf out = {0};
    size_t refused = 0;
    for (size_t round = 0; round < 10; round++) {
        struct table table = table_open(sample_schema(&random, 10), false);
        for (size_t i = 0; i < 300; i++) {
            struct json_row row;
            json_sample(&random, &text);
            json_decode(table.decoder, buf_slice(&text), &table.rows, &row);
            column_finish(&table.rows);
            for (size_t attempt = 0; attempt < 8; attempt++) {
                layout.size = rescued.size = out.size = 0;
                buf_put_slice(&layout, row.layout);
                buf_put_slice(&rescued, row.rescued);
                json_sample_mutate(&random, attempt == 0 ? &rescued : &layout);
                struct error err;
                size_t which = attempt == 1 ? random_below(&random, i + 1) : i;
                if (json_encode(table.encoder, &table.rows, which, buf_slice(&layout),
                                buf_slice(&rescued), &out, &err))
                    continue;
                assert_true(err.code == ERROR_CORRUPT && out.size == 0);
                refused++;
            }
            if (row.exact)
                assert_replays(&table, &row, buf_slice(&text));
        }
        table_close(&table);
    }
    assert_true(refused > 10000);
    buf_free(&text);
    buf_free(&layout);
    buf_free(&rescued);
    buf_free(&out);
}

static void the_scanner_agrees_with_jansson(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    size_t compared = 0;
    for (size_t i = 0; i < 10000; i++) {
        next_input(&random, &text);
        json_error_t error;
        json_t *value = json_loadb((const char *)text.data, text.size,
                                   JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
        /* It refuses some valid JSON, and overlooks a NUL byte after a number or a word. */
        bool its_limit = value ? memchr(text.data, 0, text.size) != NULL
                               : json_error_code(&error) == json_error_numeric_overflow ||
                                     json_error_code(&error) == json_error_null_byte_in_key ||
                                     strstr(error.text, "invalid Unicode");
        if (!its_limit && json_is_object(value) != is_one_object(buf_slice(&text)))
            fail_msg("jansson says \"%s\" of %s", value ? "valid" : error.text, buf_text(&text));
        compared += !its_limit;
        json_decref(value);
    }
    assert_true(compared > 8000);
    buf_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_rows_replay_byte_for_byte),
        cmocka_unit_test(output_depends_on_neither_history_nor_processor),
        cmocka_unit_test(inference_changes_the_schema_just_when_it_is_outgrown),
        cmocka_unit_test(damaged_layouts_give_an_error_or_other_text),
        cmocka_unit_test(the_scanner_agrees_with_jansson),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
