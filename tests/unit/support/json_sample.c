#include "support/json_sample.h"

#include <math.h>
#include <stdio.h>

#define PICK(random, choices) ((choices)[random_below(random, ARRAY_COUNT(choices))])

const char JSON_SAMPLE_HINTS[] =
    "at timestamptz, day date, clock time, price decimal(9,2), id uuid, small int, f float, "
    "tags map<string,double>, o.at timestamp, deep map<string,list<struct<price decimal(38,10)>>>";

static const char *const STAMPS[] = {
    "\"2024-02-29T23:59:59Z\"",
    "\"1969-12-31 00:00:00.120+05:30\"",
    "\"0000-01-01t00:00+0100\"",
    "\"9999-12-31T23:59:59.999999000-08\"",
    "\"2024-01-01\"",
    "1700000000123",
    "-1",
    "-0",
    "\"2023-02-29T00:00:00Z\"",
    "\"2024-01-01T10:00:00.000000001Z\"",
    "\"2024-01-01T10:00:00\\u002B01:00\"",
    "\"2024-01-01T10:00:00-00:00\"",
    "\"23:59\"",
    "\"01:02:03.5\"",
    "\"1900-03-01\"",
};
static const char *const AMOUNTS[] = {
    "1.50",
    "1.5",
    "0",
    "-0.00",
    "\"12.34\"",
    "\"-0.10\"",
    "1e2",
    "1234567.89",
    "12345678.9",
    "0.001",
    "7.000",
    "\"7\"",
    "-9999999999999999999999999999.9999999999",
    "\"1e\"",
    "2147483648",
    "0e999999999999",
};
static const char *const IDS[] = {
    "\"123e4567-e89b-12d3-a456-426614174000\"",
    "\"123E4567-E89B-12D3-A456-426614174000\"",
    "\"123E4567-e89b-12d3-a456-426614174000\"",
    "\"123e4567e89b12d3a456426614174000\"",
    "\"123\"",
};
static const char *const NUMBERS[] = {
    "0",
    "-0",
    "-0.0",
    "2",
    "2.0",
    "1.6",
    "1.50",
    "10.00",
    "1e3",
    "1E+3",
    "1.0E10",
    "1e-7",
    "1e-07",
    "1e+21",
    "1e16",
    "1E-05",
    "0.00001",
    "0.0000001",
    "100000000000000000000",
    "9007199254740993",
    "9223372036854775807",
    "-9223372036854775808",
    "9223372036854775808",
    "1e999",
    "1e-999",
    "5e-324",
    "4.9E-324",
    "0.10000000000000001",
    "12e5",
    "0.5e22",
    "0e0",
    "16777217",
    "3.4028235e38",
    "1.10e+30",
    "0.000000000000000000000000000000000000000000000000000000000000000000000000010",
};
/* A character as each of a few serializers writes it. */
static const char *const CHARACTERS[][5] = {
    {"é", "\\u00e9", "é", "\\u00E9", "\\u00e9"},
    {"😀", "\\ud83d\\ude00", "😀", "\\uD83D\\uDE00", "\\ud83d\\ude00"},
    {"\xe2\x80\xa8", "\\u2028", "\\u2028", "\\u2028", "\\u2028"},
    {"<", "<", "\\u003c", "\\u003C", "<"},
    {"/", "/", "/", "/", "\\/"},
    {"\\b", "\\b", "\\u0008", "\\b", "\\b"},
    {"\\\"", "\\\"", "\\\"", "\\u0022", "\\\""},
    {"\\u001f", "\\u001f", "\\u001f", "\\u001F", "\\u001f"},
    {"\x7f", "\\u007f", "\x7f", "\\u007F", "\x7f"},
    {"\\\\", "\\\\", "\\\\", "\\\\", "\\\\"},
    {"\\n", "\\n", "\\n", "\\n", "\\n"},
    {".", ".", ".", ".", "."},
    {"[", "[", "[", "[", "["},
    {"+", "+", "+", "\\u002B", "+"},
};
static const char *const ODD_CHARACTERS[] = {"\\ud800", "\\udc00", "\\u0041", "\\u0000",
                                             "\\u000a", "\\u002f", "\\u00Ef"};
