/* The values of Avro's dates, times and timestamps as ISO 8601 text. */
#pragma once

#include "format/avro/schema.h"

/* Appends a JSON string. False, with nothing appended, outside the years 0000 to 9999 or the day.
 */
MUST_USE bool moment_put(struct buf *out, const struct avro_annotation *annotation, int64_t value);

/* False also if the text is more precise than the type, or out of its range. */
MUST_USE bool moment_read(struct slice text, const struct avro_annotation *annotation,
                          int64_t *out);
