/* What the decoder and the encoder share. plan.h describes layouts. */
#pragma once

#include "format/protobuf/plan.h"

struct note {
    uint64_t ordinal;
    struct slice script;
};

struct proto_codec {
    struct codec base;
    struct arena arena;
    struct plan *plan;
    struct column *root;
    size_t leaf_count;

    /* Of the row in hand. */
    uint64_t ordinal; /* of the next message */
    struct error *err;
    struct proto_trail trail;

    /* While it is decoded. */
    bool tidied; /* the payload is a tidy one */
    bool exact;
    bool malformed; /* a varint did not end */
    size_t cells;
    size_t spelled; /* bytes of constants' names and of JSON */
    struct buf layout;
    struct buf tidy;

    /* While it is encoded. */
    VEC(struct note) notes; /* by ordinal */
    size_t next_note;

    /* Scratch. */
    struct buf script;
    struct buf text;
    struct buf rebuilt;
    VEC(struct slice) keys;
};

MUST_USE bool proto_decode(struct codec *base, struct slice payload, struct codec_row *out,
                           struct error *err);
MUST_USE bool proto_encode(struct codec *base, size_t row, struct slice layout,
                           struct slice rescued, struct buf *out, struct error *err);

/* The decoder's rarer parts. */

/* Moves `script` to the layout, as the note of this message. */
void proto_add_note(struct proto_codec *codec, uint64_t ordinal);

/* Adds the note for a message that was decoded. */
void proto_note_message(struct proto_codec *codec, const struct plan *plan, uint64_t ordinal,
                        struct slice message);

/* Appends the JSON of one message or, for SHAPE_TEXT, of all the step's records. */
MUST_USE bool proto_append_json(struct proto_codec *codec, const struct plan *plan,
                                const struct step *step, struct slice bytes);

MUST_USE bool proto_append_decimal(struct proto_codec *codec, const struct step *step,
                                   struct slice message);

/* Whether two of a map's keys, from `start` on, are the same. */
bool proto_has_repeated_key(struct proto_codec *codec, const struct column *keys, size_t start);

MUST_USE bool proto_fail_too_large(struct proto_codec *codec);
