/* The compression of a batch's records. */
#pragma once

#include "format/batch/batch.h"

/* The libraries' contexts, kept from one batch to the next. */
struct batch_decompressor;

struct batch_decompressor *batch_decompressor_open(void);
void batch_decompressor_close(struct batch_decompressor *codecs);

/* Replaces the content of `out`. Memory grows with what is really produced, up to
 * `bytes_max`. Several frames in a row are one stream. */
MUST_USE bool batch_decompress(struct batch_decompressor *codecs, enum batch_codec codec,
                               struct slice packed, size_t bytes_max, struct buf *out,
                               struct error *err);

/* Appends to `out`. */
void batch_compress(enum batch_codec codec, struct slice plain, struct buf *out);
