/* Payloads to columns and back: format/json does that, once the validator has passed them. */
#pragma once

#include "format/typed/language.h"

/* As `struct language` describes them. */
struct codec *json_codec_open(const struct writer_schema *schema,
                              const struct message_path *message, struct column *const *targets);
void json_codec_close(struct codec *codec);
MUST_USE bool json_codec_decode(struct codec *codec, struct slice payload, struct codec_row *out,
                                struct error *err);
MUST_USE bool json_codec_encode(struct codec *codec, size_t row, struct slice layout,
                                struct slice rescued, struct buf *out, struct error *err);
