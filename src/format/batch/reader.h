/* Reads the records of one batch after another, reusing its memory. One thread at a time.
 *
 *     struct batch_reader reader = {0};
 *     if (batch_reader_open(&reader, bytes, err))
 *         for (struct record record; batch_reader_next(&reader, &record);)
 *             use(&record);
 *     batch_reader_free(&reader);
 */
#pragma once

#include "format/batch/batch.h"
#include "format/batch/record.h"

struct batch_reader {
    size_t plain_bytes_max; /* to decompress; 0 for BATCH_PLAIN_BYTES_MAX */
    struct batch_header header;
    struct buf plain;                  /* the decompressed records */
    struct reader rest;                /* those not yet read */
    struct batch_decompressor *codecs; /* made when first needed */
    int64_t max_timestamp_ms;          /* of the records; INT64_MIN if there is none */
    int64_t min_timestamp_ms;          /* INT64_MAX if there is none */
    bool lacks_key;                    /* some record does */
    bool consecutive;                  /* their offset deltas are 0, 1, 2 and so on */
};

/* Checks the checksum and the form of every record, so reading them cannot fail. Unlike
 * batch_validate() it takes whatever a broker may send, such as gaps between offsets.
 *
 * Records point into `bytes` or into the reader, and last until the next open. If `bytes` lie in a
 * `struct buf`, so do they: BUF_PADDING bytes past the end of each slice are readable. */
MUST_USE bool batch_reader_open(struct batch_reader *reader, struct slice bytes, struct error *err);

/* The same without the checks, for a batch that passed them once and whose checksum has just been
 * verified. It leaves the fields from `max_timestamp_ms` on unset. */
MUST_USE bool batch_reader_open_checked(struct batch_reader *reader, struct slice bytes,
                                        struct error *err);

/* False after the last record. The timestamp is the one that a consumer would see. */
bool batch_reader_next(struct batch_reader *reader, struct record *out);

void batch_reader_free(struct batch_reader *reader);
