#include "format/protobuf/limits.h"
#include "format/protobuf/protobuf.h"
#include "format/protobuf/wire.h"
#include "support/columns.h"

static const char SCHEMA[] =
    "edition = '2023'; option features.field_presence = IMPLICIT;"
    "import 'google/protobuf/timestamp.proto'; import 'google/protobuf/duration.proto';"
    "import 'google/protobuf/struct.proto'; import 'google/protobuf/wrappers.proto';"
    "import 'confluent/meta.proto'; import 'confluent/type/decimal.proto';"
    "message M { string s = 1; M self = 2; repeated N list = 3; repeated sint32 packed = 4;"
    " map<string, N> named = 5; map<bool, google.protobuf.Timestamp> times = 6;"
    " oneof o { E e = 7; google.protobuf.FloatValue f = 8; } google.protobuf.Duration d = 9;"
    " google.protobuf.Struct free = 10; N group = 11 [features.message_encoding = DELIMITED];"
    " confluent.type.Decimal price = 12 [(confluent.field_meta) = {params:"
    " [{key: 'precision', value: '9'}, {key: 'scale', value: '2'}]}];"
    " repeated fixed64 loose = 300 [features.repeated_field_encoding = EXPANDED]; }"
    "message N { int32 a = 1; uint64 b = 2; double c = 3; bytes d = 4; bool e = 5; }"
    "enum E { A = 0; B = 1; }";

static const char SAMPLE[] =
    "{\"s\":\"é\",\"self\":{\"e\":\"B\",\"self\":{}},\"list\":[{\"a\":-1,\"e\":true},{\"c\":0.5}],"
    "\"packed\":[-1,300],\"named\":{\"a\":{\"b\":18446744073709551615},\"b\":{}},"
    "\"times\":{\"true\":\"1969-01-01T00:00:00.000000001Z\"},\"f\":1.5,\"d\":\"-1.5s\","
    "\"free\":{\"k\":[1,null]},\"group\":{\"d\":\"AAE=\"},"
    "\"price\":{\"value\":\"BNI=\",\"precision\":4,\"scale\":2},\"loose\":[1,2]}";

static const struct message_path FIRST = {0};

struct rig {
    struct writer_schema *schema;
    struct field *root;
    struct column batch;
    struct column *targets[100];
    struct codec *codec;
    struct buf sample;
    struct buf bytes;
    struct codec_row row;
    struct error err;
};

static struct field *field_of(const struct outline *node)
{
    struct field *field =
        field_new((int32_t)node->number, node->name ? node->name : "", node->type);
    field->precision = node->precision;
    field->scale = node->scale;
    for (const struct outline *child = node->first_child; child; child = child->next)
        field_add_child(field, field_of(child));
    return field;
}

static void list_targets(struct rig *rig, struct column *column)
{
    rig->targets[column->field->id] = column;
    for (size_t i = 0; i < column->field->child_count; i++)
        list_targets(rig, &column->children[i]);
}

static int set_up(void **state)
{
    struct rig *rig = *state = mem_zeroed(1, sizeof *rig);
    struct schema_source source = {.language = LANGUAGE_PROTOBUF, .text = slice_of_text(SCHEMA)};
    struct arena arena = {0};
    struct outline *outline;
    assert_ok(PROTOBUF_LANGUAGE.parse(&source, &rig->schema, &rig->err), &rig->err);
    assert_true(PROTOBUF_LANGUAGE.outline(rig->schema, &FIRST, &arena, &outline, &rig->err));
    rig->root = field_of(outline);
    arena_free(&arena);
    column_init(&rig->batch, rig->root);
    list_targets(rig, &rig->batch);
    rig->codec = PROTOBUF_LANGUAGE.codec_open(rig->schema, &FIRST, rig->targets);
    assert_ok(PROTOBUF_LANGUAGE.from_json(rig->schema, &FIRST, slice_of_text(SAMPLE), &rig->sample,
                                          &rig->err),
              &rig->err);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    PROTOBUF_LANGUAGE.codec_close(rig->codec);
    PROTOBUF_LANGUAGE.free(rig->schema);
    column_free(&rig->batch);
    field_free(rig->root);
    buf_free(&rig->sample);
    buf_free(&rig->bytes);
    free(rig);
    return 0;
}

