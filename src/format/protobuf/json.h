/* Payloads as JSON. It is Protobuf's own JSON mapping, with the fields' declared names and the
 * defaults spelled out, but for this: 64-bit integers are numbers, an unknown enum number is a
 * string of digits, and Any and FieldMask are ordinary messages. Keys keep the payload's order, so
 * that build.h can give its bytes back. Unknown fields are left out. A failure appends nothing. */
#pragma once

#include "format/protobuf/model.h"

/* For a message inside `depth` others. If `only` is set, the payload holds just the records of that
 * repeated field of the message, and the JSON is its value. */
MUST_USE bool proto_to_json(const struct proto_message *message, const struct proto_field *only,
                            struct slice payload, size_t depth, struct buf *out, struct error *err);

/* The reverse, with no more checks than it takes to write the records. */
MUST_USE bool proto_from_json(const struct proto_message *message, const struct proto_field *only,
                              struct slice json, struct buf *out, struct error *err);
