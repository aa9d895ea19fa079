/* Payloads to and from JSON for people. Both are JSON already, so this checks and tidies. */
#pragma once

#include "format/typed/language.h"

/* Of the defaults that are filled into one payload. */
#define TRANSLATE_DEFAULT_BYTES_MAX (64 * MIB)

/* As `struct language` describes them. */
MUST_USE bool json_schema_to_json(const struct writer_schema *schema,
                                  const struct message_path *message, struct slice payload,
                                  struct buf *out, struct error *err);
MUST_USE bool json_schema_from_json(const struct writer_schema *schema,
                                    const struct message_path *message, struct slice json,
                                    struct buf *out, struct error *err);
