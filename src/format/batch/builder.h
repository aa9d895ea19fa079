/* Builds a batch at the end of a buffer, which nothing else may change until it is finished. */
#pragma once

#include "format/batch/batch.h"
#include "format/batch/record.h"

struct batch_builder {
    struct buf *out;
    size_t start;
    uint32_t record_count;
    int64_t base_offset;
    int64_t last_offset;
    int64_t base_timestamp_ms;
    int64_t max_timestamp_ms;
};

/* Writes nothing yet. */
void batch_builder_init(struct batch_builder *builder, struct buf *out);

/* The size of the batch so far, uncompressed; 0 while it has no record. */
size_t batch_builder_size(const struct batch_builder *builder);

/* What that size would be after adding `record`. SIZE_MAX if it needs a new batch, because its
 * offset or timestamp lies too far from the first record's. */
size_t batch_builder_size_with(const struct batch_builder *builder, const struct record *record);

/* The first record gives the base offset. Offsets must rise; a producer counts them from 0. */
void batch_builder_add(struct batch_builder *builder, const struct record *record);

/* Completes the batch, if it has a record. The builder can then take the next batch's records.
 * `attributes` is a batch_codec and any batch_attribute flags. With BATCH_LOG_APPEND_TIME,
 * consumers see the batch's largest timestamp on all of its records. */
void batch_builder_finish(struct batch_builder *builder, struct batch_producer producer,
                          unsigned attributes);
