/* The types that only a hint gives: int, decimal, date, time, timestamps and UUID. */
#pragma once

#include "column/schema.h"
#include "format/json/number.h"

/* A decimal's spelling is its least number of decimals, and this if it is a string. */
#define DECIMAL_QUOTED (NUMBER_DECIMALS_MAX + 1U)

struct hinted {
    uint8_t value[16]; /* as the column holds it */
    uint32_t spelling; /* on the way in, the one to keep if it suits */
    bool odd;          /* no spelling gives the token back */
};

/* Each fails if the field cannot hold the value. `text` is a string's value, and is followed by a
 * quote and 8 readable bytes. */
MUST_USE bool hinted_read_string(const struct field *field, struct slice text, struct hinted *out);
MUST_USE bool hinted_read_number(const struct field *field, const struct number *number,
                                 struct hinted *out);

/* Needs NUMBER_ROOM bytes. Returns the token's end, or NULL if the spelling does not suit. */
uint8_t *hinted_put(uint8_t *to, const struct field *field, const uint8_t *value,
                    uint32_t spelling);
