#include "base/text.h"
#include "format/protobuf/limits.h"
#include "format/protobuf/protobuf.h"
#include "format/protobuf/wire.h"
#include "support/json_sample.h"
#include "support/test.h"

#define P2 "syntax = \"proto2\";\n"
#define P3 "syntax = \"proto3\";\n"

static const struct schema_reference REFERENCES[] = {
    {"hidden.proto", {(const uint8_t *)"message Hidden {}", 17}},
    {"relay.proto", {(const uint8_t *)"import 'hidden.proto';", 22}},
    {"loop.proto", {(const uint8_t *)"import 'loop.proto';", 20}},
    {"broken.proto", {(const uint8_t *)"\nmessage {", 10}},
};

static bool parse(struct slice text, struct writer_schema **out, struct error *err)
{
    struct schema_source source = {.language = LANGUAGE_PROTOBUF,
                                   .text = text,
                                   .references = REFERENCES,
                                   .reference_count = ARRAY_COUNT(REFERENCES)};
    return PROTOBUF_LANGUAGE.parse(&source, out, err);
}

static void check_refused(struct slice text, const char *words)
{
    struct writer_schema *schema;
    struct error err;
    if (parse(text, &schema, &err))
        fail_msg("taken: %.*s", SLICE_PRINT(text));
    if (err.code != ERROR_INVALID || strstr(err.message, words) == NULL)
        fail_msg("expected %s\nbut got %s", words, err.message);
}

