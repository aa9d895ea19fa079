/* Schemas, payloads and layouts that are changed at random, and numbers against integers. */
#include "format/json_schema/json_schema.h"
#include "format/json_schema/numeral.h"
#include "format/json_schema/uri.h"
#include "support/test.h"

#include <stdio.h>

static const char SCHEMA[] =
    "{'$schema':'https://json-schema.org/draft/2020-12/schema','$id':'http://a.test/b/c',"
    "'type':'object','required':['n'],'dependentRequired':{'s':['n']},'$dynamicAnchor':'top',"
    "'properties':{'n':{'type':'integer','minimum':-5,'multipleOf':0.5,'default':3},"
    "'s':{'$ref':'#/$defs/text','maxLength':9},'t':{'type':'string','format':'time'},"
    "'o':{'oneOf':[{'type':'null'},{'$ref':'../other#/$defs/o'}]},'next':{'$dynamicRef':'#top'},"
    "'l':{'type':'array','items':{'enum':[1,2.5,null]},'uniqueItems':true,'contains':{}},"
    "'p':{'prefixItems':[{'const':{'a':[1]}}],'unevaluatedItems':{'not':{'type':'string'}}},"
    "'m':{'type':'object','patternProperties':{'^[a-z]+$':{'type':'boolean'}}}},"
    "'if':{'required':['s']},'then':{'minProperties':2},'unevaluatedProperties':{'type':'number'},"
    "'$defs':{'text':{'$anchor':'x','type':['string','null'],'pattern':'^(h|\\\\w-)+.{0,5}$'}}}";

static const char OTHER[] = "{'$defs':{'o':{'properties':{'d':{'type':'string','format':'date',"
                            "'default':'2020-01-01'}},'additionalProperties':false}}}";

static const char PAYLOAD[] =
    "{'n': 4.0, 's': 'h\\u00e9', 't': '10:00:00Z', 'o': {'d': '2024-02-29'}, 'l': [1, 2.50, null], "
    "'next': {'n': 1}, 'p': [{'a': [1e0]}, 2], 'm': {'k': true, 'K': 1}, 'more': 1e400}";

static const struct language *const JSON = &JSON_SCHEMA_LANGUAGE;
static const struct message_path NO_PATH = {0};

struct rig {
    struct arena arena;
    struct writer_schema *schema;
    struct field *table;
    struct column rows;
    struct codec *codec;
};

/* Sized exactly, so that the sanitizer sees a read past the padding. */
static struct buf with_quotes(const char *text)
{
    size_t size = strlen(text);
    struct buf out = {mem_alloc(size + BUF_PADDING), size, size};
    memset(out.data, '1', size + BUF_PADDING);
    for (size_t i = 0; i < size; i++)
        out.data[i] = text[i] == '\'' ? '"' : (uint8_t)text[i];
    return out;
}

/* A piece of the text itself often leaves it JSON. */
static void mutate(struct buf *text, struct random *random)
{
    static const char BYTES[] = "0123456789.e-#/~$ansl{}[]\",:\\\xff";
    for (uint64_t count = 1 + random_below(random, 2); count > 0; count--) {
        size_t size = 1 + random_below(random, MIN(text->size, 8));
        uint8_t *at = text->data + random_below(random, text->size - size + 1);
        if (random_below(random, 3) == 0)
            memmove(at, text->data + random_below(random, text->size - size + 1), size);
        else
            *at = (uint8_t)BYTES[random_below(random, sizeof BYTES)];
    }
}

/* The table has each struct's fields backwards. */
static struct field *table_of(const struct outline *node)
{
    struct field *field = field_new((int32_t)node->number, "", node->type);
    for (const struct outline *child = node->first_child; child; child = child->next)
        field_add_child(field, table_of(child));
    for (size_t i = 0; node->type == TYPE_STRUCT && i < field->child_count / 2; i++) {
        struct field *first = field->children[i];
        field->children[i] = field->children[field->child_count - 1 - i];
        field->children[field->child_count - 1 - i] = first;
    }
    return field;
}

static void open_codec(struct rig *rig)
{
    struct error err;
    struct outline *outline;
    assert_ok(JSON->outline(rig->schema, &NO_PATH, &rig->arena, &outline, &err), &err);
    rig->table = table_of(outline);
    column_init(&rig->rows, rig->table);
    struct column **targets = arena_alloc(&rig->arena, outline->node_count, sizeof *targets);
    targets[0] = &rig->rows;
    for (size_t number = 0; number < outline->node_count; number++) {
        struct column *parent = targets[number];
        for (size_t i = 0; i < parent->field->child_count; i++)
            targets[parent->children[i].field->id] = &parent->children[i];
    }
    rig->codec = JSON->codec_open(rig->schema, &NO_PATH, targets);
}

