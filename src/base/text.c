#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static const char BASE64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

bool text_parse_integer(struct slice text, int64_t *out)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    if (text.size == (size_t)negative)
        return false;
    int64_t value = 0;
    for (size_t i = negative; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, negative ? -digit : digit, &value))
            return false;
    }
    *out = value;
    return true;
}

static bool equal_ignoring_case(struct slice text, const char *word)
{
    return text.size == strlen(word) && strncasecmp((const char *)text.data, word, text.size) == 0;
}

bool text_parse_size(struct slice text, uint64_t *out)
{
    static const char units[] = "KMGT";
    size_t digits = 0;
    while (digits < text.size && isdigit(text.data[digits]))
        digits++;
    int64_t number;
    if (!text_parse_integer(slice_of(text.data, digits), &number))
        return false;
    struct slice suffix = text_trim(slice_from(text, digits));
    const char *unit = suffix.size > 0 ? memchr(units, toupper(suffix.data[0]), 4) : NULL;
    if (unit)
        suffix = slice_from(suffix, 1);
    if (suffix.size > 0 && !equal_ignoring_case(suffix, "b") &&
        !(unit && equal_ignoring_case(suffix, "ib")))
        return false;
    uint64_t scale = unit ? 1ULL << (10 * (unit - units + 1)) : 1;
    return !__builtin_mul_overflow((uint64_t)number, scale, out);
}

struct slice text_trim(struct slice text)
{
    while (text.size > 0 && isspace(text.data[0]))
        text = slice_from(text, 1);
    while (text.size > 0 && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

struct slice text_split(struct slice *rest, char separator)
{
    struct slice part = *rest;
    const uint8_t *found = part.size > 0 ? memchr(part.data, separator, part.size) : NULL;
    if (found)
        part.size = (size_t)(found - part.data);
    *rest = found ? slice_from(*rest, part.size + 1) : SLICE_NULL;
    return part;
}

void text_put_base64(struct buf *out, struct slice bytes)
{
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t size = MIN(bytes.size - at, 3);
        uint8_t group[4] = {0};
        memcpy(group + 1, bytes.data + at, size);
        uint32_t bits = load_be32(group);
        for (size_t i = 0; i < 4; i++)
            buf_put_byte(out, (uint8_t)(i <= size ? BASE64[bits >> (18 - 6 * i) & 63] : '='));
    }
}

bool text_parse_base64(struct slice text, struct buf *out)
{
    if (text.size % 4 != 0)
        return false;
    for (int i = 0; i < 2 && text.size > 0 && text.data[text.size - 1] == '='; i++)
        text.size--;
    uint32_t bits = 0;
    unsigned count = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(BASE64, text.data[i], 64);
        if (digit == NULL)
            return false;
        bits = bits << 6 | (uint32_t)(digit - BASE64);
        count += 6;
        if (count >= 8) {
            count -= 8;
            buf_put_byte(out, (uint8_t)(bits >> count));
        }
    }
    return true;
}

size_t text_distance(const char *a, const char *b)
{
    size_t size = strlen(b);
    size_t *row = mem_zeroed(size + 1, sizeof *row);
    for (size_t j = 0; j <= size; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t replaced = diagonal + (*a != b[j - 1]);
            size_t shifted = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, shifted);
        }
    }
    size_t distance = row[size];
    free(row);
    return distance;
}
