/* UUIDs as the strings that hold them. */
#pragma once

#include "base/buf.h"

/* Takes 32 hexadecimal digits, with all four hyphens or none. `*spelling` is an enum uuid_spelling,
 * or negative where the cases are mixed. */
MUST_USE bool uuid_text_read(struct slice text, uint8_t out[16], int *spelling);

void uuid_text_put(struct buf *out, const uint8_t bytes[16], unsigned spelling);
