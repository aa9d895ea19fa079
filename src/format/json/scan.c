#include "format/json/scan.h"

#include "base/utf8.h"
#include "format/json/escape.h"
#include "format/json/limits.h"
#include "format/json/walk.h"

#include <ctype.h>

struct scanner {
    const uint8_t *at;
    const uint8_t *end;
    const char *problem;
};

static bool fail(struct scanner *s, const char *problem)
{
    s->problem = problem;
    return false;
}

/* 0 at the end, which is valid nowhere. */
static uint8_t peek(const struct scanner *s)
{
    return s->at < s->end ? *s->at : 0;
}

static bool take(struct scanner *s, char byte)
{
    bool found = peek(s) == (uint8_t)byte;
    s->at += found;
    return found;
}

static void skip_space(struct scanner *s)
{
    while (walk_is_space(peek(s)))
        s->at++;
}

static bool scan_digits(struct scanner *s)
{
    const uint8_t *start = s->at;
    while (peek(s) >= '0' && peek(s) <= '9')
        s->at++;
    return s->at > start || fail(s, "expected a digit");
}

static bool scan_number(struct scanner *s)
{
    take(s, '-');
    if (take(s, '0')) {
        if (isdigit(peek(s)))
            return fail(s, "a number has a leading zero");
    } else if (!scan_digits(s)) {
        return false;
    }
    if (take(s, '.') && !scan_digits(s))
        return false;
    if (!take(s, 'e') && !take(s, 'E'))
        return true;
    if (!take(s, '+'))
        take(s, '-');
    return scan_digits(s);
}

static bool scan_escape(struct scanner *s)
{
    if (take(s, 'u')) {
        for (int i = 0; i < 4; i++, s->at++) {
            if (!isxdigit(peek(s)))
                return fail(s, "expected four hexadecimal digits after \\u");
        }
        return true;
    }
    if (peek(s) == 0 || strchr("\"\\/bfnrt", peek(s)) == NULL)
        return fail(s, "unknown escape in a string");
    s->at++;
    return true;
}

static bool scan_character(struct scanner *s)
{
    uint32_t code_point;
    size_t left = (size_t)(s->end - s->at);
    size_t size = utf8_decode(slice_of(s->at, left), &code_point);
    s->at += size;
    if (size > 0)
        return true;
    bool is_cut = left < UTF8_BYTES_MAX;
    for (size_t i = 1; is_cut && i < left; i++)
        is_cut = (s->at[i] & 0xc0) == 0x80;
    if (is_cut)
        s->at = s->end;
    return fail(s, "invalid UTF-8 in a string");
}

static bool scan_string(struct scanner *s)
{
    for (s->at++;;) {
        while (s->end - s->at >= 8) {
            uint64_t word = load_le64(s->at);
            uint64_t stops = vector_word_marks(word) | (word & 0x8080808080808080ULL);
            s->at += stops ? __builtin_ctzll(stops) / 8 : 8;
            if (stops)
                break;
        }
        if (take(s, '"'))
            return true;
        if (peek(s) < ' ')
            return fail(s, "a control character in a string is not escaped");
        if (!(take(s, '\\') ? scan_escape(s) : scan_character(s)))
            return false;
    }
}

static bool scan_word(struct scanner *s, const char *word)
{
    for (; *word; word++) {
        if (!take(s, *word))
            return fail(s, "expected true, false or null");
    }
    return true;
}

static bool scan_key(struct scanner *s)
{
    if (peek(s) != '"')
        return fail(s, "expected a key in double quotes");
    if (!scan_string(s))
        return false;
    skip_space(s);
    if (!take(s, ':'))
        return fail(s, "expected a colon after the key");
    skip_space(s);
    return true;
}

static bool scan_value(struct scanner *s, size_t depth);

static bool scan_container(struct scanner *s, size_t depth)
{
    _Static_assert(JSON_NESTING_MAX == 1000, "the message states the limit");
    if (depth >= JSON_NESTING_MAX)
        return fail(s, "objects and arrays nest more than 1000 deep");
    bool is_object = *s->at++ == '{';
    char closing = is_object ? '}' : ']';
    skip_space(s);
    if (take(s, closing))
        return true;
    do {
        skip_space(s);
        if ((is_object && !scan_key(s)) || !scan_value(s, depth + 1))
            return false;
        skip_space(s);
    } while (take(s, ','));
    return take(s, closing) ||
           fail(s, is_object ? "expected a comma or }" : "expected a comma or ]");
}

static bool scan_value(struct scanner *s, size_t depth)
{
    switch (peek(s)) {
    case '{':
    case '[':
        return scan_container(s, depth);
    case '"':
        return scan_string(s);
    case 't':
        return scan_word(s, "true");
    case 'f':
        return scan_word(s, "false");
    case 'n':
        return scan_word(s, "null");
    default:
        return peek(s) == '-' || isdigit(peek(s)) ? scan_number(s) : fail(s, "expected a value");
    }
}

struct json_scan json_scan_nested(struct slice text, size_t depth)
{
    if (text.data == NULL)
        text = SLICE_LITERAL("");
    struct scanner s = {text.data, text.data + text.size, NULL};
    skip_space(&s);
    struct json_scan scan = {.start = (size_t)(s.at - text.data)};
    if (!scan_value(&s, depth)) {
        scan.incomplete = s.at == s.end;
        scan.problem = scan.incomplete ? "the text ends before the value does" : s.problem;
    }
    scan.end = (size_t)(s.at - text.data);
    return scan;
}

struct json_scan json_scan_value(struct slice text)
{
    return json_scan_nested(text, 0);
}

void json_put_string(struct buf *out, struct slice text)
{
    buf_put_byte(out, '"');
    escape_put_all(out, text);
    buf_put_byte(out, '"');
}
