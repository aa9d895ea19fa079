#include "format/json/style.h"

#include "format/json/escape.h"

uint32_t style_pack(struct style style)
{
    return style.comma_space | (unsigned)style.colon_space << 1 | style.dialect << 2 |
           style.escapes << 5;
}

bool style_unpack(uint32_t number, struct style *out)
{
    *out = (struct style){number & 1, number >> 1 & 1, number >> 2 & 7,
                          number >> 5 & (ESCAPE_STYLES - 1)};
    return out->dialect < DIALECT_COUNT;
}

void style_put_comma(struct buf *out, const struct style *style)
{
    buf_put(out, ", ", 1U + style->comma_space);
}

/* No style escapes these. */
static bool is_plain(uint8_t byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= '?' && byte <= '[') ||
           (byte >= '0' && byte <= ';') || byte == ' ' || byte == '_' || byte == '-' || byte == '.';
}

void style_put_string(struct buf *out, const struct style *style, struct slice text)
{
    buf_put_byte(out, '"');
    while (text.size > 0) {
        size_t plain = 0;
        while (plain < text.size && is_plain(text.data[plain]))
            plain++;
        buf_put(out, text.data, plain);
        text = slice_from(text, plain);
        if (text.size > 0) {
            uint8_t *end = escape_put(buf_reserve(out, ESCAPE_BYTES_MAX), &text, style->escapes);
            out->size = (size_t)(end - out->data);
        }
    }
    buf_put_byte(out, '"');
}

void style_put_key(struct buf *out, const struct style *style, struct slice key)
{
    style_put_string(out, style, key);
    buf_put(out, ": ", 1U + style->colon_space);
}

void style_put_double(struct buf *out, const struct style *style, double value)
{
    uint8_t *end = number_put_double(buf_reserve(out, NUMBER_ROOM), value, style->dialect);
    out->size = (size_t)(end - out->data);
}
