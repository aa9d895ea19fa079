/* Dates, times and timestamps as ISO 8601 text, in the years 0000 to 9999. */
#pragma once

#include "column/schema.h"

#define TEMPORAL_BYTES_MAX 40

/* Parts of a spelling: six or nine decimals, and a "Z" or "+00:00". */
#define TEMPORAL_MICROS 6U
#define TEMPORAL_NANOS 9U
#define TEMPORAL_UTC (1U << 6)
#define TEMPORAL_NO_OFFSET (5U << 6)

/* Reads all of `text` as the type's days, microseconds or nanoseconds, in UTC if it has a zone.
 * Fails for what would lose precision. `*spelling`, which layouts store, is below 2^24. */
MUST_USE bool temporal_read(enum type type, struct slice text, int64_t *value, uint32_t *spelling);

/* Whether a timestamp lies in those years. */
bool temporal_in_range(int64_t milliseconds);

/* Returns the end of what it wrote, or NULL if the spelling cannot show the value. */
uint8_t *temporal_put(uint8_t *to, enum type type, int64_t value, uint32_t spelling);
