#include "table/starts.h"

#include "table/state.h"

void starts_raise(starts *list, int32_t partition, int64_t offset)
{
    if (offset <= starts_get(list, partition))
        return;
    while (list->count <= (size_t)partition)
        VEC_PUSH(list, 0);
    list->items[partition] = offset;
}

bool starts_keep_any(const starts *list, const struct cold_file *file)
{
    for (size_t i = 0; i < file->ranges.count; i++) {
        const struct partition_range *range = &file->ranges.items[i];
        if (range->offsets.end > starts_get(list, range->partition))
            return true;
    }
    return false;
}

bool starts_keep_all(const starts *list, const struct cold_file *file)
{
    int64_t kept = 0;
    for (size_t i = 0; i < file->ranges.count; i++) {
        const struct partition_range *range = &file->ranges.items[i];
        if (range->offsets.begin >= starts_get(list, range->partition))
            kept += range->record_count;
    }
    return kept == file->row_count;
}

starts starts_copy(struct table *table)
{
    pthread_mutex_lock(&table->lock);
    size_t count = table->starts.count;
    starts copy = {mem_copy(table->starts.items, count * sizeof(int64_t)), count, count};
    pthread_mutex_unlock(&table->lock);
    return copy;
}

bool starts_save(struct table *table, const meta_partitions *raised, struct error *err)
{
    if (raised->count == 0)
        return true;
    if (!meta_save_partitions(table->tables->meta, table->id, raised, err))
        return false;
    pthread_mutex_lock(&table->lock);
    for (size_t i = 0; i < raised->count; i++)
        starts_raise(&table->starts, raised->items[i].number, raised->items[i].start);
    pthread_mutex_unlock(&table->lock);
    return true;
}

int64_t table_start_offset(struct table *table, int32_t partition)
{
    pthread_mutex_lock(&table->lock);
    int64_t start = starts_get(&table->starts, partition);
    pthread_mutex_unlock(&table->lock);
    return start;
}

bool table_delete_records(struct table *table, int32_t partition, int64_t offset, struct error *err)
{
    struct meta_partition raised = {partition, .start = offset};
    if (offset <= table_start_offset(table, partition))
        return true;
    if (!starts_save(table, &(meta_partitions){&raised, 1, 1}, err))
        return false;
    cleaning_hurry(table);
    return true;
}

void table_add_sizes(struct table *table, uint64_t *sizes, int32_t partition_count)
{
    pthread_mutex_lock(&table->lock);
    for (size_t i = 0; i < table->files.count; i++) {
        const partition_ranges *ranges = &table->files.items[i].ranges;
        for (size_t j = 0; j < ranges->count && ranges->items[j].partition < partition_count; j++) {
            const struct partition_range *range = &ranges->items[j];
            sizes[range->partition] +=
                range_size_from(range, starts_get(&table->starts, range->partition));
        }
    }
    pthread_mutex_unlock(&table->lock);
}
