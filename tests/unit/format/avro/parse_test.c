#include "base/buf.h"
#include "format/avro/language.h"
#include "format/avro/limits.h"
#include "support/test.h"

/* The schemas here have ' for ". */
static struct slice quoted(struct arena *arena, const char *text)
{
    char *copy = arena_text(arena, slice_of_text(text));
    for (char *at = copy; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return slice_of_text(copy);
}

static bool parses(const char *text, const char *reference, bool accepted, struct error *err)
{
    struct arena arena = {0};
    struct schema_reference used = {"lib.kind", quoted(&arena, reference ? reference : "")};
    struct schema_source source = {.text = quoted(&arena, text),
                                   .references = &used,
                                   .reference_count = reference != NULL,
                                   .accepted = accepted};
    struct writer_schema *schema;
    bool ok = AVRO_LANGUAGE.parse(&source, &schema, err);
    if (ok)
        AVRO_LANGUAGE.free(schema);
    arena_free(&arena);
    return ok;
}

#define RECORD(fields) "{'type':'record','name':'r','namespace':'n','fields':[" fields "]}"
#define FIELD(rest) RECORD("{'name':'a'," rest "}")

static void faults_have_their_places(void **state)
{
    static const char *const CASES[][2] = {
        {"", "line 1, column 0"},
        {"{'type':\n  'int',}", "line 2, column 9"},
        {"'int' /* open", "line 1, column 7"},
        {"5", "at /: a type is a name, an object or an array"},
        {"{}", "at /: a type needs a \"type\""},
        {"{'type':'array'}", "at /: an array needs \"items\""},
        {"{'type':'map','values':['int','int']}",
         "at /values/1: a union has the type \"int\" twice"},
        {"['null',['int']]", "at /1: a union may not hold a union"},
        {"{'type':'record','fields':[]}", "a named type needs a \"name\""},
        {"{'type':'record','name':'r'}", "record r needs \"fields\""},
        {"{'type':'fixed','name':'a..b','size':1}", "\"\" is not a valid part of a namespace"},
        {"{'type':'fixed','name':'a\\u0000','size':1}", "is not a valid name"},
        {"{'type':'fixed','name':'int','size':1}", "a type may not be named \"int\""},
        {"{'type':'fixed','name':'f','size':-1}", "fixed f needs a \"size\""},
        {"{'type':'enum','name':'e','symbols':['A',1]}",
         "at /symbols/1: a symbol must be a string"},
        {"{'type':'enum','name':'e','symbols':['A','A']}", "e has the symbol \"A\" twice"},
        {"{'type':'enum','name':'e','symbols':[],'default':'A'}", "at /default: the default \"A\""},
        {RECORD("'int'"), "at /fields/0: a field needs a \"name\""},
        {RECORD("{'name':'a'}"), "at /fields/0: a field needs \"type\""},
        {RECORD("{'name':'2a','type':'int'}"), "\"2a\" is not a valid name for a field"},
        {RECORD("{'name':'a','type':'int'},{'name':'a','type':'int'}"),
         "at /fields/1: n.r has the"},
        {FIELD("'type':{'type':'array','items':'x'}"), "at /fields/0/type/items: the type \"n.x\""},
        {FIELD("'type':" RECORD("")), "at /fields/0/type: n.r is defined twice"},
        {FIELD("'type':'int','aliases':'b'"), "at /fields/0/aliases: "},
        {FIELD("'type':'int','order':1"), "at /fields/0/order: "},
        {FIELD("'type':'int','default':2147483648"), "field \"a\" of n.r: the default 2147483648"},
        {FIELD("'type':'long','default':1.0"), "the default 1.0 is not of the type long"},
        {FIELD("'type':'double','default':'many'"), "is not of the type double"},
        {FIELD("'type':['null','int'],'default':'1'"), "is not of the type union"},
        {FIELD("'type':{'type':'array','items':'int'},'default':[null]"), "the default [null] is"},
        {FIELD("'type':'r','default':{}"), "the default {} is not of the type n.r"},
    };
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(CASES); i++)
        assert_refused(parses(CASES[i][0], NULL, false, &err), &err, ERROR_INVALID, CASES[i][1]);
}

static void unknown_types_get_hints(void **state)
{
    struct error err;
    assert_false(parses("'strng'", NULL, false, &err));
    assert_string_equal(err.hint, "did you mean \"string\"?");
    assert_false(parses("'r'", RECORD(""), false, &err));
    assert_string_equal(err.hint, "did you mean \"n.r\"?");
}

