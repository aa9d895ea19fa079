/* Random JSON records in every spelling, and schemas as text. */
#pragma once

#include "base/buf.h"
#include "base/random.h"
#include "column/schema.h"

/* Types for the keys under which samples mostly have values to match. */
extern const char JSON_SAMPLE_HINTS[];

/* Replaces what `out` holds with a valid object. Most keep to one style, as a serializer does. */
void json_sample(struct random *random, struct buf *out);

/* Makes a few small edits, which may or may not leave JSON. */
void json_sample_mutate(struct random *random, struct buf *text);

/* Such as "a long=>double, b list<struct<c! uuid>>", where "!" marks a declared field and "=>" a
 * successor. Valid until the next call. */
const char *json_sample_describe(const struct schema *schema);
