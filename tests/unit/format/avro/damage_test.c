/* Schemas, payloads, JSON, layouts and container files that are cut short or changed at random. */
#include "format/avro/container.h"
#include "format/avro/container_reader.h"
#include "format/avro/language.h"
#include "support/columns.h"

#define ROUNDS 10000

static const char SCHEMA[] =
    "{'type':'record','name':'all','namespace':'n','aliases':['old'],'fields':["
    "{'name':'b','type':'boolean','default':true},{'name':'i','type':'int','aliases':['j']},"
    "{'name':'f','type':['float','null'],'default':1.5},{'name':'s','type':'string'},"
    "{'name':'e','type':{'type':'enum','name':'e','symbols':['A','B'],'default':'A'}},"
    "{'name':'x','type':{'type':'fixed','name':'x','size':2},'default':'ab'},"
    "{'name':'d','type':{'type':'bytes','logicalType':'decimal','precision':9,'scale':2}},"
    "{'name':'w','type':{'type':'bytes','logicalType':'decimal','precision':50,'scale':2}},"
    "{'name':'g','type':{'type':'bytes','logicalType':'big-decimal'}},"
    "{'name':'u','type':{'type':'string','logicalType':'uuid'}},"
    "{'name':'t','type':{'type':'long','logicalType':'timestamp-millis'}},"
    "{'name':'n','type':{'type':'long','logicalType':'timestamp-nanos'}},"
    "{'name':'p','type':{'type':'fixed','name':'p','size':12,'logicalType':'duration'}},"
    "{'name':'m','type':{'type':'map','values':['null','double','bytes','e']},'default':{'k':1}},"
    "{'name':'more','type':{'type':'array','items':['null','all']},'default':[]}]}";

#define FIELDS \
    "'i':-70000,'s':'h\\u00e9','e':'B','d':-1.25,'w':'1e40','g':'1.50'," \
    "'u':'F81D4FAE-7DEC-11D0-A765-00A0C91E6BF6','t':'2020-02-29T10:00:00.123Z'," \
    "'n':'1960-01-01T00:00:00.123456789Z','p':{'days':3},'m':{'a':0.5,'b':'AAE=','c':null}"

static const char VALUE[] = "{" FIELDS ",'more':[null,{" FIELDS "}]}";

struct rig {
    struct buf text;
    struct buf json;
    struct writer_schema *schema;
    struct field *field;
    struct column root;
    struct codec *codec;
    struct buf payload;
    struct buf damaged;
    struct buf out;
};

static const struct message_path FIRST = {0};

static void put_quoted(struct buf *out, const char *text)
{
    for (; *text; text++)
        buf_put_byte(out, *text == '\'' ? '"' : (uint8_t)*text);
}

static struct field *field_of(const struct outline *node)
{
    struct field *field = field_new((int32_t)node->number, "c", node->type);
    field->length = node->length;
    for (const struct outline *child = node->first_child; child; child = child->next)
        field_add_child(field, field_of(child));
    return field;
}

static void bind(struct column *column, struct column **targets)
{
    targets[column->field->id] = column;
    for (size_t i = 0; i < column->field->child_count; i++)
        bind(&column->children[i], targets);
}

static int set_up(void **state)
{
    struct rig *rig = *state = mem_zeroed(1, sizeof *rig);
    struct error err;
    put_quoted(&rig->text, SCHEMA);
    put_quoted(&rig->json, VALUE);
    struct schema_source source = {.text = buf_slice(&rig->text)};
    assert_ok(AVRO_LANGUAGE.parse(&source, &rig->schema, &err), &err);
    struct arena arena = {0};
    struct outline *outline;
    assert_ok(AVRO_LANGUAGE.outline(rig->schema, &FIRST, &arena, &outline, &err), &err);
    rig->field = field_of(outline);
    column_init(&rig->root, rig->field);
    struct column **targets = arena_alloc(&arena, outline->node_count, sizeof *targets);
    bind(&rig->root, targets);
    rig->codec = AVRO_LANGUAGE.codec_open(rig->schema, &FIRST, targets);
    arena_free(&arena);
    assert_ok(
        AVRO_LANGUAGE.from_json(rig->schema, &FIRST, buf_slice(&rig->json), &rig->payload, &err),
        &err);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    AVRO_LANGUAGE.codec_close(rig->codec);
    AVRO_LANGUAGE.free(rig->schema);
    column_free(&rig->root);
    field_free(rig->field);
    struct buf *bufs[] = {&rig->text, &rig->json, &rig->payload, &rig->damaged, &rig->out};
    for (size_t i = 0; i < ARRAY_COUNT(bufs); i++)
        buf_free(bufs[i]);
    free(rig);
    return 0;
}