static const char *const ODD_GAPS[] = {" ", "  ", "\t", "\n", "\r\n", "\n  ", "          "};

static const struct spacing {
    const char *colon;
    const char *gaps[2][4]; /* open, comma, close and empty, of objects and of arrays */
    const char *indent;
} SPACINGS[] = {
    {":", {{"", "", "", ""}, {"", "", "", ""}}, ""},
    {": ", {{"", " ", "", ""}, {"", " ", "", ""}}, ""},
    {": ", {{"\n", "\n", "\n", ""}, {"\n", "\n", "\n", ""}}, "  "},
    {":", {{"\r\n", " \r\n", "\r\n", "\r\n"}, {"\r\n", "\r\n", "", ""}}, "\t"},
    {" : ", {{"\n", "\n", "\n", " "}, {" ", " ", " ", " "}}, "  "},
};

/* A key, and the first byte of the values that it mostly has, or a letter for a hinted type. */
static const struct {
    const char *key;
    char kind;
} KEYS[] = {
    {"s", '"'},
    {"n", '0'},
    {"x", '.'},
    {"b", 't'},
    {"o", '{'},
    {"l", '['},
    {"S", '"'},
    {"o.n", '0'},
    {"", '.'},
    {"at", 'T'},
    {"day", 'T'},
    {"clock", 'T'},
    {"price", 'D'},
    {"id", 'U'},
    {"small", 'D'},
    {"f", '.'},
    {"tags", '{'},
    {"deep", '{'},
    {"a key of more than thirty-two bytes in all", '"'},
    {"a key of more than thirty-two bytes in ALL", '['},
};

struct sampler {
    struct random *random;
    struct buf *out;
    const struct spacing *spacing;
    size_t escapes;
    bool unruly;
};

static bool one_in(struct sampler *s, uint64_t count)
{
    return random_below(s->random, count) == 0;
}

static void put_gap(struct sampler *s, const char *gap, size_t level)
{
    buf_put_text(s->out, s->unruly && one_in(s, 30) ? PICK(s->random, ODD_GAPS) : gap);
    for (size_t i = 0; strchr(gap, '\n') && i < level; i++)
        buf_put_text(s->out, s->spacing->indent);
}

static void put_string(struct sampler *s, size_t pieces)
{
    buf_put_byte(s->out, '"');
    for (size_t i = random_below(s->random, pieces + 1); i > 0; i--) {
        size_t escapes = s->unruly && one_in(s, 8) ? random_below(s->random, 5) : s->escapes;
        if (s->unruly && one_in(s, 12))
            buf_put_text(s->out, PICK(s->random, ODD_CHARACTERS));
        else if (pieces == 1 || one_in(s, 2))
            buf_put_text(s->out, PICK(s->random, CHARACTERS)[escapes]);
        else
            buf_printf(s->out, "%*s", (int)random_below(s->random, 70), "text");
    }
    buf_put_byte(s->out, '"');
}

static void put_real(struct sampler *s)
{
    static const char *const formats[] = {"%.*f", "%.*g", "%.*e", "%.*G"};
    double value =
        (double)(int64_t)random_next(s->random) * pow(10, (double)random_below(s->random, 50) - 42);
    if (one_in(s, 2)) {
        buf_put_text(s->out, PICK(s->random, NUMBERS));
        return;
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    buf_printf(s->out, PICK(s->random, formats), (int)random_below(s->random, 19), value);
#pragma GCC diagnostic pop
}

static void put_value(struct sampler *s, char kind, size_t depth, size_t level);

static char put_key(struct sampler *s, size_t index)
{
    char kind = '0';
    if (one_in(s, 12)) {
        put_string(s, 1);
    } else {
        buf_printf(s->out, "\"%s\"", KEYS[index % ARRAY_COUNT(KEYS)].key);
        kind = KEYS[index % ARRAY_COUNT(KEYS)].kind;
    }
    buf_put_text(s->out, s->spacing->colon);
    put_gap(s, "", 0);
    return kind;
}

static void put_container(struct sampler *s, bool is_array, size_t depth, size_t level)
{
    const char *const *gaps = s->spacing->gaps[is_array];
    size_t inner = level + (strchr(gaps[0], '\n') != NULL);
    size_t count = random_below(s->random, depth == 0 ? 12 : depth < 4 ? 4 : 1);
    size_t key = one_in(s, 2) ? 0 : random_below(s->random, ARRAY_COUNT(KEYS));
    char kind = "{{0.\"["[one_in(s, 3) ? random_below(s->random, 6) : depth % 6];
    buf_put_byte(s->out, is_array ? '[' : '{');
    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            put_gap(s, "", 0);
            buf_put_byte(s->out, ',');
        }
        put_gap(s, gaps[i > 0], inner);
        if (!is_array)
            kind = put_key(s, key);
        key += s->unruly ? random_below(s->random, 20) : 1U + one_in(s, 4);
        put_value(s, kind, depth + 1, inner);
    }
    put_gap(s, gaps[count > 0 ? 2 : 3], level);
    buf_put_byte(s->out, is_array ? ']' : '}');
}

