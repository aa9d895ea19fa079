/* A state is stored as zigzag varints: epoch, next sequence, time, then each recent batch's base
 * sequence, record count and base offset. */
#include "log/producer.h"

#include "base/reader.h"

enum producer_verdict producer_check(const struct producer_state *state,
                                     const struct batch_header *batch, int64_t *first_offset)
{
    struct batch_producer producer = batch->producer;
    if (state == NULL)
        return PRODUCER_ACCEPT;
    if (producer.epoch < state->epoch)
        return PRODUCER_FENCED;
    if (producer.epoch > state->epoch)
        return producer.base_sequence == 0 ? PRODUCER_ACCEPT : PRODUCER_OUT_OF_ORDER;
    for (size_t i = 0; i < state->recent_count; i++) {
        const struct producer_batch *recent = &state->recent[i];
        if (recent->base_sequence == producer.base_sequence &&
            recent->record_count == batch->record_count) {
            *first_offset = recent->base_offset;
            return PRODUCER_DUPLICATE;
        }
    }
    return producer.base_sequence == state->next_sequence ? PRODUCER_ACCEPT : PRODUCER_OUT_OF_ORDER;
}

struct producer_state producer_expecting(const struct batch_header *batch, int64_t now_ms)
{
    return (struct producer_state){
        .epoch = batch->producer.epoch,
        .next_sequence = batch->producer.base_sequence,
        .last_append_ms = now_ms,
    };
}

struct producer_state producer_advance(const struct producer_state *state,
                                       const struct batch_header *batch, int64_t now_ms)
{
    struct producer_state next = producer_expecting(batch, now_ms);
    if (state && state->epoch == next.epoch && state->next_sequence == next.next_sequence) {
        next.recent_count = MIN(state->recent_count, PRODUCER_RECENT_BATCHES - 1);
        memcpy(&next.recent[1], state->recent, next.recent_count * sizeof *state->recent);
    }
    next.recent[0] =
        (struct producer_batch){next.next_sequence, batch->record_count, batch->base_offset};
    next.recent_count++;
    /* After INT32_MAX comes 0. */
    next.next_sequence = (int32_t)(((int64_t)next.next_sequence + batch->record_count) & INT32_MAX);
    return next;
}

void producer_encode(const struct producer_state *state, struct buf *out)
{
    buf_put_zigzag(out, state->epoch);
    buf_put_zigzag(out, state->next_sequence);
    buf_put_zigzag(out, state->last_append_ms);
    for (size_t i = 0; i < state->recent_count; i++) {
        buf_put_zigzag(out, state->recent[i].base_sequence);
        buf_put_zigzag(out, state->recent[i].record_count);
        buf_put_zigzag(out, state->recent[i].base_offset);
    }
}

bool producer_decode(struct slice bytes, struct producer_state *out)
{
    struct reader r = reader_of(bytes);
    *out = (struct producer_state){0};
    out->epoch = (int16_t)reader_zigzag(&r);
    out->next_sequence = (int32_t)reader_zigzag(&r);
    out->last_append_ms = reader_zigzag(&r);
    while (r.left > 0 && out->recent_count < PRODUCER_RECENT_BATCHES) {
        struct producer_batch *recent = &out->recent[out->recent_count++];
        recent->base_sequence = (int32_t)reader_zigzag(&r);
        recent->record_count = (int32_t)reader_zigzag(&r);
        recent->base_offset = reader_zigzag(&r);
    }
    return reader_finished(&r);
}
