/* Payloads to columns and back. The functions are those of struct language. */
#pragma once

#include "format/avro/input.h"
#include "format/avro/plan.h"

struct avro_codec {
    struct codec base;
    struct arena arena;
    const struct step *root;
    struct input input;
    size_t row_bytes;
    struct buf layout;
    notes encoding_notes;

    /* For free-form parts. */
    struct buf text;
    struct buf stored_text;
    struct buf encoded;
};

static inline struct avro_codec *avro_codec_of(struct codec *codec)
{
    return CONTAINER_OF(codec, struct avro_codec, base);
}

MUST_USE bool avro_outline(const struct writer_schema *schema, const struct message_path *message,
                           struct arena *arena, struct outline **out, struct error *err);

struct codec *avro_codec_open(const struct writer_schema *schema,
                              const struct message_path *message, struct column *const *targets);
void avro_codec_close(struct codec *codec);

MUST_USE bool avro_decode(struct codec *codec, struct slice payload, struct codec_row *out,
                          struct error *err);
MUST_USE bool avro_encode(struct codec *codec, size_t row, struct slice layout,
                          struct slice rescued, struct buf *out, struct error *err);

/* Reads a value from the codec's input into the step's column, as the slot of that number. */
MUST_USE bool avro_decode_step(struct avro_codec *codec, const struct step *step, size_t slot);
