#include "format/protobuf/lexer.h"

#include "base/utf8.h"
#include "format/json/escape.h"
#include "format/protobuf/scalar.h"

#include <ctype.h>
#include <stdio.h>

static const char ESCAPE_LETTERS[] = "nrt\"'\\abfv?";
static const char ESCAPED_BYTES[] = "\n\r\t\"'\\\a\b\f\v?";
#define WRITTEN_ESCAPES 6 /* the others are only read */

void lexer_fail(struct lexer *lexer, struct proto_place place, const char *format, ...)
{
    if (lexer->failed)
        return;
    char cause[sizeof lexer->err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    proto_blame(lexer->err, &lexer->file->node, place, "%s", cause);
    lexer->failed = true;
    lexer->kind = TOKEN_END;
    lexer->token = lexer->rest = SLICE_LITERAL("");
}

void lexer_unexpected(struct lexer *lexer, const char *what)
{
    struct slice shown = slice_of(lexer->token.data, MIN(lexer->token.size, 60));
    if (lexer->kind == TOKEN_END || lexer->kind == TOKEN_STRING)
        lexer_fail(lexer, lexer->place, "expected %s, but found %s", what,
                   lexer->kind == TOKEN_END ? "the end of the text" : "a string");
    else
        lexer_fail(lexer, lexer->place, "expected %s, but found \"%.*s\"", what,
                   SLICE_PRINT(shown));
}

static void skip(struct lexer *lexer, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (lexer->rest.data[i] == '\n')
            lexer->rest_place = (struct proto_place){lexer->rest_place.line + 1, 1};
        else
            lexer->rest_place.column += (lexer->rest.data[i] & 0xc0) != 0x80;
    }
    lexer->rest = slice_from(lexer->rest, size);
}

static void skip_space(struct lexer *lexer)
{
    while (lexer->rest.size > 0) {
        struct slice rest = lexer->rest;
        if (isspace(rest.data[0])) {
            skip(lexer, 1);
        } else if (slice_starts_with(rest, SLICE_LITERAL("//"))) {
            const uint8_t *end = memchr(rest.data, '\n', rest.size);
            skip(lexer, end ? (size_t)(end - rest.data) : rest.size);
        } else if (slice_starts_with(rest, SLICE_LITERAL("/*"))) {
            const uint8_t *end = memmem(rest.data + 2, rest.size - 2, "*/", 2);
            if (end)
                skip(lexer, (size_t)(end - rest.data) + 2);
            else
                lexer_fail(lexer, lexer->rest_place, "this comment never ends");
        } else {
            return;
        }
    }
}

static size_t name_size(struct slice text)
{
    size_t size = 0;
    while (size < text.size && (isalnum(text.data[size]) || text.data[size] == '_'))
        size++;
    return size;
}

static size_t number_size(struct slice text)
{
    bool is_hex = text.size > 1 && (text.data[1] | 0x20) == 'x';
    size_t size = 1;
    for (; size < text.size; size++) {
        uint8_t byte = text.data[size];
        bool is_sign = (byte == '-' || byte == '+') && (text.data[size - 1] | 0x20) == 'e';
        if (!isalnum(byte) && byte != '.' && (!is_sign || is_hex))
            break;
    }
    return size;
}

/* 0 if it does not end on its line. */
static size_t string_size(struct slice text)
{
    for (size_t i = 1; i < text.size && text.data[i] != '\n'; i++) {
        if (text.data[i] == text.data[0])
            return i + 1;
        i += text.data[i] == '\\';
    }
    return 0;
}

