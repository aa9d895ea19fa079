/* Small conversions between values and the text that people and protocols write. */
#pragma once

#include "base/buf.h"

/* An optional minus sign and decimal digits, nothing else. */
MUST_USE bool text_parse_integer(struct slice text, int64_t *out);

/* Bytes, with an optional K, M, G or T, which may be followed by "B" or "iB". All are binary. */
MUST_USE bool text_parse_size(struct slice text, uint64_t *out);

/* Without ASCII white space at either end. */
struct slice text_trim(struct slice text);

/* Returns what comes before the first `separator`, or everything, and moves `*rest` past it.
 * `*rest` is null once the last part was returned. */
struct slice text_split(struct slice *rest, char separator);

void text_put_base64(struct buf *out, struct slice bytes);
MUST_USE bool text_parse_base64(struct slice text, struct buf *out);

/* The number of single-character edits from one to the other, for "did you mean". */
size_t text_distance(const char *a, const char *b);
