/* Writes the parts of a payload, following the notes that reading it gave. A false result means
 * that the notes do not suit the values. */
#pragma once

#include "format/avro/notes.h"
#include "format/avro/schema.h"

struct output {
    struct buf *buf;
    size_t origin; /* buf->size less this is an offset in the payload; it may have wrapped */
    const struct note *notes; /* those that are still ahead */
    size_t note_count;
};

/* Takes the note for what is written next, if it has one. */
static inline bool output_take_note(struct output *out, uint64_t *value)
{
    if (LIKELY(out->note_count == 0) || out->notes->offset != out->buf->size - out->origin)
        return false;
    *value = out->notes++->value;
    out->note_count--;
    return true;
}

/* Starts a block, of `*count` of the items that are `left`. The last has none. */
MUST_USE bool output_block(struct output *out, size_t left, size_t *count);

/* `bytes` are trimmed. */
MUST_USE bool output_decimal(struct output *out, const struct avro_type *type, struct slice bytes);

/* A decimal or a big-decimal. Also false if the type cannot hold the number. */
MUST_USE bool output_decimal_text(struct output *out, const struct avro_type *type,
                                  struct slice text);