void lexer_advance(struct lexer *lexer)
{
    skip_space(lexer);
    struct slice rest = lexer->rest;
    uint8_t first = rest.size > 0 ? rest.data[0] : 0;
    size_t size = 0;
    lexer->place = lexer->rest_place;
    lexer->kind = TOKEN_END;
    if (isdigit(first) || (first == '.' && rest.size > 1 && isdigit(rest.data[1]))) {
        lexer->kind = TOKEN_NUMBER;
        size = number_size(rest);
    } else if (isalpha(first) || first == '_') {
        lexer->kind = TOKEN_NAME;
        size = name_size(rest);
    } else if (first == '"' || first == '\'') {
        lexer->kind = TOKEN_STRING;
        if ((size = string_size(rest)) == 0)
            lexer_fail(lexer, lexer->place, "this string does not end on its line");
    } else if (ispunct(first)) {
        lexer->kind = TOKEN_SYMBOL;
        size = 1;
    } else if (rest.size > 0) {
        lexer_fail(lexer, lexer->place, "the byte 0x%02x belongs only in a string or a comment",
                   first);
    }
    lexer->token = slice_of(lexer->rest.data, size);
    skip(lexer, size);
    if (lexer->schema->declaration_count > PROTO_DECLARATIONS_MAX)
        lexer_fail(lexer, lexer->place, "a schema may have %d declarations",
                   PROTO_DECLARATIONS_MAX);
}

struct lexer lexer_of(struct proto_schema *schema, struct proto_file *file, struct slice text,
                      struct error *err)
{
    struct lexer lexer = {
        .schema = schema, .file = file, .err = err, .rest = text, .rest_place = {1, 1}};
    if (slice_starts_with(text, SLICE_LITERAL("\xef\xbb\xbf")))
        lexer.rest = slice_from(text, 3);
    lexer_advance(&lexer);
    return lexer;
}

bool lexer_at(const struct lexer *lexer, const char *token)
{
    return slice_equal(lexer->token, slice_of_text(token));
}

bool lexer_second_is(const struct lexer *lexer, const char *token)
{
    struct error ignored;
    struct lexer ahead = *lexer;
    ahead.err = &ignored;
    lexer_advance(&ahead);
    return lexer_at(&ahead, token);
}

bool lexer_accept(struct lexer *lexer, const char *token)
{
    if (!lexer_at(lexer, token))
        return false;
    lexer_advance(lexer);
    return true;
}

void lexer_expect(struct lexer *lexer, const char *token)
{
    if (lexer_accept(lexer, token))
        return;
    char quoted[32];
    snprintf(quoted, sizeof quoted, "\"%s\"", token);
    lexer_unexpected(lexer, quoted);
}

bool lexer_until(struct lexer *lexer, const char *closer)
{
    if (lexer->kind == TOKEN_END)
        lexer_expect(lexer, closer);
    return !lexer->failed && !lexer_accept(lexer, closer);
}

static const char *take_name(struct lexer *lexer, const char *what, bool dotted)
{
    struct proto_place place = lexer->place;
    struct buf name = {0};
    if (dotted && lexer_accept(lexer, "."))
        buf_put_byte(&name, '.');
    for (;;) {
        if (lexer->kind != TOKEN_NAME)
            lexer_unexpected(lexer, what);
        buf_put_slice(&name, lexer->token);
        lexer_advance(lexer);
        if (!dotted || !lexer_accept(lexer, "."))
            break;
        buf_put_byte(&name, '.');
    }
    if (name.size > PROTO_NAME_BYTES_MAX + 1)
        lexer_fail(lexer, place, "a name may have %d bytes", PROTO_NAME_BYTES_MAX);
    const char *text = lexer->failed ? "" : arena_text(&lexer->schema->arena, buf_slice(&name));
    buf_free(&name);
    return text;
}

const char *lexer_name(struct lexer *lexer, const char *what)
{
    return take_name(lexer, what, false);
}

const char *lexer_dotted_name(struct lexer *lexer, const char *what)
{
    return take_name(lexer, what, true);
}

