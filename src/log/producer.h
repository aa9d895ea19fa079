/* Idempotence, by Kafka's rules, for one producer on one partition. Pure functions, so that every
 * WAL class decides alike. */
#pragma once

#include "format/batch/batch.h"

/* As many as a client may have in flight. */
#define PRODUCER_RECENT_BATCHES 5

struct producer_state {
    int16_t epoch;
    uint8_t recent_count;
    int32_t next_sequence;
    int64_t last_append_ms;
    struct producer_batch {
        int32_t base_sequence;
        int32_t record_count;
        int64_t base_offset;
    } recent[PRODUCER_RECENT_BATCHES]; /* the newest first */
};

enum producer_verdict {
    PRODUCER_ACCEPT,
    PRODUCER_DUPLICATE,
    PRODUCER_OUT_OF_ORDER,
    PRODUCER_FENCED,
};

/* `state` is NULL for an unknown producer, which may start anywhere, since it may have been
 * forgotten. A duplicate sets `*first_offset` to the offset of its first copy. */
enum producer_verdict producer_check(const struct producer_state *state,
                                     const struct batch_header *batch, int64_t *first_offset);

/* The state after an accepted batch, whose base offset is set. `state` may be NULL. */
struct producer_state producer_advance(const struct producer_state *state,
                                       const struct batch_header *batch, int64_t now_ms);

/* The state that accepts this batch next, and none that follows it. */
struct producer_state producer_expecting(const struct batch_header *batch, int64_t now_ms);

void producer_encode(const struct producer_state *state, struct buf *out);
MUST_USE bool producer_decode(struct slice bytes, struct producer_state *out);