/* From memory that ends with the padding, which is all `filler`. */
static bool decode_padded(struct rig *rig, struct slice payload, uint8_t filler)
{
    uint8_t *copy = mem_alloc(payload.size + BUF_PADDING);
    memcpy(copy, payload.data, payload.size);
    memset(copy + payload.size, filler, BUF_PADDING);
    size_t length = rig->batch.length;
    bool ok =
        PROTOBUF_LANGUAGE.decode(rig->codec, slice_of(copy, payload.size), &rig->row, &rig->err);
    free(copy);
    if (!ok)
        column_truncate(&rig->batch, length);
    column_finish(&rig->batch);
    return ok;
}

/* Also checks that the padding does not matter, and that an exact row encodes to its payload. */
static bool decode(struct rig *rig, struct slice payload)
{
    column_truncate(&rig->batch, 0);
    bool ok = decode_padded(rig, payload, 0x01);
    bool exact = rig->row.exact;
    assert_int_equal(decode_padded(rig, payload, 0xff), ok);
    if (!ok)
        return false;
    test_check_column(&rig->batch);
    assert_true(test_same_slots(&rig->batch, 0, &rig->batch, 1, 1));
    assert_int_equal(rig->row.exact, exact);
    if (exact) {
        struct buf again = {0};
        assert_true(PROTOBUF_LANGUAGE.encode(rig->codec, 1, rig->row.layout, SLICE_NULL, &again,
                                             &rig->err));
        assert_slice_equal(buf_slice(&again), payload);
        buf_free(&again);
    }
    return true;
}

static void a_cut_record_is_refused_unless_it_ends_with_a_field(void **state)
{
    struct rig *rig = *state;
    struct slice whole = buf_slice(&rig->sample);
    struct slice rest = whole;
    for (size_t size = 0; size <= whole.size; size++) {
        struct wire_record record;
        bool at_field = size == whole.size - rest.size;
        assert_int_equal(decode(rig, slice_of(whole.data, size)), at_field);
        if (at_field) {
            assert_true(rig->row.exact && rig->row.layout.data == NULL);
            wire_next(&rest, &record);
        }
    }
}

