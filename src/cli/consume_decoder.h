/* Turns records that have a registered schema into JSON, for `tarn consume`. It asks the server and
 * the registry only when a record calls for it, and warns once on stderr of what it cannot decode.
 * Blocks. */
#pragma once

#include "cli/command.h"
#include "format/batch/record.h"

/* When more schemas than this are remembered, found or not, all are forgotten. */
#define DECODER_SCHEMAS_MAX 1000

/* How long it holds that the registry is down, or that the topic has no subject. */
#define DECODER_PAUSE_MS 10000

struct decoder;

struct decoder *decoder_open(struct invocation *call, const char *topic);
void decoder_close(struct decoder *decoder);

/* Each appends compact JSON; or is false, having appended nothing, if the bytes are to be shown. */
bool decoder_put_value(struct decoder *decoder, int32_t partition, const struct record *record,
                       struct buf *out);
bool decoder_put_key(struct decoder *decoder, int32_t partition, const struct record *record,
                     struct buf *out);
