/* JSON records into columns, directed by a schema. Its root's children are the value's fields.
 * What a record gives depends on the schema and its bytes alone: not on earlier records, and not on
 * the processor. One thread at a time. */
#pragma once

#include "column/column.h"
#include "format/json/binding.h"
#include "format/json/limits.h"

struct json_decoder;

/* The slices are valid until the next call. */
struct json_row {
    /* False for what is not one JSON object in valid UTF-8, or is past a limit. Every field is then
     * null, the slices are null, and `exact` and `outgrown` are false. */
    bool decoded;
    bool exact;           /* json_encode() gives back the input */
    bool outgrown;        /* json_infer() on this record would change the schema */
    struct slice layout;  /* null unless exact */
    struct slice rescued; /* null, or a JSON object from paths to the values that fit no column */
    size_t bytes;         /* about what the row takes in the columns, once they are padded */
};

/* `schema` must outlive the decoder and not change. */
struct json_decoder *json_decoder_open(const struct schema *schema);
void json_decoder_close(struct json_decoder *decoder);

/* Before the first record. Then no row is `outgrown`, an integer's column also takes 1.0, and a
 * time's takes one in UTC. */
void json_decoder_bind(struct json_decoder *decoder, const struct json_binding *bindings);

/* Turns off the vector instructions that not every processor has. */
void json_decoder_use_portable(struct json_decoder *decoder);

/* Appends one valid slot to `root`, a column of the schema's root, whose children may fall behind.
 * Unless `text` is null, BUF_PADDING bytes past its end must be readable. */
void json_decode(struct json_decoder *decoder, struct slice text, struct column *root,
                 struct json_row *out);
