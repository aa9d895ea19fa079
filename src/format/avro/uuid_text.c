#include "format/avro/uuid_text.h"

#include "format/avro/notes.h"
#include "format/json/escape.h"

/* Where each byte's two digits are, with hyphens. */
static const uint8_t PLACES[16] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};

bool uuid_text_read(struct slice text, uint8_t out[16], int *spelling)
{
    const uint8_t *at = text.data;
    bool bare = text.size == 32;
    if (!bare &&
        (text.size != 36 || at[8] != '-' || at[13] != '-' || at[18] != '-' || at[23] != '-'))
        return false;
    unsigned kinds = 0;
    bool valid = true;
    for (size_t i = 0; i < 16; i++) {
        const uint8_t *pair = at + (bare ? 2 * i : PLACES[i]);
        unsigned high = ESCAPE_HEX[pair[0]];
        unsigned low = ESCAPE_HEX[pair[1]];
        valid &= high * low != 0;
        kinds |= high | low;
        out[i] = (uint8_t)(high << 4 | (low & 15));
    }
    *spelling = (kinds & HEX_UPPER ? SPELLING_UPPER : 0) | (bare ? SPELLING_BARE : 0);
    if ((kinds & HEX_UPPER) && (kinds & HEX_LOWER))
        *spelling = -1;
    return valid;
}

void uuid_text_put(struct buf *out, const uint8_t bytes[16], unsigned spelling)
{
    const char *hex = escape_hex_digits(spelling & SPELLING_UPPER);
    bool bare = spelling & SPELLING_BARE;
    size_t size = bare ? 32 : 36;
    uint8_t *to = memset(buf_extend(out, size), '-', size);
    for (size_t i = 0; i < 16; i++) {
        uint8_t *pair = to + (bare ? 2 * i : PLACES[i]);
        pair[0] = (uint8_t)hex[bytes[i] >> 4];
        pair[1] = (uint8_t)hex[bytes[i] & 15];
    }
}
