/* The defaults of fields, which a schema gives in JSON. Each value that is looked at is taken from
 * `*budget`, since defaults that leave fields to their own defaults can multiply without end. */
#pragma once

#include "format/avro/schema.h"

/* As Java's library checks it, which takes any string for an enum or a fixed, and a value of any
 * branch for a union. */
MUST_USE bool avro_default_check(const struct avro_member *field, size_t *budget,
                                 struct error *err);

/* Appends the default's encoding. False, with nothing appended, if it is not a value of the type.
 */
MUST_USE bool avro_default_put(const struct avro_member *field, size_t *budget, struct buf *out);

/* The default of a float or a double may be a string, such as "NaN". */
MUST_USE bool avro_default_real(const json_t *value, double *out);
