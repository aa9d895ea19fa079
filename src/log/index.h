/* One topic's hot batches, by sequence and by partition and offset. The caller locks. */
#pragma once

#include "log/holder.h"
#include "log/log.h"
#include "log/queue.h"

struct hot_batch {
    struct log_entry entry;
    int64_t max_timestamp_ms;
    int64_t append_ms;
    struct holder *holder;
    uint32_t position;
    uint32_t size;
};

/* What a batch costs in memory, with the slack of the arrays. */
#define INDEX_BYTES_PER_BATCH ((sizeof(struct hot_batch) + sizeof(uint32_t)) * 3 / 2)

struct index_partition {
    int64_t end;
    int64_t staged;        /* records past `end` in the commit that is under way */
    struct queue ordinals; /* of its batches */
};

/* Sums over all topics. */
struct index_totals {
    uint64_t batches;
    uint64_t bytes;
};

struct index {
    struct queue batches;
    uint32_t first_ordinal; /* batches are numbered as they come, wrapping around */
    int64_t end_sequence;
    uint64_t stored_bytes;
    uint64_t plain_bytes;
    struct index_totals *totals;
    int32_t partition_count;
    struct index_partition *partitions;
};

void index_init(struct index *index, struct index_totals *totals, int32_t partition_count,
                int64_t sequence, const int64_t *offsets);

/* Adds empty partitions, up to `partition_count` in all. */
void index_grow(struct index *index, int32_t partition_count);

/* Leaves the holders and totals counting its batches, which are still hot on disk. */
void index_free(struct index *index);

/* Whether the batch starts where its topic and its partition end, as index_add() requires. */
bool index_continues(const struct index *index, const struct log_entry *entry);
void index_add(struct index *index, const struct hot_batch *batch);

/* Drops the batches that end at or before `sequence`. */
void index_trim(struct index *index, int64_t sequence);

/* Notes that a batch now lies elsewhere. */
void index_relocate(struct hot_batch *batch, struct holder *holder, uint32_t position);

static inline struct hot_batch *index_at(const struct index *index, size_t place)
{
    return queue_at(&index->batches, place, sizeof(struct hot_batch));
}

/* The place of the first batch that starts at or after `sequence`. */
size_t index_find_sequence(const struct index *index, int64_t sequence);

/* The place of the first batch in a segment of this generation or a later one. Batches in log files
 * come before all of those. */
size_t index_find_generation(const struct index *index, uint64_t generation);

size_t index_partition_size(const struct index *index, int32_t partition);
struct hot_batch *index_partition_at(const struct index *index, int32_t partition, size_t place);
struct log_span index_offsets(const struct index *index, int32_t partition);

/* The place, within the partition, of the first batch that ends after `offset`. */
size_t index_find_offset(const struct index *index, int32_t partition, int64_t offset);