static void faults_have_a_place_and_a_cause(void **state)
{
    static const char *const CASES[][2] = {
        {P3 "message M { int32 a = 1 }", "line 2, column 25: expected \";\", but found \"}\""},
        {P3 "message M {", "line 2, column 12: expected \"}\", but found the end of the text"},
        {P3 "/* é */ /* a", "line 2, column 9: this comment never ends"},
        {P3 "import \"a\n\";", "line 2, column 8: this string does not end on its line"},
        {P3 "import \"\\q\";", "line 2, column 8: this string has an invalid escape"},
        {P3 "message Mé {}", "line 2, column 10: the byte 0xc3 belongs only in a string"},
        {"{\"type\": \"record\"}", "line 1, column 1: expected a message, enum"},
        {"edition = \"2024\";", "line 1, column 11: edition \"2024\" is not supported"},
        {P3 "package a; package b;", "line 2, column 20: a file has only one package"},
        {P3 "import 'x.proto';",
         "line 2, column 8: import \"x.proto\" is not among the references"},
        {P3 "import 'loop.proto';", "line 1, column 8: \"loop.proto\" imports itself"},
        {P3 "import 'broken.proto';", "import \"broken.proto\": line 2, column 9: expected a name"},
        {P3 "import 'relay.proto'; import 'relay.proto';",
         "column 30: \"relay.proto\" is imported"},
        {P3 "import 'relay.proto'; message M { Hidden a = 1; }",
         "column 42: \"Hidden\" is defined in hidden.proto, which is not imported"},
        {P3 "import 'hidden.proto'; message Hidden {}", "already defined in hidden.proto"},
        {P3 "message M { N a = 1; }", "line 2, column 15: type \"N\" is not defined"},
        {P3 "package a; message M { message a {} a.M m = 1; }", "type \"a.M\" is not defined"},
        {P3 "message M { bool a = 1; bool b = 1; }", "30: number 1 is already used by \"M.a\""},
        {P3 "message M { bool a = 1; bool a = 2; }", "column 30: \"M.a\" is already defined"},
        {P3 "message M { bool a = 0; }", "column 18: a field's number must be from 1"},
        {P3 "message M { bool a = 19000; }", "not from 19000 to 19999"},
        {P3 "message M { reserved 1 to 3; bool a = 2; }", "column 35: number 2 is reserved"},
        {P3 "message M { reserved 'a'; bool a = 2; }", "the name \"a\" is reserved"},
        {P3 "message M { reserved 1 to 3, 3; }", "column 30: number 3 is in two ranges"},
        {P3 "message M { bool a_b = 1; bool aB = 2; }", "has the JSON name \"aB\" too"},
        {P3 "message M { required bool a = 1; }", "only proto2 has required fields"},
        {P3 "message M { optional bool a = 1 [default = true]; }", "proto3 has no default values"},
        {P3 "message M { map<float, M> a = 1; }", "column 17: a map's key must be an integer"},
        {P3 "message M { repeated map<bool, M> a = 1; }", "a map takes no label"},
        {P3 "message M { oneof o { repeated M a = 1; } }", "a field of a oneof takes no label"},
        {P3 "message M { oneof o {} }", "column 19: a oneof needs a field"},
        {P3 "message M { repeated string a = 1 [packed = true]; }", "only repeated numbers"},
        {P3 "enum E { A = 1; }", "column 10: the first constant of an open enum must be 0"},
        {P3 "enum E { A = 0; B = 0; }", "column 17: \"A\" has this number too"},
        {P3 "enum E { A = 0; } enum F { A = 0; }", "constants share their enum's scope"},
        {P3 "enum E { A = 0; } service S { rpc R (E) returns (E); }", "\"E\" is not a message"},
        {P3 "option java_pakage = 'a';", "column 8: there is no option java_pakage here"},
        {P3 "option deprecated = 3;", "option deprecated: expected bool, but found 3"},
        {P3 "option go_package = 'a'; option go_package = 'b';", "column 33: option go_package is"},
        {P2 "message M { bool a = 1; }", "a proto2 field needs \"optional\""},
        {P2 "message M { optional uint32 a = 1 [default = -1]; }",
         "column 36: default: expected uint32, but found -1"},
        {P2 "message M {} extend M { optional bool a = 1; }", "no extension range with number 1"},
        {P2 "message M { optional group g = 1 {} }", "must start with a capital letter"},
        {"IgUKAU0S", "invalid descriptor: a length runs past the end"},
        {"IgQKAiBN", "invalid descriptor: a declaration's name is missing or is no identifier"},
        {"Ig0KAU0SCAoBYRgBMgFO", "M.a: type \"N\" is not defined"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(CASES); i++)
        check_refused(slice_of_text(CASES[i][0]), CASES[i][1]);
}

static void a_schema_that_a_registry_has_is_taken_if_it_can_be_decoded(void **state)
{
    static const char LAX[] =
        P3 "import 'gone.proto'; import 'relay.proto'; option java_pakage = 'a';"
           "option deprecated = 3; enum E { A = 1; B = 1; } message M { reserved 1; reserved 'aB';"
           " Hidden a_b = 1; E aB = 19000 [default = C]; string c = 3 [packed = true]; }";
    struct schema_source source = {.text = slice_of_text(LAX),
                                   .references = REFERENCES,
                                   .reference_count = ARRAY_COUNT(REFERENCES),
                                   .accepted = true};
    struct writer_schema *schema;
    struct error err;
    struct buf json = {0};
    assert_false(parse(source.text, &schema, &err));
    assert_ok(PROTOBUF_LANGUAGE.parse(&source, &schema, &err), &err);
    assert_true(PROTOBUF_LANGUAGE.to_json(schema, &(struct message_path){0},
                                          SLICE_LITERAL("\x0a\x00"), &json, &err));
    assert_string_equal(buf_text(&json), "{\"a_b\":{},\"c\":\"\",\"aB\":\"0\"}");
    PROTOBUF_LANGUAGE.free(schema);
    buf_free(&json);
    source.text = SLICE_LITERAL(P3 "message M { bool a = 1; bool b = 1; }");
    assert_refused(PROTOBUF_LANGUAGE.parse(&source, &schema, &err), &err, ERROR_INVALID,
                   "already used");
}

static void check_repeated(const char *start, const char *part, int count, const char *words)
{
    struct buf text = {0};
    buf_put_text(&text, start);
    for (int i = 0; i < count; i++)
        buf_put_text(&text, part);
    check_refused(buf_slice(&text), words);
    buf_free(&text);
}

static void schemas_past_a_limit_are_refused(void **state)
{
    check_repeated("", "message M {", 50000, "messages may be nested 32 deep");
    check_repeated("option (a) = ", "{a:", 50000, "nested too deeply");
    check_repeated("option (a) = ", "[", 50000, "nested too deeply");
    check_repeated("option ", "a.", 50000, "too many parts");
    check_repeated("message ", "a", PROTO_NAME_BYTES_MAX + 2, "a name may have 512 bytes");
    check_repeated("enum E {", "A=0;", PROTO_DECLARATIONS_MAX, "100000 declarations");

    struct buf descriptor = {0};
    struct buf text = {0};
    struct wire_open opened[2000];
    for (size_t i = 0; i < ARRAY_COUNT(opened); i++) {
        opened[i] = wire_begin(&descriptor, i == 0 ? 4 : 3, WIRE_BYTES);
        wire_put_bytes(&descriptor, 1, SLICE_LITERAL("M"));
    }
    for (size_t i = ARRAY_COUNT(opened); i-- > 0;)
        wire_end(&descriptor, opened[i]);
    text_put_base64(&text, buf_slice(&descriptor));
    check_refused(buf_slice(&text), "messages are nested too deeply");
    buf_free(&descriptor);
    buf_free(&text);
}

static const char PROTO2_SAMPLE[] =
    P2 "package a.b; import public 'hidden.proto'; import 'confluent/meta.proto';"
       "option (x.y).z = {a: [1, {b: 'c'}]}; message M { optional int32 a = 1 [default = -7];"
       "optional bytes b = 2 [default = '\\1', json_name = 'B']; map<string, M> c = 3;"
       "message N {} oneof o { E d = 4 [default = B]; group G = 5 { repeated float e = 1"
       " [packed = true]; } } required Hidden h = 6 [(confluent.field_meta) = {doc: 'd', params"
       " {key: 'k'}}]; reserved 7 to 9; reserved 'z'; extensions 10 to max; }"
       "enum E { option allow_alias = true; A = 0; B = -1; C = 0; reserved 5; }"
       "extend M { optional double x = 10 [default = 1e3]; }"
       "service S { rpc R (M) returns (stream M.N) { option deprecated = true; } }";
static const char PROTO3_SAMPLE[] =
    P3 "import 'google/protobuf/struct.proto'; message M { optional M a = 1; oneof o { bool b = 2;"
       " sint64 c = 3; } map<int32, google.protobuf.Value> d = 4; enum E { Z = 0; } E e = 5; }";
static const char EDITION_SAMPLE[] =
    "edition = '2023'; option features.field_presence = IMPLICIT; message M { int32 a = 1;"
    " M b = 2 [features.message_encoding = DELIMITED]; reserved c; }";
static const char *const SAMPLES[] = {PROTO2_SAMPLE, PROTO3_SAMPLE, EDITION_SAMPLE};

/* Whatever is taken prints, in each form, as something that is taken too. */
static void check_printing(const struct writer_schema *schema, struct slice source)
{
    for (enum schema_form form = SCHEMA_CANONICAL; form <= SCHEMA_SERIALIZED; form++) {
        struct buf texts[2] = {0};
        struct writer_schema *again;
        struct error err;
        PROTOBUF_LANGUAGE.print(schema, form, &texts[0]);
        if (!parse(buf_slice(&texts[0]), &again, &err))
            fail_msg("%s\nin %s\nfrom %.*s", err.message, buf_text(&texts[0]), SLICE_PRINT(source));
        PROTOBUF_LANGUAGE.print(again, form, &texts[1]);
        assert_string_equal(buf_text(&texts[0]), buf_text(&texts[1]));
        incompatibilities found = {0};
        PROTOBUF_LANGUAGE.compare(schema, again, &found);
        assert_int_equal(found.count, 0);
        PROTOBUF_LANGUAGE.free(again);
        buf_free(&texts[0]);
        buf_free(&texts[1]);
    }
    struct arena arena = {0};
    struct outline *outline;
    struct error err;
    if (!PROTOBUF_LANGUAGE.outline(schema, &(struct message_path){0}, &arena, &outline, &err))
        assert_int_equal(err.code, ERROR_NOT_FOUND);
    arena_free(&arena);
}

static void mutate(struct random *random, struct slice original, bool described, struct buf *out)
{
    struct buf bytes = {0};
    buf_put_slice(&bytes, original);
    if (described)
        bytes.data[random_below(random, bytes.size)] ^= (uint8_t)(1 << random_below(random, 6));
    else
        json_sample_mutate(random, &bytes);
    out->size = 0;
    if (described)
        text_put_base64(out, buf_slice(&bytes));
    else
        buf_put_slice(out, buf_slice(&bytes));
    buf_free(&bytes);
}

static void damaged_schemas_are_refused_or_print_back(void **state)
{
    struct random random = test_random();
    struct buf text = {0};
    size_t taken = 0;
    for (size_t i = 0; i < ARRAY_COUNT(SAMPLES); i++) {
        struct writer_schema *schema;
        struct error err;
        struct buf descriptor = {0};
        assert_ok(parse(slice_of_text(SAMPLES[i]), &schema, &err), &err);
        text.size = 0;
        PROTOBUF_LANGUAGE.print(schema, SCHEMA_SERIALIZED, &text);
        assert_true(text_parse_base64(buf_slice(&text), &descriptor));
        PROTOBUF_LANGUAGE.free(schema);
        for (int turn = 0; turn < 600; turn++) {
            bool described = turn % 2;
            mutate(&random, described ? buf_slice(&descriptor) : slice_of_text(SAMPLES[i]),
                   described, &text);
            if (!parse(buf_slice(&text), &schema, &err))
                continue;
            taken++;
            check_printing(schema, buf_slice(&text));
            PROTOBUF_LANGUAGE.free(schema);
        }
        buf_free(&descriptor);
    }
    assert_in_range(taken, 50, 1500);
    buf_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_have_a_place_and_a_cause),
        cmocka_unit_test(a_schema_that_a_registry_has_is_taken_if_it_can_be_decoded),
        cmocka_unit_test(schemas_past_a_limit_are_refused),
        cmocka_unit_test(damaged_schemas_are_refused_or_print_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