static void faults_name_their_field(void **state)
{
    struct rig *rig = *state;
    const struct {
        struct slice payload;
        const char *message;
    } cases[] = {
        {SLICE_LITERAL("\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
         "field s: a length runs past the end of the data"},
        {SLICE_LITERAL("\x22\xff\xff\xff\xff\x07"),
         "field packed: a length runs past the end of the data"},
        {SLICE_LITERAL("\x22\x01\x80"), "field packed: the data ends inside a value"},
        {SLICE_LITERAL("\x12\x03\x0a\x01\xff"), "field self.s: the string is not UTF-8"},
        {SLICE_LITERAL("\x1a\x00\x1a\x0c\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00"),
         "field list[1].a: a varint is longer than 10 bytes"},
        {SLICE_LITERAL("\x5b\x64"), "field group: a group ends with another's number"},
        {SLICE_LITERAL("\x5c"), "a group ends that did not start"},
        {SLICE_LITERAL("\x00\x00"), "a field's number is out of range"},
        {SLICE_LITERAL("\x0f"), "a tag has an unknown wire type"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_false(decode(rig, cases[i].payload));
        assert_string_equal(rig->err.message, cases[i].message);
    }
}

static void a_byte_that_is_not_utf8_is_found_anywhere_in_a_string(void **state)
{
    struct rig *rig = *state;
    uint8_t payload[102] = {0x0a};
    for (uint8_t size = 1; size <= 100; size += 3) {
        payload[1] = size;
        for (size_t at = 0; at <= size && at < 100; at++) {
            memset(payload + 2, 'a', 100);
            payload[2 + at] = 0xff;
            assert_int_equal(decode(rig, slice_of(payload, size + 2U)), at == size);
        }
    }
}

static struct slice nest(struct rig *rig, size_t depth)
{
    VEC(struct wire_open) opened = {0};
    rig->bytes.size = 0;
    for (size_t i = 0; i < depth; i++)
        VEC_PUSH(&opened, wire_begin(&rig->bytes, 2, WIRE_BYTES));
    while (opened.count > 0)
        wire_end(&rig->bytes, opened.items[--opened.count]);
    VEC_FREE(&opened);
    return buf_slice(&rig->bytes);
}

static struct slice repeat(struct rig *rig, struct slice part, size_t count)
{
    rig->bytes.size = 0;
    for (size_t i = 0; i < count; i++)
        buf_put_slice(&rig->bytes, part);
    return buf_slice(&rig->bytes);
}

static void depth_cells_and_layouts_have_limits(void **state)
{
    struct rig *rig = *state;
    assert_true(decode(rig, nest(rig, PAYLOAD_DEPTH_MAX)) && rig->row.exact);
    assert_refused(decode(rig, nest(rig, PAYLOAD_DEPTH_MAX + 1)), &rig->err, ERROR_TOO_LARGE,
                   "self.self: messages may be nested 100 deep");
    assert_refused(decode(rig, nest(rig, 5000)), &rig->err, ERROR_TOO_LARGE, "nested 100 deep");
    assert_refused(decode(rig, repeat(rig, SLICE_LITERAL("\x7b"), 100000)), &rig->err,
                   ERROR_INVALID, "groups are nested too deeply");
    assert_true(decode(rig, repeat(rig, SLICE_LITERAL("\x78\x01"), 1000)) && rig->row.exact);
    assert_true(decode(rig, repeat(rig, SLICE_LITERAL("\x78\x01"), PROTO_LAYOUT_BYTES_MAX)));
    assert_false(rig->row.exact);
    struct slice empty_elements = repeat(rig, SLICE_LITERAL("\x1a\x00"), PAYLOAD_CELLS_MAX / 5 + 1);
    assert_refused(decode_padded(rig, empty_elements, 0), &rig->err, ERROR_TOO_LARGE,
                   "field list: a record may fill 4194304 cells");
}

static void damage(struct random *random, struct buf *bytes)
{
    size_t at = random_below(random, bytes->size);
    uint64_t kind = random_below(random, 4);
    if (kind == 0)
        bytes->data[at] = (uint8_t)random_below(random, 4);
    else if (kind == 1)
        bytes->data[at] = bytes->data[random_below(random, bytes->size)];
    else
        bytes->data[at] ^= (uint8_t)(1 << random_below(random, 8));
}

static void damaged_records_and_layouts_do_no_harm(void **state)
{
    struct rig *rig = *state;
    struct random random = test_random();
    struct buf layout = {0};
    struct buf out = {0};
    size_t outcomes[4] = {0}; /* refused, not exact, with a layout, plain */
    for (int turn = 0; turn < 6000; turn++) {
        struct slice payload = repeat(rig, buf_slice(&rig->sample), 1);
        for (uint64_t count = 1 + random_below(&random, 2); count > 0; count--)
            damage(&random, &rig->bytes);
        size_t outcome = !decode(rig, payload)  ? 0
                         : !rig->row.exact      ? 1
                         : rig->row.layout.data ? 2
                                                : 3;
        outcomes[outcome]++;
        out.size = layout.size = 0;
        if (!PROTOBUF_LANGUAGE.to_json(rig->schema, &FIRST, payload, &out, &rig->err))
            assert_true(outcome == 0 && out.size == 0);
        if (outcome != 2)
            continue;
        buf_put_slice(&layout, rig->row.layout);
        damage(&random, &layout);
        if (!PROTOBUF_LANGUAGE.encode(rig->codec, 0, buf_slice(&layout), SLICE_NULL, &out,
                                      &rig->err))
            assert_int_equal(rig->err.code, ERROR_CORRUPT);
    }
    for (size_t i = 0; i < ARRAY_COUNT(outcomes); i++)
        assert_true(outcomes[i] > 50);
    buf_free(&layout);
    buf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_record_is_refused_unless_it_ends_with_a_field),
        cmocka_unit_test(faults_name_their_field),
        cmocka_unit_test(a_byte_that_is_not_utf8_is_found_anywhere_in_a_string),
        cmocka_unit_test(depth_cells_and_layouts_have_limits),
        cmocka_unit_test(damaged_records_and_layouts_do_no_harm),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
