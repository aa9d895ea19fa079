/* Decimals of any width, between their text and the big-endian two's complement that Avro has. */
#pragma once

#include "base/buf.h"
#include "format/avro/limits.h"

/* Of the widest: a digit takes less than half a byte. */
#define DECIMAL_BYTES_MAX (AVRO_DECIMAL_DIGITS_MAX / 2)

/* What a decimal's text may have beyond its precision, or beyond three characters for each byte of
 * a big-decimal. */
#define DECIMAL_TEXT_EXTRA_BYTES 48

struct decimal {
    int32_t scale;
    size_t size; /* the least that holds it */
    uint8_t bytes[DECIMAL_BYTES_MAX];
};

/* Without the leading bytes that only repeat the sign. */
static inline struct slice decimal_trim(struct slice bytes)
{
    while (bytes.size > 1 && bytes.data[0] == (bytes.data[1] & 0x80 ? 0xff : 0))
        bytes = slice_of(bytes.data + 1, bytes.size - 1);
    return bytes;
}

/* Appends trimmed bytes, which `size` has room for, after as many as repeat their sign. */
void decimal_put_padded(struct buf *out, struct slice bytes, size_t size);

/* Appends a JSON number that shows the scale: 1.50, or 15E+3. A `precision` of 0 is a
 * big-decimal's, which has an exponent also where many zeros would lead. False if there are too
 * many digits. */
MUST_USE bool decimal_put_text(struct buf *out, struct slice bytes, uint32_t precision,
                               int32_t scale);

/* Reads a number, which keeps its own scale if `precision` is 0. False if it would change. */
MUST_USE bool decimal_read(struct slice text, uint32_t precision, int32_t scale,
                           struct decimal *out);