/* Mutates the schema unless `random` is NULL. */
static bool rig_open(struct rig *rig, struct random *random)
{
    struct buf text = with_quotes(SCHEMA);
    struct buf other = with_quotes(OTHER);
    if (random)
        mutate(random_below(random, 8) ? &text : &other, random);
    struct schema_reference reference = {"http://a.test/other", buf_slice(&other)};
    struct schema_source source = {
        .text = buf_slice(&text), .references = &reference, .reference_count = 1};
    struct error err;
    *rig = (struct rig){0};
    bool ok = JSON->parse(&source, &rig->schema, &err);
    buf_free(&text);
    buf_free(&other);
    if (ok)
        open_codec(rig);
    else
        assert_int_equal(err.code, ERROR_INVALID);
    return ok;
}

static void rig_close(struct rig *rig)
{
    JSON->codec_close(rig->codec);
    column_free(&rig->rows);
    field_free(rig->table);
    JSON->free(rig->schema);
    arena_free(&rig->arena);
}

/* Returns whether it is valid, on which all ways in must agree. Leaves its row in the columns. */
static bool check_payload(struct rig *rig, struct slice payload, struct codec_row *row)
{
    struct error err;
    struct buf out = {0};
    column_truncate(&rig->rows, 0);
    bool valid = JSON->decode(rig->codec, payload, row, &err);
    if (valid && row->exact) {
        column_finish(&rig->rows);
        assert_ok(JSON->encode(rig->codec, 0, row->layout, row->rescued, &out, &err), &err);
        assert_slice_equal(buf_slice(&out), payload);
    }
    assert_int_equal(JSON->to_json(rig->schema, &NO_PATH, payload, &out, &err), valid);
    struct buf adapted = {0};
    if (JSON->from_json(rig->schema, &NO_PATH, payload, &adapted, &err))
        assert_ok(JSON->to_json(rig->schema, &NO_PATH, buf_slice(&adapted), &out, &err), &err);
    else
        assert_int_equal(adapted.size, 0);
    buf_free(&adapted);
    buf_free(&out);
    return valid;
}

static size_t count_incompatibilities(const struct rig *reader, const struct rig *writer)
{
    incompatibilities found = {0};
    JSON->compare(reader->schema, writer->schema, &found);
    size_t count = found.count;
    for (size_t i = 0; i < count; i++)
        free(found.items[i]);
    VEC_FREE(&found);
    return count;
}

static void a_damaged_schema_is_refused_or_works(void **state)
{
    struct random random = test_random();
    struct buf payload = with_quotes(PAYLOAD);
    struct rig original;
    assert_true(rig_open(&original, NULL));
    size_t parsed = 0;
    size_t incompatible = 0;
    for (int round = 0; round < 4000; round++) {
        struct rig rig;
        struct codec_row row;
        if (!rig_open(&rig, &random))
            continue;
        parsed++;
        check_payload(&rig, buf_slice(&payload), &row);
        assert_int_equal(count_incompatibilities(&rig, &rig), 0);
        incompatible += count_incompatibilities(&rig, &original) > 0;
        incompatible += count_incompatibilities(&original, &rig) > 0;
        rig_close(&rig);
    }
    assert_in_range(parsed, 400, 3600);
    assert_true(incompatible > 100);
    rig_close(&original);
    buf_free(&payload);
}

static void a_damaged_payload_is_refused_or_replays(void **state)
{
    struct random random = test_random();
    struct rig rig;
    assert_true(rig_open(&rig, NULL));
    size_t valid = 0;
    for (int round = 0; round < 20000; round++) {
        struct buf payload = with_quotes(PAYLOAD);
        struct codec_row row;
        mutate(&payload, &random);
        payload.size = round % 16 ? payload.size : random_below(&random, payload.size);
        valid += check_payload(&rig, buf_slice(&payload), &row);
        buf_free(&payload);
    }
    assert_in_range(valid, 200, 10000);
    rig_close(&rig);
}

