/* Names for the fields of a value schema that every engine can tell apart. A field is named as its
 * source is, unless that would clash with another field or with a column of Tarn's or Iceberg's. */
#pragma once

#include "column/schema.h"

#define NAMING_DECODED_KEY "kafka_decoded_key"

/* That struct's source. No JSON key, and no name in a schema, can be this. */
#define NAMING_DECODED_KEY_SOURCE "\xff"

struct naming;

/* Adds fields to a private schema. Fields that are added another way meanwhile are not seen. */
struct naming *naming_open(struct schema *schema);
void naming_close(struct naming *naming);

/* Adds an optional field with a new id to `parent`, a nested field of the schema or of a successor.
 * In a struct it is named after `source`; in a list or map, as Iceberg requires. */
struct field *naming_add_field(struct naming *naming, struct field *parent, struct slice source,
                               enum type type);

/* A rename takes two steps, so that fields can swap names. The first comes before naming_open().
 * The stored name stays. */
void naming_release_name(struct field *field);
void naming_rename(struct naming *naming, const struct field *parent, struct field *field,
                   struct slice source);
