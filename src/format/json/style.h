/* How the text of a variant or a shape is written. Layouts store it, as one number. */
#pragma once

#include "base/buf.h"
#include "format/json/number.h"

#define STYLE_BITS 18

/* A zeroed struct is what JSON.stringify() writes. */
struct style {
    bool comma_space;
    bool colon_space;
    enum number_dialect dialect;
    unsigned escapes; /* of `enum escape_class` */
};

uint32_t style_pack(struct style style);

/* Takes the lowest STYLE_BITS. Fails if no style has that number. */
MUST_USE bool style_unpack(uint32_t number, struct style *out);

void style_put_comma(struct buf *out, const struct style *style);
void style_put_string(struct buf *out, const struct style *style, struct slice text);

/* With its colon. */
void style_put_key(struct buf *out, const struct style *style, struct slice key);

/* `value` is finite. */
void style_put_double(struct buf *out, const struct style *style, double value);

/* The first of the dialects that have a bit here, or the first of all. */
static inline enum number_dialect style_dialect(unsigned dialects)
{
    return dialects ? (enum number_dialect)__builtin_ctz(dialects) : DIALECT_JAVASCRIPT;
}
