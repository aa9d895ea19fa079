/* UTF-8 as Unicode defines it: no overlong forms, no surrogates, nothing past U+10FFFF. */
#pragma once

#include "base/buf.h"

#define UTF8_BYTES_MAX 4

/* The size of the character that starts `text`, or 0 if there is no valid one. */
size_t utf8_decode(struct slice text, uint32_t *code_point);

/* Returns the number of bytes written. */
size_t utf8_encode(uint32_t code_point, uint8_t *to);

bool utf8_valid(struct slice text);

/* Appends `text` with U+FFFD for each invalid byte. */
void utf8_repair(struct slice text, struct buf *out);

/* The longest start of valid `text` that fits in `size_max` bytes and splits no character. */
struct slice utf8_truncate(struct slice text, size_t size_max);
