/* Values as the JSON that people read and write, which free-form columns hold too. */
#pragma once

#include "format/avro/input.h"
#include "format/avro/output.h"

/* Reads a value that is inside `depth` others, and appends its text. */
MUST_USE bool avro_json_put(struct input *in, const struct avro_type *type, size_t depth,
                            struct buf *out);

/* The reverse, with the notes that it took. Takes nothing for granted about `text`. */
MUST_USE bool avro_json_replay(struct output *out, const struct avro_type *type, struct slice text);

/* These two are those of struct language. */
MUST_USE bool avro_to_json(const struct writer_schema *schema, const struct message_path *message,
                           struct slice payload, struct buf *out, struct error *err);
MUST_USE bool avro_from_json(const struct writer_schema *schema, const struct message_path *message,
                             struct slice json, struct buf *out, struct error *err);
