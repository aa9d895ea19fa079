/* Escapes in strings. A record has one style: the classes of characters that it escapes although
 * JSON does not ask for that, or escapes in the long form although there is a short one. */
#pragma once

#include "base/buf.h"
#include "format/json/vector.h"

#define ESCAPE_BYTES_MAX 12 /* of one character */

/* Stored in layouts. */
enum escape_class {
    ESCAPE_BMP = 1 << 0,        /* above ASCII, and in neither of the next two */
    ESCAPE_SEPARATORS = 1 << 1, /* U+2028 and U+2029 */
    ESCAPE_ASTRAL = 1 << 2,     /* past U+FFFF */
    ESCAPE_UPPER_HEX = 1 << 3,
    ESCAPE_HTML = 1 << 4, /* < > & */
    ESCAPE_SLASH = 1 << 5,
    ESCAPE_LONG_RARE = 1 << 6,  /* backspace and form feed */
    ESCAPE_LONG_SPACE = 1 << 7, /* tab, line feed and carriage return */
    ESCAPE_LONG_QUOTE = 1 << 8,
    ESCAPE_DELETE = 1 << 9,
    ESCAPE_APOSTROPHE = 1 << 10,
    ESCAPE_EQUALS = 1 << 11,
    ESCAPE_PLUS = 1 << 12, /* and the backtick */
    ESCAPE_STYLES = 1 << 13,

    ESCAPE_ABOVE_ASCII = ESCAPE_BMP | ESCAPE_SEPARATORS | ESCAPE_ASTRAL,
};

enum {
    HEX_DIGIT = 0x10,
    HEX_LOWER = 0x20,
    HEX_UPPER = 0x40
};

/* A hexadecimal digit's value plus its kind, and 0 for other bytes. */
extern const uint8_t ESCAPE_HEX[256];

static inline const char *escape_hex_digits(bool upper)
{
    return upper ? "0123456789ABCDEF" : "0123456789abcdef";
}

/* What the escapes of a record have shown so far. Starts zeroed. */
struct escape_notes {
    unsigned used;       /* classes that the style must have */
    unsigned avoided;    /* classes that it must not have */
    bool irregular;      /* no style writes one of them */
    bool lone_surrogate; /* one was read as U+FFFD; the caller resets this */
};

/* Reads the escape at `at`, a backslash in text that ends in a control character or quote. Writes
 * up to 4 bytes at `*to` and advances it. Returns the escape's end, or NULL if it is invalid. */
const uint8_t *escape_read(const uint8_t *at, uint8_t **to, struct escape_notes *notes);

/* Appends the value of a valid string token, and returns the token's end. */
const uint8_t *escape_read_string(const uint8_t *token, struct buf *out);

/* Finds the style of a valid record whose escapes are noted. `prefer_ascii` settles what the record
 * leaves open. Fails if no style writes all of its strings. */
MUST_USE bool escape_find_style(const struct escape_notes *notes, struct slice record,
                                bool is_ascii, bool prefer_ascii, unsigned *style);

/* The classes that change how some character of `text` is written. */
unsigned escape_classes_of(struct slice text);

/* The bytes that start a character which `style` may escape. */
struct vector_set escape_stops(unsigned style);

/* Writes the first character of `*text` as `style` does, and moves past it. */
uint8_t *escape_put(uint8_t *to, struct slice *text, unsigned style);

/* Appends all of `text` in the style 0, without quotes, and with U+FFFD for invalid UTF-8. */
void escape_put_all(struct buf *out, struct slice text);
