#include "log/index.h"

static struct index_partition *partition_of(const struct index *index, int32_t partition)
{
    ASSERT(partition >= 0 && partition < index->partition_count);
    return &index->partitions[partition];
}

void index_init(struct index *index, struct index_totals *totals, int32_t partition_count,
                int64_t sequence, const int64_t *offsets)
{
    *index = (struct index){
        .end_sequence = sequence,
        .totals = totals,
        .partition_count = partition_count,
        .partitions = mem_zeroed((size_t)partition_count, sizeof *index->partitions),
    };
    /* Pages that stay untouched cost nothing. */
    for (int32_t i = 0; offsets && i < partition_count; i++)
        if (offsets[i] != 0)
            index->partitions[i].end = offsets[i];
}

void index_grow(struct index *index, int32_t partition_count)
{
    ASSERT(partition_count >= index->partition_count);
    index->partitions =
        mem_resize(index->partitions, (size_t)partition_count, sizeof *index->partitions);
    while (index->partition_count < partition_count)
        index->partitions[index->partition_count++] = (struct index_partition){0};
}

void index_free(struct index *index)
{
    for (int32_t i = 0; i < index->partition_count; i++)
        free(index->partitions[i].ordinals.items);
    free(index->partitions);
    free(index->batches.items);
}

bool index_continues(const struct index *index, const struct log_entry *entry)
{
    return entry->sequence == index->end_sequence && entry->partition >= 0 &&
           entry->partition < index->partition_count &&
           entry->offset == index->partitions[entry->partition].end;
}

void index_add(struct index *index, const struct hot_batch *batch)
{
    ASSERT(index_continues(index, &batch->entry));
    struct index_partition *partition = partition_of(index, batch->entry.partition);
    uint32_t *ordinal = queue_push(&partition->ordinals, sizeof *ordinal);
    *ordinal = index->first_ordinal + index->batches.count;
    *(struct hot_batch *)queue_push(&index->batches, sizeof *batch) = *batch;
    partition->end += batch->entry.record_count;
    index->end_sequence += batch->entry.record_count;
    index->stored_bytes += batch->size;
    index->plain_bytes += batch->entry.plain_size;
    index->totals->batches++;
    index->totals->bytes += batch->size;
    batch->holder->hot_bytes += batch->size;
}

void index_trim(struct index *index, int64_t sequence)
{
    uint32_t count = 0;
    for (; count < index->batches.count; count++) {
        const struct hot_batch *batch = index_at(index, count);
        if (batch->entry.sequence + batch->entry.record_count > sequence)
            break;
        queue_pop(&partition_of(index, batch->entry.partition)->ordinals, 1, sizeof(uint32_t));
        index->stored_bytes -= batch->size;
        index->plain_bytes -= batch->entry.plain_size;
        index->totals->bytes -= batch->size;
        batch->holder->hot_bytes -= batch->size;
    }
    queue_pop(&index->batches, count, sizeof(struct hot_batch));
    index->first_ordinal += count;
    index->totals->batches -= count;
}

void index_relocate(struct hot_batch *batch, struct holder *holder, uint32_t position)
{
    batch->holder->hot_bytes -= batch->size;
    batch->holder = holder;
    batch->position = position;
    holder->hot_bytes += batch->size;
}

/* The first batch whose key, which rises along the batches, is `wanted` or more. A negative
 * `partition` means the whole topic. */
static size_t search(const struct index *index, int32_t partition,
                     int64_t (*key)(const struct hot_batch *), int64_t wanted)
{
    size_t low = 0;
    size_t high = partition < 0 ? index->batches.count : index_partition_size(index, partition);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct hot_batch *batch =
            partition < 0 ? index_at(index, middle) : index_partition_at(index, partition, middle);
        if (key(batch) < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t first_sequence(const struct hot_batch *batch)
{
    return batch->entry.sequence;
}

static int64_t last_offset(const struct hot_batch *batch)
{
    return batch->entry.offset + batch->entry.record_count - 1;
}

static int64_t generation_of(const struct hot_batch *batch)
{
    return batch->holder->file ? (int64_t)batch->holder->number : 0;
}

size_t index_find_sequence(const struct index *index, int64_t sequence)
{
    return search(index, -1, first_sequence, sequence);
}

size_t index_find_generation(const struct index *index, uint64_t generation)
{
    return search(index, -1, generation_of, (int64_t)generation);
}

size_t index_find_offset(const struct index *index, int32_t partition, int64_t offset)
{
    return search(index, partition, last_offset, offset);
}

size_t index_partition_size(const struct index *index, int32_t partition)
{
    return partition_of(index, partition)->ordinals.count;
}

struct hot_batch *index_partition_at(const struct index *index, int32_t partition, size_t place)
{
    const uint32_t *ordinal =
        queue_at(&partition_of(index, partition)->ordinals, place, sizeof *ordinal);
    return index_at(index, *ordinal - index->first_ordinal);
}

struct log_span index_offsets(const struct index *index, int32_t partition)
{
    int64_t end = partition_of(index, partition)->end;
    if (index_partition_size(index, partition) == 0)
        return (struct log_span){end, end};
    return (struct log_span){index_partition_at(index, partition, 0)->entry.offset, end};
}
