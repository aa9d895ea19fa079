/* What consumers ask of cold records: batches from an offset, and offsets by time. */
#include "format/batch/builder.h"
#include "table/cold_reader.h"
#include "table/state.h"

/* A batch is closed at this size. One record that is far larger came compressed, and goes so. */
#define REPLAYED_BATCH_BYTES (256 * KIB)
#define PLAIN_BATCH_BYTES_MAX (4 * MIB)

/* The first file whose records of the partition end after `offset`; the count if there is none. */
static size_t find_file(const cold_files *files, int32_t partition, int64_t offset)
{
    size_t found = files->count;
    size_t low = 0;
    size_t high = files->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        size_t at = middle;
        const struct partition_range *range = NULL;
        while (at < high && (range = cold_file_range(&files->items[at], partition)) == NULL)
            at++;
        if (range && range->offsets.end <= offset) {
            low = at + 1;
            continue;
        }
        found = range ? at : found;
        high = middle;
    }
    return found;
}

/* Points `read` at the first file with a record at or after both its offset and its timestamp.
 * Returns the path, which the caller frees, or NULL if there is no such file. */
static char *aim(struct table *table, struct cold_read *read)
{
    char *path = NULL;
    pthread_mutex_lock(&table->lock);
    size_t index = find_file(&table->files, read->partition, read->offsets.begin);
    for (; path == NULL && index < table->files.count; index++) {
        const struct cold_file *file = &table->files.items[index];
        const struct partition_range *range = cold_file_range(file, read->partition);
        if (range && range->max_timestamp_ms >= read->min_timestamp_ms) {
            read->path = path = mem_copy_text(file->path);
            read->offsets.begin = MAX(read->offsets.begin, range->offsets.begin);
            read->offsets.end = range->offsets.end;
        }
    }
    pthread_mutex_unlock(&table->lock);
    return path;
}

struct fetch {
    struct batch_builder builder;
    size_t room; /* for the open batch and those after it */
    bool must_take;
    bool full;
    int64_t next_offset;
};

static void close_batch(struct fetch *fetch)
{
    size_t size = batch_builder_size(&fetch->builder);
    fetch->room -= MIN(size, fetch->room);
    batch_builder_finish(&fetch->builder, BATCH_NO_PRODUCER,
                         size > PLAIN_BATCH_BYTES_MAX ? BATCH_CODEC_GZIP : BATCH_CODEC_NONE);
}

static bool take_record(void *context, const struct placed_record *placed)
{
    struct fetch *fetch = context;
    size_t size = batch_builder_size_with(&fetch->builder, &placed->record);
    if (size > REPLAYED_BATCH_BYTES) {
        close_batch(fetch);
        size = batch_builder_size_with(&fetch->builder, &placed->record);
    }
    fetch->full = size > fetch->room && !fetch->must_take;
    if (fetch->full)
        return false;
    batch_builder_add(&fetch->builder, &placed->record);
    fetch->must_take = false;
    fetch->next_offset = placed->record.offset + 1;
    return true;
}

bool table_replay(struct table *table, int32_t partition, int64_t offset, size_t bytes_max,
                  bool at_least_one, struct buf *out, struct error *err)
{
    struct fetch fetch = {.room = bytes_max, .must_take = at_least_one, .next_offset = offset};
    batch_builder_init(&fetch.builder, out);
    bool ok = true;
    while (ok && !fetch.full) {
        struct cold_read read = {
            .partition = partition,
            .offsets.begin = fetch.next_offset,
            .sequences = EVERY_SEQUENCE,
            .min_timestamp_ms = INT64_MIN,
        };
        char *path = aim(table, &read);
        if (path == NULL)
            break;
        ok = cold_read(table, &read, take_record, &fetch, err);
        if (ok && !fetch.full && fetch.next_offset != read.offsets.end)
            ok = FAIL(err, ERROR_CORRUPT, "\"%s/%s\" lacks offset %lld of partition %d",
                      table->folder, path, (long long)fetch.next_offset, partition);
        free(path);
    }
    close_batch(&fetch);
    /* What was verified is delivered; the fetch that starts at the damage reports it. */
    return ok || fetch.next_offset > offset;
}

static bool take_first(void *context, const struct placed_record *placed)
{
    *(struct record *)context = placed->record;
    return false;
}

bool table_find_time(struct table *table, int32_t partition, int64_t *timestamp_ms, int64_t *offset,
                     struct error *err)
{
    struct cold_read read = {
        .partition = partition,
        .sequences = EVERY_SEQUENCE,
        .min_timestamp_ms = *timestamp_ms,
    };
    struct record found = {.offset = -1, .timestamp_ms = *timestamp_ms};
    char *path = aim(table, &read);
    bool ok = path == NULL || cold_read(table, &read, take_first, &found, err);
    free(path);
    *offset = found.offset;
    *timestamp_ms = found.timestamp_ms;
    return ok;
}

int64_t table_max_time(struct table *table, int32_t partition)
{
    int64_t max_ms = INT64_MIN;
    pthread_mutex_lock(&table->lock);
    for (size_t i = 0; i < table->files.count; i++) {
        const struct partition_range *range = cold_file_range(&table->files.items[i], partition);
        if (range)
            max_ms = MAX(max_ms, range->max_timestamp_ms);
    }
    pthread_mutex_unlock(&table->lock);
    return max_ms;
}
