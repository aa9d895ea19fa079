#include "format/avro/decimal.h"

#include "base/text.h"

#include <ctype.h>

#define CHUNK_DIGITS 16 /* so that a chunk times 256 fits in 64 bits */
#define CHUNK UINT64_C(10000000000000000)
#define PLAIN_SCALE_MAX 38

/* Digits with no leading zero, so none for 0. */
struct digits {
    bool negative;
    size_t count;
    char text[AVRO_DECIMAL_DIGITS_MAX];
};

static void negate(uint8_t *bytes, size_t size)
{
    unsigned carry = 1;
    for (size_t i = size; i-- > 0;) {
        carry += (uint8_t)~bytes[i];
        bytes[i] = (uint8_t)carry;
        carry >>= 8;
    }
}

void decimal_put_padded(struct buf *out, struct slice bytes, size_t size)
{
    size_t padding = size - bytes.size;
    memset(buf_extend(out, padding), bytes.data[0] & 0x80 ? 0xff : 0, padding);
    buf_put_slice(out, bytes);
}

static bool digits_of(struct slice bytes, size_t count_max, struct digits *out)
{
    uint8_t magnitude[DECIMAL_BYTES_MAX];
    if (bytes.size > sizeof magnitude)
        return false;
    memcpy(magnitude, bytes.data, bytes.size);
    out->negative = bytes.size > 0 && bytes.data[0] & 0x80;
    if (out->negative)
        negate(magnitude, bytes.size);
    char text[DECIMAL_BYTES_MAX * 3];
    size_t start = sizeof text;
    for (size_t first = 0; first < bytes.size;) {
        uint64_t rest = 0;
        for (size_t i = first; i < bytes.size; i++) {
            rest = rest << 8 | magnitude[i];
            magnitude[i] = (uint8_t)(rest / CHUNK);
            rest %= CHUNK;
        }
        for (size_t i = 0; i < CHUNK_DIGITS; i++, rest /= 10)
            text[--start] = (char)('0' + rest % 10);
        while (first < bytes.size && magnitude[first] == 0)
            first++;
    }
    while (start < sizeof text && text[start] == '0')
        start++;
    out->count = sizeof text - start;
    if (out->count > count_max)
        return false;
    memcpy(out->text, text + start, out->count);
    return true;
}

bool decimal_put_text(struct buf *out, struct slice bytes, uint32_t precision, int32_t scale)
{
    struct digits digits;
    if (!digits_of(decimal_trim(bytes), precision ? precision : AVRO_DECIMAL_DIGITS_MAX, &digits))
        return false;
    bool plain =
        scale >= 0 && (precision > 0 || (size_t)scale <= MAX(digits.count, PLAIN_SCALE_MAX));
    size_t decimals = plain ? (size_t)scale : 0;
    size_t whole = digits.count - MIN(digits.count, decimals);
    buf_put_text(out, digits.negative ? "-" : "");
    buf_put(out, whole > 0 ? digits.text : "0", MAX(whole, 1));
    if (decimals > 0) {
        size_t zeros = decimals - (digits.count - whole);
        buf_put_byte(out, '.');
        memset(buf_extend(out, zeros), '0', zeros);
        buf_put(out, digits.text + whole, digits.count - whole);
    }
    if (!plain)
        buf_printf(out, "E%+lld", -(long long)scale);
    return true;
}

/* Sets the digits up to the last that is not 0, the zeros after it, and the scale. */
static bool read_number(struct slice text, struct digits *digits, int64_t *zeros, int64_t *scale)
{
    digits->negative = text.size > 0 && text.data[0] == '-';
    digits->count = 0;
    *zeros = *scale = 0;
    bool pointed = false;
    bool any = false;
    size_t at = digits->negative;
    for (; at < text.size && (isdigit(text.data[at]) || (text.data[at] == '.' && !pointed)); at++) {
        char digit = (char)text.data[at];
        *scale += pointed;
        pointed |= digit == '.';
        any |= digit != '.';
        *zeros += digit == '0' && digits->count > 0;
        if (digit <= '0')
            continue;
        if (digits->count + (size_t)*zeros >= sizeof digits->text)
            return false;
        for (; *zeros > 0; (*zeros)--)
            digits->text[digits->count++] = '0';
        digits->text[digits->count++] = digit;
    }
    if (at == text.size || tolower(text.data[at++]) != 'e')
        return any && at == text.size && (isdigit(text.data[at - 1]) || text.data[at - 1] == '.');
    int64_t exponent;
    at += at + 1 < text.size && text.data[at] == '+' && isdigit(text.data[at + 1]);
    return any && text_parse_integer(slice_from(text, at), &exponent) &&
           !__builtin_sub_overflow(*scale, exponent, scale);
}

bool decimal_read(struct slice text, uint32_t precision, int32_t scale, struct decimal *out)
{
    struct digits digits;
    int64_t zeros;
    int64_t own_scale;
    if (!read_number(text, &digits, &zeros, &own_scale) || own_scale != (int32_t)own_scale)
        return false;
    out->scale = precision > 0 ? scale : (int32_t)own_scale;
    zeros = digits.count > 0 ? zeros + out->scale - own_scale : 0;
    size_t count = digits.count + (size_t)zeros;
    if (zeros < 0 || count > (precision > 0 ? precision : AVRO_DECIMAL_DIGITS_MAX))
        return false;
    size_t size = MIN(count / 2 + 1, sizeof out->bytes);
    memset(out->bytes, 0, size);
    for (size_t i = 0; i < count; i++) {
        unsigned carry = i < digits.count ? digits.text[i] & 15U : 0;
        for (size_t k = size; k-- > 0; carry >>= 8) {
            carry += out->bytes[k] * 10U;
            out->bytes[k] = (uint8_t)carry;
        }
    }
    if (digits.negative)
        negate(out->bytes, size);
    struct slice trimmed = decimal_trim(slice_of(out->bytes, size));
    memmove(out->bytes, trimmed.data, trimmed.size);
    out->size = trimmed.size;
    return true;
}
