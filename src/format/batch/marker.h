/* A transaction's marker: a control batch of one record, whose fields are big-endian.
 *
 *   key    int16 version, 0;  int16 type, 0 to abort and 1 to commit
 *   value  int16 version, 0;  int32 the coordinator's epoch */
#pragma once

#include "format/batch/batch.h"

#define BATCH_MARKER_BYTES 78

struct batch_marker {
    int64_t producer_id;
    int16_t producer_epoch;
    bool commits;
    int32_t coordinator_epoch;
    int64_t timestamp_ms;
};

/* Appends BATCH_MARKER_BYTES, with a base offset of 0. */
void batch_put_marker(struct buf *out, const struct batch_marker *marker);

/* False unless `bytes` are one intact marker. */
MUST_USE bool batch_read_marker(struct slice bytes, struct batch_marker *out);
