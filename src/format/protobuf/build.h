/* From written values to records, in the order in which they are written. In JSON, well-known types
 * have the forms of json.h and a map is an object; in an option, both are plain messages. What this
 * gives for the JSON of json.h never changes, since stored rows are replayed with it. A failure may
 * leave bytes behind. */
#pragma once

#include "format/protobuf/model.h"

MUST_USE bool proto_build_message(const struct proto_message *message,
                                  const struct proto_value *json, struct buf *out,
                                  struct error *err);

/* All the records of one field. */
MUST_USE bool proto_build_field(const struct proto_field *field, const struct proto_value *value,
                                bool json, struct buf *out, struct error *err);
