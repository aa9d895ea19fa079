#include "base/utf8.h"

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t utf8_decode(struct slice text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text.size == 0)
        return 0;
    uint8_t first = text.data[0];
    if (first < 0x80) {
        *code_point = first;
        return 1;
    }
    size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc0 || first > 0xf4 || size > text.size)
        return 0;
    uint32_t value = first & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(text.data[i]))
            return 0;
        value = value << 6 | (text.data[i] & 0x3fU);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return size;
}

size_t utf8_encode(uint32_t code_point, uint8_t *to)
{
    static const uint8_t marks[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 1U + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--) {
        to[i] = (uint8_t)(0x80 | (code_point & 0x3f));
        code_point >>= 6;
    }
    to[0] = (uint8_t)(marks[size] | code_point);
    return size;
}

static size_t valid_start(struct slice text)
{
    size_t at = 0;
    while (at < text.size) {
        if (text.size - at >= 8 && (load_le64(text.data + at) & 0x8080808080808080ULL) == 0) {
            at += 8;
            continue;
        }
        uint32_t code_point;
        size_t size = utf8_decode(slice_from(text, at), &code_point);
        if (size == 0)
            break;
        at += size;
    }
    return at;
}

bool utf8_valid(struct slice text)
{
    return valid_start(text) == text.size;
}

void utf8_repair(struct slice text, struct buf *out)
{
    while (text.size > 0) {
        size_t size = valid_start(text);
        buf_put(out, text.data, size);
        if (size < text.size) {
            buf_put_text(out, "\xef\xbf\xbd");
            size++;
        }
        text = slice_from(text, size);
    }
}

struct slice utf8_truncate(struct slice text, size_t size_max)
{
    if (text.size <= size_max)
        return text;
    while (size_max > 0 && is_continuation(text.data[size_max]))
        size_max--;
    return slice_of(text.data, size_max);
}