struct slice lexer_string(struct lexer *lexer)
{
    struct buf bytes = {0};
    if (lexer->kind != TOKEN_STRING)
        lexer_unexpected(lexer, "a string");
    for (; lexer->kind == TOKEN_STRING; lexer_advance(lexer)) {
        if (!lexer_unescape(slice_part(lexer->token, 1, lexer->token.size - 2), &bytes))
            lexer_fail(lexer, lexer->place, "this string has an invalid escape");
    }
    struct slice copy = arena_copy(&lexer->schema->arena, buf_slice(&bytes));
    buf_free(&bytes);
    return copy;
}

int64_t lexer_integer(struct lexer *lexer, const char *what)
{
    bool negative = lexer_accept(lexer, "-");
    uint64_t value = 0;
    if (lexer->kind != TOKEN_NUMBER || !proto_parse_digits(lexer->token, true, &value))
        lexer_unexpected(lexer, what);
    else if (value > UINT32_MAX)
        lexer_fail(lexer, lexer->place, "this number is out of range");
    lexer_advance(lexer);
    return lexer->failed ? 0 : negative ? -(int64_t)value : (int64_t)value;
}

bool lexer_is_name(struct slice text)
{
    return text.size > 0 && !isdigit(text.data[0]) && name_size(text) == text.size;
}

/* Takes up to `most` digits, and returns how many. */
static size_t take_digits(struct slice *text, uint32_t base, size_t most, uint32_t *out)
{
    size_t count = 0;
    for (*out = 0; count < MIN(most, text->size); count++) {
        uint8_t digit = ESCAPE_HEX[text->data[count]];
        if (digit == 0 || (digit & 15U) >= base)
            break;
        *out = *out * base + (digit & 15U);
    }
    *text = slice_from(*text, count);
    return count;
}

static bool take_code_point(struct slice *text, size_t digits, struct buf *out)
{
    uint32_t code;
    uint32_t low;
    if (take_digits(text, 16, digits, &code) != digits || code > 0x10ffff)
        return false;
    if (code >> 10 == 0xd800 >> 10 && slice_starts_with(*text, SLICE_LITERAL("\\u"))) {
        *text = slice_from(*text, 2);
        if (take_digits(text, 16, 4, &low) != 4 || low >> 10 != 0xdc00 >> 10)
            return false;
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
    uint8_t *to = buf_reserve(out, UTF8_BYTES_MAX);
    out->size += utf8_encode(code, to);
    return true;
}

/* From just after a backslash. */
static bool take_escape(struct slice *text, struct buf *out)
{
    uint32_t value;
    if (text->size == 0)
        return false;
    if (take_digits(text, 8, 3, &value) == 0) {
        uint8_t letter = text->data[0];
        const char *known = letter != 0 ? strchr(ESCAPE_LETTERS, letter) : NULL;
        *text = slice_from(*text, 1);
        if (letter == 'u' || letter == 'U')
            return take_code_point(text, letter == 'u' ? 4 : 8, out);
        if (known)
            value = (uint8_t)ESCAPED_BYTES[known - ESCAPE_LETTERS];
        else if ((letter | 0x20) != 'x' || take_digits(text, 16, 2, &value) == 0)
            return false;
    }
    buf_put_byte(out, (uint8_t)value);
    return true;
}

bool lexer_unescape(struct slice text, struct buf *out)
{
    while (text.size > 0) {
        uint8_t byte = text.data[0];
        text = slice_from(text, 1);
        if (byte != '\\')
            buf_put_byte(out, byte);
        else if (!take_escape(&text, out))
            return false;
    }
    return true;
}

void lexer_escape(struct slice bytes, bool keep_text, struct buf *out)
{
    keep_text = keep_text && utf8_valid(bytes);
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        const char *known = memchr(ESCAPED_BYTES, byte, WRITTEN_ESCAPES);
        if (known)
            buf_printf(out, "\\%c", ESCAPE_LETTERS[known - ESCAPED_BYTES]);
        else if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !keep_text))
            buf_printf(out, "\\%03o", byte);
        else
            buf_put_byte(out, byte);
    }
}