/* The copy has no more padding than it must, so that the sanitizer sees a read past that. */
static struct slice copy_of(struct rig *rig, struct slice bytes)
{
    buf_free(&rig->damaged);
    rig->damaged = (struct buf){mem_alloc(bytes.size + BUF_PADDING), bytes.size, bytes.size};
    memcpy(rig->damaged.data, bytes.data, bytes.size);
    memset(rig->damaged.data + bytes.size, 0x80, BUF_PADDING);
    return buf_slice(&rig->damaged);
}

static struct slice damage(struct rig *rig, struct random *random, struct slice bytes)
{
    struct slice copy = copy_of(rig, bytes);
    for (uint64_t count = 1 + random_below(random, 3); count > 0; count--) {
        uint8_t *at = rig->damaged.data + random_below(random, bytes.size);
        uint8_t choices[] = {
            (uint8_t)random_next(random), bytes.data[random_below(random, bytes.size)],
            (uint8_t)(*at ^ 1U << random_below(random, 8)), (uint8_t)random_below(random, 5)};
        *at = choices[random_below(random, ARRAY_COUNT(choices))];
    }
    return copy;
}

static void every_cut_of_a_payload_is_refused(void **state)
{
    struct rig *rig = *state;
    struct codec_row row;
    struct error err;
    for (size_t size = 0; size < rig->payload.size; size++) {
        struct slice cut = copy_of(rig, slice_of(rig->payload.data, size));
        assert_refused(AVRO_LANGUAGE.decode(rig->codec, cut, &row, &err), &err, ERROR_INVALID,
                       "ends early");
        column_truncate(&rig->root, 0);
        assert_refused(AVRO_LANGUAGE.to_json(rig->schema, &FIRST, cut, &rig->out, &err), &err,
                       ERROR_INVALID, "ends early");
        assert_int_equal(rig->out.size, 0);
    }
}

static void a_changed_payload_is_refused_or_replays(void **state)
{
    struct rig *rig = *state;
    struct random random = test_random();
    size_t exact = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct slice payload = damage(rig, &random, buf_slice(&rig->payload));
        size_t slot = rig->root.length;
        struct codec_row row;
        struct error err;
        if (!AVRO_LANGUAGE.decode(rig->codec, payload, &row, &err)) {
            column_truncate(&rig->root, slot % 8);
            continue;
        }
        column_finish(&rig->root);
        test_check_column(&rig->root);
        assert_ok(AVRO_LANGUAGE.to_json(rig->schema, &FIRST, payload, &rig->out, &err), &err);
        rig->out.size = 0;
        if (row.exact) {
            assert_ok(
                AVRO_LANGUAGE.encode(rig->codec, slot, row.layout, SLICE_NULL, &rig->out, &err),
                &err);
            assert_slice_equal(buf_slice(&rig->out), payload);
            exact++;
        }
    }
    assert_in_range(exact, ROUNDS / 20, ROUNDS - ROUNDS / 20);
}

static void a_changed_layout_or_column_is_refused_or_encodes(void **state)
{
    struct rig *rig = *state;
    struct random random = test_random();
    struct codec_row row;
    struct error err;
    assert_ok(AVRO_LANGUAGE.decode(rig->codec, buf_slice(&rig->payload), &row, &err), &err);
    column_finish(&rig->root);
    size_t refused = 0;
    for (size_t round = 0; round < ROUNDS / 5; round++) {
        struct slice layout = damage(rig, &random, row.layout);
        if (round >= ROUNDS / 10) {
            column_truncate(&rig->root, 0);
            test_random_slots(&random, random_next(&random), &rig->root, 1);
        }
        rig->out.size = 0;
        if (!AVRO_LANGUAGE.encode(rig->codec, 0, layout, SLICE_NULL, &rig->out, &err)) {
            assert_int_equal(err.code, ERROR_CORRUPT);
            assert_int_equal(rig->out.size, 0);
            refused++;
        }
    }
    assert_true(refused > ROUNDS / 10);
}

