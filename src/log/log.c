#include "base/clock.h"
#include "base/logging.h"
#include "log/internal.h"

#define PRODUCER_ID_BLOCK 1000

bool log_open(const struct log_options *options, struct log **out, struct error *err)
{
    *out = NULL;
    if (!fs_make_folders(options->fs, options->dir, err))
        return false;
    struct log *log = mem_zeroed(1, sizeof *log);
    wal_init(&log->wal, options->fs, options->dir);
    log->options = *options;
    log->options.dir = log->wal.dir;
    log->options.segment_bytes = MIN(options->segment_bytes, LOG_SEGMENT_BYTES_MAX);
    if (options->wait_ms_max == 0)
        log->options.wait_ms_max = LOG_WAIT_MS_MAX;
    if (options->idle_ms == 0)
        log->options.idle_ms = LOG_IDLE_MS;
    pthread_mutex_init(&log->producer_ids_lock, NULL);
    pthread_mutex_init(&log->keeper_lock, NULL);
    pthread_mutex_init(&log->commit_lock, NULL);
    pthread_mutex_init(&log->lock, NULL);
    pthread_cond_init(&log->wal_wake, NULL);
    pthread_cond_init(&log->keeper_wake, NULL);
    producers_init(&log->producers,
                   options->producers_max > 0 ? options->producers_max : LOG_PRODUCERS_MAX);
    states_init(&log->states);
    list_init(&log->queue);
    *out = log;
    return true;
}

void log_stop(struct log *log)
{
    pthread_mutex_lock(&log->lock);
    bool was_running = log->running;
    log->running = false;
    pthread_cond_signal(&log->wal_wake);
    pthread_cond_signal(&log->keeper_wake);
    pthread_mutex_unlock(&log->lock);
    if (!was_running)
        return;
    pthread_join(log->wal_thread, NULL);
    pthread_join(log->keeper_thread, NULL);
    struct error err;
    if (!log_reclaim(log, &err))
        logging_error(&err, "the log stops without a checkpoint, which loses nothing");
}

void log_close(struct log *log)
{
    if (log == NULL)
        return;
    ASSERT(!log->running);
    for (size_t i = 0; i < log->files.count; i++)
        holder_release(log->files.items[i].holder);
    VEC_FREE(&log->files);
    wal_free(&log->wal);
    states_free(&log->states);
    producers_free(&log->producers);
    map_free(&log->topics);
    pthread_cond_destroy(&log->keeper_wake);
    pthread_cond_destroy(&log->wal_wake);
    pthread_mutex_destroy(&log->lock);
    pthread_mutex_destroy(&log->commit_lock);
    pthread_mutex_destroy(&log->keeper_lock);
    pthread_mutex_destroy(&log->producer_ids_lock);
    free(log);
}

struct log_topic *log_add_topic(struct log *log, int64_t topic_id, int32_t partition_count,
                                int64_t cold_sequence, const int64_t *cold_offsets, void *owner)
{
    struct log_topic *topic = mem_alloc(sizeof *topic);
    *topic = (struct log_topic){.log = log, .id = topic_id, .owner = owner};
    index_init(&topic->index, &log->hot, partition_count, cold_sequence, cold_offsets);
    pthread_mutex_lock(&log->lock);
    ASSERT(map_get(&log->topics, MAP_KEY(topic_id)) == NULL);
    map_put(&log->topics, MAP_KEY(topic_id), topic);
    pthread_mutex_unlock(&log->lock);
    return topic;
}

void log_add_partitions(struct log_topic *topic, int32_t partition_count)
{
    pthread_mutex_lock(&topic->log->lock);
    index_grow(&topic->index, partition_count);
    pthread_mutex_unlock(&topic->log->lock);
}

void log_wake_keeper(struct log *log)
{
    log->keeper_due = true;
    pthread_cond_signal(&log->keeper_wake);
}

static void trim(struct log_topic *topic, int64_t sequence)
{
    index_trim(&topic->index, sequence);
    log_wake_keeper(topic->log);
    pthread_cond_signal(&topic->log->wal_wake);
}

void log_trim(struct log_topic *topic, int64_t sequence)
{
    pthread_mutex_lock(&topic->log->lock);
    trim(topic, sequence);
    pthread_mutex_unlock(&topic->log->lock);
}

void log_drop_topic(struct log_topic *topic)
{
    pthread_mutex_lock(&topic->log->lock);
    topic->dropped = true;
    map_remove(&topic->log->topics, MAP_KEY(topic->id));
    trim(topic, INT64_MAX);
    pthread_mutex_unlock(&topic->log->lock);
}

void log_free_topic(struct log_topic *topic)
{
    if (topic == NULL)
        return;
    struct log *log = topic->log;
    pthread_mutex_lock(&log->lock);
    ASSERT(!log->running || topic->index.batches.count == 0);
    map_remove(&log->topics, MAP_KEY(topic->id));
    pthread_mutex_unlock(&log->lock);
    index_free(&topic->index);
    free(topic);
}