static void what_people_write_is_taken(void **state)
{
    static const char *const TEXTS[] = {
        "// it's a long\n{'type': /* \" */ 'long', 'doc': '// \\\" /*'} // the end",
        "{'type':'error','name':'e','namespace':null,'fields':[]}",
        FIELD("'type':['null',{'type':'r'}]"),
        FIELD("'type':['null','int'],'default':1"),
        RECORD("{'name':'a','type':'f'},{'name':'b','type':{'type':'fixed','name':'f','size':1}}"),
        FIELD("'type':'float','default':'NaN'"),
        FIELD("'type':{'type':'array','items':'n.r'},'default':[{'a':[]}]"),
    };
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(TEXTS); i++)
        assert_ok(parses(TEXTS[i], NULL, false, &err), &err);
}

static void an_accepted_schema_may_have_harmless_faults(void **state)
{
    static const char *const TEXTS[] = {FIELD("'type':'string','default':null"),
                                        "{'type':'fixed','name':'my-db.1','size':1}"};
    struct error err;
    for (size_t i = 0; i < ARRAY_COUNT(TEXTS); i++) {
        assert_false(parses(TEXTS[i], NULL, false, &err));
        assert_ok(parses(TEXTS[i], NULL, true, &err), &err);
        assert_ok(parses("'int'", TEXTS[i], false, &err), &err);
    }
}

static void references_define_types(void **state)
{
    const char *kind = "{'type':'enum','name':'lib.kind','symbols':['A']}";
    struct error err;
    assert_ok(parses(FIELD("'type':'lib.kind'"), kind, false, &err), &err);
    assert_ok(parses(kind, kind, false, &err), &err);
    assert_refused(parses("{'type':'enum','name':'lib.kind','symbols':['B']}", kind, false, &err),
                   &err, ERROR_INVALID, "lib.kind is defined twice");
    assert_refused(parses("'int'", "['x']", false, &err), &err, ERROR_INVALID,
                   "in the reference \"lib.kind\": at /0: ");
}

static void nesting_is_limited(void **state)
{
    struct error err;
    for (size_t depth = AVRO_TYPE_DEPTH_MAX; depth <= AVRO_TYPE_DEPTH_MAX + 1; depth++) {
        struct buf text = {0};
        for (size_t i = 1; i < depth; i++)
            buf_put_text(&text, "{'type':'array','items':");
        buf_put_text(&text, "'int'");
        memset(buf_extend(&text, depth - 1), '}', depth - 1);
        assert_int_equal(parses(buf_text(&text), NULL, false, &err), depth == AVRO_TYPE_DEPTH_MAX);
        buf_free(&text);
    }
    assert_non_null(strstr(err.message, "/items: types may be nested 256 deep"));
}

static void nesting_by_later_definitions_is_limited(void **state)
{
    struct buf text = {0};
    for (int i = 0; i < 5000; i++)
        buf_printf(&text, "%c{'type':'record','name':'t%d','fields':[{'name':'a','type':'t%d'}]}",
                   i == 0 ? '[' : ',', i, (i + 1) % 5000);
    buf_put_text(&text, "]");
    struct error err;
    assert_refused(parses(buf_text(&text), NULL, false, &err), &err, ERROR_INVALID, "256 deep");
    buf_free(&text);
}

static void defaults_that_multiply_are_limited(void **state)
{
    struct buf text = {0};
    buf_put_text(&text, "[{'type':'record','name':'t0','fields':[]}");
    for (int i = 1; i < 60; i++)
        buf_printf(
            &text,
            ",{'type':'record','name':'t%d','fields':[{'name':'a','type':'t%d','default':{}},"
            "{'name':'b','type':'t%d','default':{}}]}",
            i, i - 1, i - 1);
    buf_put_text(&text, "]");
    struct error err;
    assert_refused(parses(buf_text(&text), NULL, false, &err), &err, ERROR_INVALID,
                   "defaults may hold 1000000 values");
    buf_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_have_their_places),
        cmocka_unit_test(unknown_types_get_hints),
        cmocka_unit_test(what_people_write_is_taken),
        cmocka_unit_test(an_accepted_schema_may_have_harmless_faults),
        cmocka_unit_test(references_define_types),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(nesting_by_later_definitions_is_limited),
        cmocka_unit_test(defaults_that_multiply_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
