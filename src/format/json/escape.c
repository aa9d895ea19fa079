#include "format/json/escape.h"

#include "base/utf8.h"

#define REPLACEMENT 0xfffd

/* The class that has an ASCII character written as \u00XX. */
static const uint16_t LONG_CLASS[128] = {
    ['\b'] = ESCAPE_LONG_RARE,  ['\f'] = ESCAPE_LONG_RARE,  ['\t'] = ESCAPE_LONG_SPACE,
    ['\n'] = ESCAPE_LONG_SPACE, ['\r'] = ESCAPE_LONG_SPACE, ['"'] = ESCAPE_LONG_QUOTE,
    ['<'] = ESCAPE_HTML,        ['>'] = ESCAPE_HTML,        ['&'] = ESCAPE_HTML,
    ['\''] = ESCAPE_APOSTROPHE, ['='] = ESCAPE_EQUALS,      ['+'] = ESCAPE_PLUS,
    ['`'] = ESCAPE_PLUS,        [0x7f] = ESCAPE_DELETE,
};

/* The characters that a style may or may not leave as they are, but for the slash. */
static const char OPTIONAL[] = "<>&'=+`\x7f";

static const uint8_t SHORT_LETTER[128] = {
    ['\b'] = 'b', ['\f'] = 'f', ['\t'] = 't',  ['\n'] = 'n',
    ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\',
};

static const uint8_t SHORT_VALUE[256] = {
    ['b'] = '\b', ['f'] = '\f', ['t'] = '\t',  ['n'] = '\n',
    ['r'] = '\r', ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',
};

const uint8_t ESCAPE_HEX[256] = {
    ['0'] = 0x10, ['1'] = 0x11, ['2'] = 0x12, ['3'] = 0x13, ['4'] = 0x14, ['5'] = 0x15,
    ['6'] = 0x16, ['7'] = 0x17, ['8'] = 0x18, ['9'] = 0x19, ['a'] = 0x2a, ['b'] = 0x2b,
    ['c'] = 0x2c, ['d'] = 0x2d, ['e'] = 0x2e, ['f'] = 0x2f, ['A'] = 0x4a, ['B'] = 0x4b,
    ['C'] = 0x4c, ['D'] = 0x4d, ['E'] = 0x4e, ['F'] = 0x4f,
};

static unsigned class_of(uint32_t code_point)
{
    if (code_point < 0x80)
        return LONG_CLASS[code_point];
    if (code_point > 0xffff)
        return ESCAPE_ASTRAL;
    return (code_point | 1) == 0x2029 ? ESCAPE_SEPARATORS : ESCAPE_BMP;
}

/* A control character that has no short form. */
static bool is_always_long(uint32_t code_point)
{
    return code_point < ' ' && LONG_CLASS[code_point] == 0;
}

/* Reads \uXXXX, and stops at the first byte that does not suit. */
static bool read_unit(const uint8_t *at, uint32_t *unit, struct escape_notes *notes)
{
    if (at[0] != '\\' || at[1] != 'u')
        return false;
    unsigned kinds = 0;
    uint32_t value = 0;
    for (size_t i = 2; i < 6; i++) {
        if (ESCAPE_HEX[at[i]] == 0)
            return false;
        kinds |= ESCAPE_HEX[at[i]];
        value = value << 4 | (ESCAPE_HEX[at[i]] & 15U);
    }
    notes->used |= kinds & HEX_UPPER ? ESCAPE_UPPER_HEX : 0U;
    notes->avoided |= kinds & HEX_LOWER ? ESCAPE_UPPER_HEX : 0U;
    *unit = value;
    return true;
}

const uint8_t *escape_read(const uint8_t *at, uint8_t **to, struct escape_notes *notes)
{
    uint8_t value = SHORT_VALUE[at[1]];
    if (value != 0) {
        notes->used |= value == '/' ? ESCAPE_SLASH : 0U;
        notes->avoided |= LONG_CLASS[value];
        *(*to)++ = value;
        return at + 2;
    }
    uint32_t code_point;
    if (!read_unit(at, &code_point, notes))
        return NULL;
    at += 6;
    if (code_point >> 11 == 0xd800 >> 11) {
        uint32_t low;
        if (code_point >= 0xdc00 || !read_unit(at, &low, notes) || low >> 10 != 0xdc00 >> 10) {
            notes->lone_surrogate = true;
            *to += utf8_encode(REPLACEMENT, *to);
            return at;
        }
        code_point = 0x10000 + ((code_point & 0x3ff) << 10 | (low & 0x3ff));
        at += 6;
    }
    notes->used |= class_of(code_point);
    notes->irregular |= class_of(code_point) == 0 && !is_always_long(code_point);
    *to += utf8_encode(code_point, *to);
    return at;
}

const uint8_t *escape_read_string(const uint8_t *token, struct buf *out)
{
    struct escape_notes ignored = {0};
    const uint8_t *at = token + 1;
    for (;;) {
        const uint8_t *start = at;
        while (*at != '"' && *at != '\\')
            at++;
        buf_put(out, start, (size_t)(at - start));
        if (*at == '"')
            return at + 1;
        uint8_t *to = buf_reserve(out, UTF8_BYTES_MAX);
        at = escape_read(at, &to, &ignored);
        ASSERT(at != NULL);
        out->size = (size_t)(to - out->data);
    }
}