static void put_value(struct sampler *s, char kind, size_t depth, size_t level)
{
    if (one_in(s, 6))
        kind = "nnnn\"0.t{["[random_below(s->random, 10)];
    if (kind == '{' || kind == '[')
        put_container(s, kind == '[', depth, level);
    else if (kind == '"')
        put_string(s, 4);
    else if (kind == '0')
        buf_printf(s->out, "%lld",
                   (long long)random_next(s->random) >> random_below(s->random, 64));
    else if (kind == '.')
        put_real(s);
    else if (kind == 't')
        buf_put_text(s->out, one_in(s, 2) ? "true" : "false");
    else if (kind == 'n')
        buf_put_text(s->out, "null");
    else
        buf_put_text(s->out, kind == 'T'   ? PICK(s->random, STAMPS)
                             : kind == 'D' ? PICK(s->random, AMOUNTS)
                                           : PICK(s->random, IDS));
}

void json_sample(struct random *random, struct buf *out)
{
    struct sampler s = {.random = random, .out = out, .spacing = &PICK(random, SPACINGS)};
    s.escapes = random_below(random, 5);
    s.unruly = one_in(&s, 4);
    out->size = 0;
    put_gap(&s, one_in(&s, 20) ? " " : "", 0);
    put_container(&s, false, 0, 0);
    put_gap(&s, one_in(&s, 5) ? "\n" : "", 0);
}

void json_sample_mutate(struct random *random, struct buf *text)
{
    static const uint8_t likely[] = "\"\\{}[],:0-.eEu \n\0\xff\xc3";
    for (size_t edits = 1 + random_below(random, 3); edits > 0 && text->size > 0; edits--) {
        size_t at = random_below(random, text->size);
        uint64_t edit = random_below(random, 8);
        if (edit == 0) {
            text->size = at;
        } else if (edit <= 2) {
            memmove(text->data + at, text->data + at + 1, --text->size - at);
        } else {
            if (edit <= 4) {
                buf_extend(text, 1);
                memmove(text->data + at + 1, text->data + at, text->size - at - 1);
            }
            text->data[at] = edit == 7 ? (uint8_t)random_next(random) : PICK(random, likely);
        }
    }
}

static void describe_type(struct buf *out, const struct field *field);

static void describe_children(struct buf *out, const struct field *parent)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *child = parent->children[i];
        buf_put_text(out, i > 0 ? ", " : "");
        if (parent->type == TYPE_STRUCT)
            buf_printf(out, "%s%s ", child->name, child->declared ? "!" : "");
        describe_type(out, child);
    }
}

static void describe_type(struct buf *out, const struct field *field)
{
    char type[FIELD_TYPE_TEXT_BYTES];
    field_format_type(field, type);
    buf_put_text(out, type);
    if (type_is_nested(field->type)) {
        buf_put_byte(out, '<');
        describe_children(out, field);
        buf_put_byte(out, '>');
    }
    if (field->successor) {
        buf_put_text(out, "=>");
        describe_type(out, field->successor);
    }
}

const char *json_sample_describe(const struct schema *schema)
{
    static struct buf text;
    text.size = 0;
    describe_children(&text, schema->root);
    return buf_text(&text);
}