static void changed_json_is_refused_or_gives_a_payload(void **state)
{
    struct rig *rig = *state;
    struct random random = test_random();
    size_t taken = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        struct error err;
        struct codec_row row;
        rig->out.size = 0;
        struct slice json = damage(rig, &random, buf_slice(&rig->json));
        if (AVRO_LANGUAGE.from_json(rig->schema, &FIRST, json, &rig->out, &err)) {
            assert_ok(AVRO_LANGUAGE.decode(rig->codec, buf_slice(&rig->out), &row, &err), &err);
            taken++;
        }
    }
    assert_true(taken > ROUNDS / 200);
}

static void a_changed_schema_is_refused_or_prints_as_itself(void **state)
{
    struct rig *rig = *state;
    struct random random = test_random();
    size_t taken = 0;
    for (size_t round = 0; round < ROUNDS / 2; round++) {
        struct schema_source source = {.text = damage(rig, &random, buf_slice(&rig->text)),
                                       .accepted = round % 2};
        struct writer_schema *schema;
        struct writer_schema *again;
        struct error err;
        if (!AVRO_LANGUAGE.parse(&source, &schema, &err))
            continue;
        taken++;
        rig->out.size = 0;
        AVRO_LANGUAGE.print(schema, SCHEMA_NORMALIZED, &rig->out);
        source.text = buf_slice(&rig->out);
        assert_ok(AVRO_LANGUAGE.parse(&source, &again, &err), &err);
        incompatibilities found = {0};
        AVRO_LANGUAGE.compare(again, schema, &found);
        for (size_t i = 0; i < found.count; i++) {
            assert_true(strstr(found.items[0], "matches both")); /* an alias is another's name */
            if (i > 0)
                free(found.items[i]);
        }
        free(found.count > 0 ? found.items[0] : NULL);
        VEC_FREE(&found);
        struct arena arena = {0};
        struct outline *outline;
        assert_ok(AVRO_LANGUAGE.outline(schema, &FIRST, &arena, &outline, &err), &err);
        arena_free(&arena);
        AVRO_LANGUAGE.free(again);
        AVRO_LANGUAGE.free(schema);
    }
    assert_true(taken > ROUNDS / 200);
}

static bool read_a_little(void *context, uint8_t *to, size_t size, size_t *got, struct error *err)
{
    struct slice *rest = context;
    *got = MIN(rest->size, 1 + rest->size % 97);
    memcpy(to, rest->data, *got);
    *rest = slice_from(*rest, *got);
    return true;
}

/* The number of records that are `payload`, or -1 for a failure. */
static int count_records(struct slice file, struct slice payload)
{
    struct avro_reader *reader;
    struct error err;
    if (!avro_reader_open(read_a_little, &file, &reader, &err))
        return -1;
    int count = 0;
    struct slice next;
    bool ok;
    while ((ok = avro_reader_next(reader, &next, &err)) && next.data)
        count += slice_equal(next, payload);
    avro_reader_close(reader);
    return ok ? count : -1;
}

static void a_container_is_whole_or_refused(void **state)
{
    struct rig *rig = *state;
    struct random random = test_random();
    struct slice payload = buf_slice(&rig->payload);
    struct avro_container container;
    avro_container_start(&container, buf_text(&rig->text), NULL, 0, &rig->out);
    size_t header_size = rig->out.size;
    for (size_t i = 0; i < 2; i++)
        buf_put_slice(avro_container_record(&container), payload);
    avro_container_finish(&container);
    struct slice file = buf_slice(&rig->out);
    assert_int_equal(count_records(file, payload), 2);
    for (size_t size = 0; size < file.size; size++)
        assert_int_equal(count_records(slice_part(file, 0, size), payload),
                         size == header_size ? 0 : -1);
    size_t noticed = 0;
    for (size_t round = 0; round < ROUNDS / 5; round++)
        noticed += count_records(damage(rig, &random, file), payload) != 2;
    assert_true(noticed > ROUNDS / 10);
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(every_cut_of_a_payload_is_refused),
        WITH_RIG(a_changed_payload_is_refused_or_replays),
        WITH_RIG(a_changed_layout_or_column_is_refused_or_encodes),
        WITH_RIG(changed_json_is_refused_or_gives_a_payload),
        WITH_RIG(a_changed_schema_is_refused_or_prints_as_itself),
        WITH_RIG(a_container_is_whole_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
