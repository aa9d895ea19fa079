/* Rows back into the JSON records that they were decoded from. One thread at a time. */
#pragma once

#include "column/column.h"
#include "format/json/binding.h"

/* Stored in files. What a released version writes for a row and a layout never changes. */
#define JSON_ENCODER_VERSION 1

struct json_encoder;

/* `schema` is the one that the rows were decoded with, or a later one that only added fields. It
 * must outlive the encoder and not change. */
struct json_encoder *json_encoder_open(const struct schema *schema);
void json_encoder_close(struct json_encoder *encoder);

/* Before the first row, as the decoder was bound. */
void json_encoder_bind(struct json_encoder *encoder, const struct json_binding *bindings);

/* Turns off the vector instructions that not every processor has. */
void json_encoder_use_portable(struct json_encoder *encoder);

/* Appends the record of an exact row. `root` is a finished column of the schema's root. A layout
 * that does not suit the row is ERROR_CORRUPT, and leaves `out` as it was. */
MUST_USE bool json_encode(struct json_encoder *encoder, const struct column *root, size_t row,
                          struct slice layout, struct slice rescued, struct buf *out,
                          struct error *err);