static bool has_bare_slash(struct slice record)
{
    const uint8_t *end = record.data + record.size;
    for (const uint8_t *at = record.data; (at = memchr(at, '/', (size_t)(end - at))); at++) {
        const uint8_t *run = at;
        while (run[-1] == '\\')
            run--;
        if ((at - run) % 2 == 0)
            return true;
    }
    return false;
}

static bool has_bare_above_ascii(struct slice record, unsigned style)
{
    /* No producer leaves only the rarer classes bare, so that is not looked into. */
    if (style & ESCAPE_BMP)
        return true;
    if ((style & ESCAPE_SEPARATORS) && (memmem(record.data, record.size, "\xe2\x80\xa8", 3) ||
                                        memmem(record.data, record.size, "\xe2\x80\xa9", 3)))
        return true;
    for (int lead = 0xf0; (style & ESCAPE_ASTRAL) && lead <= 0xf4; lead++) {
        if (memchr(record.data, lead, record.size))
            return true;
    }
    return false;
}

/* Whether the record holds as it is a character that `style` escapes. Looking for those only once
 * an escape has been seen keeps them off the path of ordinary strings. */
static bool has_bare(struct slice record, bool is_ascii, unsigned style)
{
    for (const char *optional = OPTIONAL; *optional; optional++) {
        if ((LONG_CLASS[(uint8_t)*optional] & style) && memchr(record.data, *optional, record.size))
            return true;
    }
    return ((style & ESCAPE_SLASH) && has_bare_slash(record)) ||
           (!is_ascii && has_bare_above_ascii(record, style));
}

bool escape_find_style(const struct escape_notes *notes, struct slice record, bool is_ascii,
                       bool prefer_ascii, unsigned *style)
{
    *style = notes->used;
    if (is_ascii && (prefer_ascii || (notes->used & ESCAPE_ABOVE_ASCII)))
        *style |= ESCAPE_ABOVE_ASCII;
    return !notes->irregular && (notes->used & notes->avoided) == 0 &&
           (notes->used == 0 || !has_bare(record, is_ascii, notes->used));
}

unsigned escape_classes_of(struct slice text)
{
    unsigned classes = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        classes |= byte >= 0x80 ? ESCAPE_ABOVE_ASCII : LONG_CLASS[byte];
        classes |= byte == '/' ? ESCAPE_SLASH : byte < ' ' ? ESCAPE_UPPER_HEX : 0U;
    }
    return classes;
}

static void add_stop(struct vector_set *set, uint8_t byte)
{
    set->rows[byte & 15] |= (uint8_t)(1 << (byte >> 4));
}

struct vector_set escape_stops(unsigned style)
{
    struct vector_set set = {.above_ascii = style & ESCAPE_ABOVE_ASCII};
    memset(set.rows, 3, sizeof set.rows); /* the control characters */
    add_stop(&set, '"');
    add_stop(&set, '\\');
    if (style & ESCAPE_SLASH)
        add_stop(&set, '/');
    for (const char *optional = OPTIONAL; *optional; optional++) {
        if (LONG_CLASS[(uint8_t)*optional] & style)
            add_stop(&set, (uint8_t)*optional);
    }
    return set;
}

static uint8_t *put_unit(uint8_t *to, uint32_t unit, unsigned style)
{
    const char *hex = escape_hex_digits(style & ESCAPE_UPPER_HEX);
    *to++ = '\\';
    *to++ = 'u';
    for (int shift = 12; shift >= 0; shift -= 4)
        *to++ = (uint8_t)hex[unit >> shift & 15];
    return to;
}

uint8_t *escape_put(uint8_t *to, struct slice *text, unsigned style)
{
    uint32_t code_point = text->data[0];
    size_t size = code_point < 0x80 ? 1 : utf8_decode(*text, &code_point);
    if (size == 0)
        code_point = REPLACEMENT;
    *text = slice_from(*text, MAX(size, 1));
    if ((class_of(code_point) & style) || is_always_long(code_point)) {
        if (code_point <= 0xffff)
            return put_unit(to, code_point, style);
        to = put_unit(to, 0xd800 | (code_point - 0x10000) >> 10, style);
        return put_unit(to, 0xdc00 | (code_point & 0x3ff), style);
    }
    if (code_point >= 0x80)
        return to + utf8_encode(code_point, to);
    if (SHORT_LETTER[code_point] || (code_point == '/' && (style & ESCAPE_SLASH)))
        *to++ = '\\';
    *to = SHORT_LETTER[code_point] ? SHORT_LETTER[code_point] : (uint8_t)code_point;
    return to + 1;
}

void escape_put_all(struct buf *out, struct slice text)
{
    while (text.size > 0) {
        size_t plain = 0;
        while (plain < text.size && text.data[plain] >= ' ' && text.data[plain] < 0x80 &&
               SHORT_LETTER[text.data[plain]] == 0)
            plain++;
        buf_put(out, text.data, plain);
        text = slice_from(text, plain);
        if (text.size > 0) {
            uint8_t *end = escape_put(buf_reserve(out, ESCAPE_BYTES_MAX), &text, 0);
            out->size = (size_t)(end - out->data);
        }
    }
}
