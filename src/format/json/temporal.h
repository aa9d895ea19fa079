/* Dates, times and timestamps as ISO 8601 text, in the years 0000 to 9999. */
#pragma once

#include "column/schema.h"

#define TEMPORAL_BYTES_MAX 40

/* Reads all of `text` as days for a date, and else as microseconds, in UTC if it has a zone. Fails
 * for what would lose precision. `*spelling`, which layouts store, is below 2^24. */
MUST_USE bool temporal_read(enum type type, struct slice text, int64_t *value, uint32_t *spelling);

/* Whether a timestamp lies in those years. */
bool temporal_in_range(int64_t milliseconds);

/* Returns the end of what it wrote, or NULL if the spelling cannot show the value. */
uint8_t *temporal_put(uint8_t *to, enum type type, int64_t value, uint32_t spelling);