static void a_damaged_layout_is_corrupt_or_gives_some_text(void **state)
{
    struct random random = test_random();
    struct buf payload = with_quotes(PAYLOAD);
    struct rig rig;
    struct codec_row row = {0};
    assert_true(rig_open(&rig, NULL) && check_payload(&rig, buf_slice(&payload), &row));
    assert_true(row.exact);
    size_t refused = 0;
    for (int round = 0; round < 10000; round++) {
        struct buf layout = {0};
        struct buf out = {0};
        struct error err;
        buf_put_slice(&layout, row.layout);
        layout.data[random_below(&random, layout.size)] = (uint8_t)random_below(&random, 130);
        bool ok = JSON->encode(rig.codec, 0, buf_slice(&layout), row.rescued, &out, &err);
        assert_true(ok ? out.size > 0 : out.size == 0 && err.code == ERROR_CORRUPT);
        refused += !ok;
        buf_free(&layout);
        buf_free(&out);
    }
    assert_in_range(refused, 1000, 9900);
    rig_close(&rig);
    buf_free(&payload);
}

static void an_accepted_schema_goes_without_checks_that_cannot_be_read(void **state)
{
    struct buf text = with_quotes("{'pattern':'(','required':true,'maxLength':1}");
    struct schema_source source = {.text = buf_slice(&text)};
    struct writer_schema *schema;
    struct buf out = {0};
    struct error err;
    assert_refused(JSON->parse(&source, &schema, &err), &err, ERROR_INVALID, "#/pattern");
    source.accepted = true;
    assert_ok(JSON->parse(&source, &schema, &err), &err);
    assert_ok(JSON->to_json(schema, &NO_PATH, SLICE_LITERAL("\"a\""), &out, &err), &err);
    assert_refused(JSON->to_json(schema, &NO_PATH, SLICE_LITERAL("\"ab\""), &out, &err), &err,
                   ERROR_INVALID, "the length 2");
    JSON->free(schema);
    buf_free(&out);
    buf_free(&text);
}

/* Spells `thousandths / 1000` with the point anywhere, and an exponent to make up for that. */
static struct numeral spell(char text[32], int thousandths, struct random *random)
{
    static const int TENS[] = {1, 10, 100, 1000, 10000};
    int decimals = 1 + (int)random_below(random, 4);
    snprintf(text, 32, "%s%d.%0*d%sE%d", thousandths < 0 ? "-" : "",
             abs(thousandths) / TENS[decimals], decimals, abs(thousandths) % TENS[decimals],
             random_below(random, 2) ? "00" : "", decimals - 3);
    return numeral_of(slice_of_text(text));
}

static void numerals_agree_with_integers(void **state)
{
    struct random random = test_random();
    for (int round = 0; round < 50000; round++) {
        int a = ((int)random_below(&random, 400) - 200) * (round % 2 ? 1 : 250);
        int b = ((int)random_below(&random, 60) - 20) * (round % 3 ? 1 : 100);
        char texts[2][32];
        struct numeral left = spell(texts[0], a, &random);
        struct numeral right = spell(texts[1], b, &random);
        assert_int_equal(numeral_compare(&left, &right), COMPARE(a, b));
        assert_int_equal(numeral_is_whole(&left), a % 1000 == 0);
        if (b > 0)
            assert_int_equal(numeral_is_multiple(&left, &right), a % b == 0);
        if (a >= 0 && a % 1000 == 0)
            assert_int_equal(numeral_to_count(&left), a / 1000);
    }
}

static void uris_resolve_against_their_base(void **state)
{
    static const char *const CASES[][3] = {
        {"http://h/a/b?q", "c", "http://h/a/c"},
        {"http://h/a/b?q", "", "http://h/a/b?q"},
        {"http://h/a/b?q", "?r", "http://h/a/b?r"},
        {"http://h/a/b", "../../../c", "http://h/c"},
        {"http://h/a/b", "/c/./d/..", "http://h/c/"},
        {"http://h/a", "//g/c", "http://g/c"},
        {"http://h", "c", "http://h/c"},
        {"http://h/a", "urn:x:y", "urn:x:y"},
        {"", "./a/../b.json", "b.json"},
        {"a/b.json", "c.json", "a/c.json"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(CASES); i++) {
        struct buf out = {0};
        uri_resolve(slice_of_text(CASES[i][0]), slice_of_text(CASES[i][1]), &out);
        assert_string_equal(buf_text(&out), CASES[i][2]);
        buf_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_damaged_schema_is_refused_or_works),
        cmocka_unit_test(a_damaged_payload_is_refused_or_replays),
        cmocka_unit_test(a_damaged_layout_is_corrupt_or_gives_some_text),
        cmocka_unit_test(an_accepted_schema_goes_without_checks_that_cannot_be_read),
        cmocka_unit_test(numerals_agree_with_integers),
        cmocka_unit_test(uris_resolve_against_their_base),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