void log_append(struct log *log, struct log_append *append)
{
    for (size_t i = 0; i < append->batch_count; i++) {
        append->batches[i].base_offset = -1;
        append->batches[i].refusal = ERROR_NONE;
    }
    append->queued_ms = clock_steady_ms(log->options.clock);
    pthread_mutex_lock(&log->lock);
    bool running = log->running;
    if (running) {
        if (list_empty(&log->queue))
            pthread_cond_signal(&log->wal_wake);
        list_append(&log->queue, &append->link);
    }
    pthread_mutex_unlock(&log->lock);
    if (!running) {
        struct error err;
        error_set(&err, ERROR_UNAVAILABLE, "the log is not running");
        append->done(append, &err);
    }
}

bool log_visit_states(struct log *log, struct slice prefix, log_state_visitor *visit, void *context,
                      struct error *err)
{
    pthread_mutex_lock(&log->lock);
    bool ok = true;
    size_t cursor = 0;
    for (struct log_state state;
         ok && states_next(&log->states, &cursor, &state.key, &state.value);)
        ok = !slice_starts_with(state.key, prefix) || visit(context, state, err);
    pthread_mutex_unlock(&log->lock);
    return ok;
}

bool log_get_state(struct log *log, struct slice key, struct buf *value)
{
    pthread_mutex_lock(&log->lock);
    struct slice found = states_get(&log->states, key);
    if (found.data)
        buf_put_slice(value, found);
    pthread_mutex_unlock(&log->lock);
    return found.data != NULL;
}

bool log_new_producer_id(struct log *log, int64_t *out, struct error *err)
{
    pthread_mutex_lock(&log->producer_ids_lock);
    struct log_span *ids = &log->producer_ids;
    bool ok = true;
    if (ids->begin == ids->end) {
        int64_t first;
        ok = meta_reserve_producer_ids(log->options.meta, PRODUCER_ID_BLOCK, &first, err);
        if (ok)
            *ids = (struct log_span){first, first + PRODUCER_ID_BLOCK};
    }
    if (ok)
        *out = ids->begin++;
    pthread_mutex_unlock(&log->producer_ids_lock);
    return ok;
}

bool log_measure_disk(struct log *log, struct error *err)
{
    struct fs_space disk;
    if (!fs_space(log->options.fs, log->options.dir, &disk, err))
        return false;
    pthread_mutex_lock(&log->lock);
    log->disk = disk;
    pthread_mutex_unlock(&log->lock);
    return true;
}

static uint64_t tiering_reserve(const struct log *log)
{
    return MIN(log->hot.bytes, LOG_RESERVE_PART_BYTES_MAX);
}

uint64_t log_disk_room(const struct log *log)
{
    uint64_t reserve =
        MIN(log->disk.total_bytes / 16, LOG_RESERVE_PART_BYTES_MAX) + tiering_reserve(log);
    return log->disk.free_bytes > reserve ? log->disk.free_bytes - reserve : 0;
}

bool log_measure_room(struct log *log, uint64_t *bytes, struct error *err)
{
    bool ok = log_measure_disk(log, err);
    pthread_mutex_lock(&log->lock);
    *bytes = log_disk_room(log);
    pthread_mutex_unlock(&log->lock);
    return ok;
}

static uint64_t hot_cost(const struct log *log)
{
    return log->hot.bytes + log->hot.batches * INDEX_BYTES_PER_BATCH;
}

bool log_must_throttle(struct log *log)
{
    return hot_cost(log) > log->options.hot_bytes_max || log->hot.batches >= LOG_HOT_BATCHES_MAX ||
           wal_usage(&log->wal).segment_count >= LOG_SEGMENTS_MAX;
}

/* Well before any limit, so that appends seldom meet one. */
bool log_wants_tiering(const struct log *log)
{
    return log->throttling || hot_cost(log) > log->options.hot_bytes_max / 2 ||
           log->hot.batches > LOG_HOT_BATCHES_MAX / 2 ||
           log_disk_room(log) < 2 * tiering_reserve(log) ||
           (log->fault.code == ERROR_NO_SPACE && log->hot.batches > 0);
}

void log_status(struct log *log, struct log_status *out)
{
    struct wal_usage usage = wal_usage(&log->wal);
    pthread_mutex_lock(&log->lock);
    *out = (struct log_status){
        .hot_bytes = log->hot.bytes,
        .wal_bytes = usage.segment_bytes + usage.spare_bytes,
        .wants_tiering = log_wants_tiering(log),
        .throttling = log->throttling,
        .fault = log->fault,
    };
    pthread_mutex_unlock(&log->lock);
}
