/* JSON text to variants and back.
 *
 * An integer becomes the smallest integer that holds it. Any other number without an exponent
 * becomes a decimal, with its trailing zeros, if it has at most 38 digits. The rest become doubles
 * if those print as the same digits, or else decimals if they fit. Keys keep their order. */
#pragma once

#include "format/json/style.h"
#include "format/variant/builder.h"

/* Starts zeroed, and keeps its memory from one call to the next. One thread at a time. */
struct json_variant {
    struct variant_builder builder;
    struct buf text;
    VEC(uint64_t) order;
};

struct variant_notes {
    /* What a variant cannot hold is there as a string of its JSON text: a number that is neither a
     * double nor a decimal, a string or key with a lone surrogate, or the whole if it has more than
     * VARIANT_VALUES_MAX values. */
    bool has_text;
    struct style style; /* the likeliest to give the text back */
};

/* Appends the variant of one valid value, which no white space surrounds and no digit, point or
 * exponent follows. 8 bytes past it are readable. */
struct variant_notes json_to_variant(struct json_variant *state, struct slice json,
                                     struct buf *out);

/* Appends the text of any writer's variant. Dates, times and UUIDs become strings, binaries base64,
 * and what is not finite "NaN", "Infinity" or "-Infinity". Fails, and appends nothing, if it is
 * damaged, deeper than JSON_NESTING_MAX or longer than JSON_RECORD_BYTES_MAX. */
MUST_USE bool json_from_variant(struct json_variant *state, struct slice variant,
                                struct style style, struct buf *out);

void json_variant_free(struct json_variant *state);
