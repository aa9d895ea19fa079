/* The WAL thread. It takes the waiting appends as a group, stages them (checks producers and gives
 * out offsets, changing nothing that others see), writes them as one frame, syncs, applies the
 * frame, and answers. So a group that fails leaves no trace. */
#include "base/clock.h"
#include "base/logging.h"
#include "base/thread.h"
#include "log/internal.h"

#include <inttypes.h>

/* A group takes no further append once it has this much. */
#define GROUP_BYTES (4 * MIB)

/* Segments are no larger than this part of the disk, so that a small disk holds enough of them. */
#define SEGMENTS_PER_DISK 32

struct staged_batch {
    struct log_batch *source;
    struct hot_batch batch;
};

struct group {
    struct log *log;
    VEC(struct log_append *) appends;
    VEC(struct staged_batch) batches; /* the accepted ones */
    struct map producers;             /* their states after these batches */
    struct arena arena;
    struct buf frame;
    int64_t now_ms;
    uint64_t pass;
};

static size_t append_size(const struct log_append *append)
{
    size_t size = (append->batch_count + append->state_count) * FRAME_ITEM_BYTES_MAX;
    for (size_t i = 0; i < append->batch_count; i++)
        size += append->batches[i].bytes.size;
    for (size_t i = 0; i < append->state_count; i++)
        size += append->states[i].key.size + append->states[i].value.size;
    return size;
}

static struct producer_key key_of(const struct log_batch *batch, const struct batch_header *header)
{
    return (struct producer_key){batch->topic->id, batch->partition, header->producer.id};
}

/* False for a batch that is not to be written. */
static bool admit_producer(struct group *group, struct log_batch *batch,
                           const struct batch_header *header)
{
    static const enum error_code refusals[] = {
        [PRODUCER_ACCEPT] = ERROR_NONE,
        [PRODUCER_DUPLICATE] = ERROR_NONE,
        [PRODUCER_OUT_OF_ORDER] = ERROR_PRODUCER_SEQUENCE,
        [PRODUCER_FENCED] = ERROR_PRODUCER_FENCED,
    };
    struct producer_key key = key_of(batch, header);
    struct producer_state *staged = map_get(&group->producers, MAP_KEY(key));
    const struct producer_state *state =
        staged ? staged : producers_get(&group->log->producers, key, group->now_ms);
    enum producer_verdict verdict = producer_check(state, header, &batch->base_offset);
    batch->refusal = refusals[verdict];
    if (verdict != PRODUCER_ACCEPT)
        return false;
    if (staged == NULL) {
        staged = arena_alloc(&group->arena, 1, sizeof *staged);
        map_put(&group->producers, MAP_KEY(key), staged);
    }
    *staged = producer_advance(state, header, group->now_ms);
    return true;
}

static void stage_batch(struct group *group, struct log_batch *batch)
{
    struct log_topic *topic = batch->topic;
    if (topic->dropped || batch->partition < 0 ||
        batch->partition >= topic->index.partition_count) {
        batch->refusal = ERROR_NOT_FOUND;
        return;
    }
    struct index_partition *partition = &topic->index.partitions[batch->partition];
    struct batch_header header = batch_header(batch->bytes);
    ASSERT(header.record_count > 0);
    header.base_offset = partition->end + partition->staged;
    if (header.producer.id >= 0 && !admit_producer(group, batch, &header))
        return;
    batch->base_offset = header.base_offset;
    struct hot_batch hot = {
        .entry.partition = batch->partition,
        .entry.record_count = (uint32_t)header.record_count,
        .entry.offset = header.base_offset,
        .entry.sequence = topic->index.end_sequence + topic->staged_records,
        .entry.plain_size = batch->plain_size,
        .max_timestamp_ms = batch->max_timestamp_ms,
        .append_ms = group->now_ms,
        .size = (uint32_t)batch->bytes.size,
    };
    VEC_PUSH(&group->batches, (struct staged_batch){batch, hot});
    partition->staged += header.record_count;
    topic->staged_records += header.record_count;
}

/* True the first time in this pass. */
static bool visit_topic(const struct group *group, struct log_topic *topic)
{
    bool is_first = topic->visited != group->pass;
    topic->visited = group->pass;
    return is_first;
}

static void stage_append(struct group *group, struct log_append *append)
{
    size_t first = group->batches.count;
    bool refused = false;
    for (size_t i = 0; i < append->batch_count; i++) {
        stage_batch(group, &append->batches[i]);
        refused |= append->batches[i].refusal != ERROR_NONE;
    }
    struct staged_batch *staged = group->batches.items;
    group->pass++;
    for (size_t i = group->batches.count; i-- > first;)
        staged[i].batch.entry.ends_append = visit_topic(group, staged[i].source->topic);
    for (size_t i = first; i < group->batches.count; i++)
        frame_put_batch(&group->frame, staged[i].source->topic->id, &staged[i].batch);
    for (size_t i = 0; !refused && i < append->state_count; i++)
        frame_put_state(&group->frame, &append->states[i]);
}

/* Leaves the frame without its body. */
static void stage(struct group *group)
{
    group->frame.size = 0;
    buf_extend(&group->frame, FRAME_HEADER_BYTES);
    pthread_mutex_lock(&group->log->lock);
    for (size_t i = 0; i < group->appends.count; i++)
        stage_append(group, group->appends.items[i]);
    for (size_t i = 0; i < group->batches.count; i++) {
        const struct log_batch *batch = group->batches.items[i].source;
        batch->topic->staged_records = 0;
        batch->topic->index.partitions[batch->partition].staged = 0;
    }
    pthread_mutex_unlock(&group->log->lock);
    map_free(&group->producers);
    arena_free(&group->arena);
}

static void add_body(struct group *group)
{
    for (size_t i = 0; i < group->batches.count; i++) {
        const struct log_batch *batch = group->batches.items[i].source;
        uint8_t *copy = buf_extend(&group->frame, batch->bytes.size);
        memcpy(copy, batch->bytes.data, batch->bytes.size);
        batch_set_base_offset(copy, batch->base_offset);
        store_be32(copy + BATCH_AT_LEADER_EPOCH,
                   0); /* the broker's field, as in replayed batches */
    }
}

static bool make_room(struct log *log, size_t frame_bytes, struct error *err)
{
    if (!log_measure_disk(log, err))
        return false;
    pthread_mutex_lock(&log->lock);
    uint64_t room = log_disk_room(log);
    uint64_t wanted = MIN(log->options.segment_bytes, log->disk.total_bytes / SEGMENTS_PER_DISK);
    pthread_mutex_unlock(&log->lock);
    if (room < frame_bytes)
        return FAIL(err, ERROR_NO_SPACE, "the disk of \"%s\" is full", log->options.dir);
    return wal_fits(&log->wal, frame_bytes) ||
           wal_rotate(&log->wal, frame_bytes, wanted, room - frame_bytes, err);
}

static void apply(struct log *log, const struct frame *frame)
{
    struct error err;
    pthread_mutex_lock(&log->lock);
    if (log->keeper_asleep || frame->holder->number != log->applied.generation)
        log_wake_keeper(log);
    bool applied = log_apply_frame(log, frame, &err);
    ASSERT(applied);
    log->last_commit_ms = clock_steady_ms(log->options.clock);
    log->fault.code = ERROR_NONE;
    pthread_mutex_unlock(&log->lock);
}

static void note_fault(struct log *log, size_t frame_bytes, struct error *err)
{
    if (err->code == ERROR_NO_SPACE)
        error_hint(err, "free some space; writes then resume by themselves");
    else
        err->code = ERROR_IO; /* whatever the disk said, it said nothing about the topic */
    pthread_mutex_lock(&log->lock);
    bool is_news = log->fault.code != err->code;
    log->fault = *err;
    log->refused_bytes = 2 * frame_bytes; /* in the WAL, and again when tiered */
    if (is_news)
        log_wake_keeper(log);
    pthread_mutex_unlock(&log->lock);
    if (is_news)
        logging_error(err, "appends are refused");
}

static bool commit(struct group *group, struct error *err)
{
    struct log *log = group->log;
    stage(group);
    size_t contents_size = group->frame.size - FRAME_HEADER_BYTES;
    if (contents_size == 0)
        return true;
    add_body(group);
    struct frame frame;
    pthread_mutex_lock(&log->commit_lock);
    bool ok = wal_check_unbroken(&log->wal, err) && make_room(log, group->frame.size, err) &&
              wal_commit(&log->wal, &group->frame, contents_size, &frame, err);
    if (ok)
        apply(log, &frame);
    pthread_mutex_unlock(&log->commit_lock);
    if (!ok) {
        note_fault(log, group->frame.size, err);
        return false;
    }
    group->pass++;
    for (size_t i = 0; log->options.listener.appended && i < group->batches.count; i++) {
        struct log_topic *topic = group->batches.items[i].source->topic;
        if (visit_topic(group, topic))
            log->options.listener.appended(topic->owner);
    }
    return true;
}

/* An unknown producer may start at any sequence. Were its first batch to fail and its second to
 * pass, the first could never be retried, so from now on it is known to owe that batch. */
static void fail_batch(struct group *group, struct log_batch *batch)
{
    struct producers *producers = &group->log->producers;
    struct batch_header header = batch_header(batch->bytes);
    struct producer_key key = key_of(batch, &header);
    if (header.producer.id >= 0 && producers_get(producers, key, group->now_ms) == NULL)
        producers_put(producers, key, producer_expecting(&header, group->now_ms));
    batch->base_offset = -1;
    batch->refusal = ERROR_NONE;
}

static void answer(struct group *group, const struct error *err)
{
    for (size_t i = 0; i < group->appends.count; i++) {
        struct log_append *append = group->appends.items[i];
        if (err) {
            pthread_mutex_lock(&group->log->lock);
            for (size_t j = 0; j < append->batch_count; j++)
                fail_batch(group, &append->batches[j]);
            pthread_mutex_unlock(&group->log->lock);
        }
        append->done(append, err);
    }
    group->appends.count = 0;
    group->batches.count = 0;
}

static struct log_append *first_waiting(struct log *log)
{
    return CONTAINER_OF(log->queue.next, struct log_append, link);
}

static void take_first(struct group *group)
{
    struct log_append *append = first_waiting(group->log);
    list_remove(&append->link);
    VEC_PUSH(&group->appends, append);
}

/* Takes the next group off the queue. False if it is to fail with `err`. Needs the lock. */
static bool take_group(struct group *group, struct error *err)
{
    struct log *log = group->log;
    size_t size = append_size(first_waiting(log));
    take_first(group);
    if (log->throttling) {
        error_set(err, ERROR_UNAVAILABLE,
                  "tiering is too far behind: %" PRIu64 " bytes in %" PRIu64 " batches are hot",
                  log->hot.bytes, log->hot.batches);
        error_hint(err, "send more slowly, or see what `tarn status` says of tiering");
        return false;
    }
    if (size > LOG_APPEND_BYTES_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "an append of %zu bytes is past the limit of %zu", size,
                    LOG_APPEND_BYTES_MAX);
    /* A group is small beside the limits, so that it overshoots none by much. */
    size_t size_max = MIN(GROUP_BYTES, MIN(log->options.hot_bytes_max, log->disk.total_bytes) / 8);
    while (!list_empty(&log->queue)) {
        size += append_size(first_waiting(log));
        if (size > size_max)
            break;
        take_first(group);
    }
    return true;
}

/* Needs the lock, and lets go of it meanwhile. */
static void ask_for_tiering(struct log *log)
{
    const struct log_listener *listener = &log->options.listener;
    if (listener->wants_tiering == NULL || !log_wants_tiering(log))
        return;
    pthread_mutex_unlock(&log->lock);
    listener->wants_tiering(listener->context);
    pthread_mutex_lock(&log->lock);
}

/* Returns with `throttling` still set if the first append can wait no longer. Needs the lock. */
static void wait_for_tiering(struct log *log)
{
    log->throttling = log_must_throttle(log);
    if (!log->throttling)
        return;
    ask_for_tiering(log);
    int64_t deadline_ms = first_waiting(log)->queued_ms + log->options.wait_ms_max;
    while ((log->throttling = log_must_throttle(log)) && log->running) {
        int64_t left_ms = deadline_ms - clock_steady_ms(log->options.clock);
        if (left_ms <= 0)
            return;
        thread_wait(&log->wal_wake, &log->lock, left_ms);
    }
}

static void free_buffers(struct group *group)
{
    buf_free(&group->frame);
    VEC_FREE(&group->appends);
    VEC_FREE(&group->batches);
}

/* False once the log has stopped and nothing waits. Needs the lock. */
static bool wait_for_appends(struct group *group)
{
    struct log *log = group->log;
    if (list_empty(&log->queue) && group->frame.data != NULL) {
        pthread_mutex_unlock(&log->lock);
        pthread_mutex_lock(&log->commit_lock);
        wal_mark_end(&log->wal);
        pthread_mutex_unlock(&log->commit_lock);
        pthread_mutex_lock(&log->lock);
    }
    while (list_empty(&log->queue) && log->running) {
        log->throttling = false;
        if (group->frame.data == NULL)
            pthread_cond_wait(&log->wal_wake, &log->lock);
        else if (!thread_wait(&log->wal_wake, &log->lock, log->options.idle_ms))
            free_buffers(group);
    }
    return !list_empty(&log->queue);
}

void *log_run_commits(void *argument)
{
    struct log *log = argument;
    struct group group = {.log = log};
    pthread_mutex_lock(&log->lock);
    while (wait_for_appends(&group)) {
        wait_for_tiering(log);
        struct error err;
        bool ok = take_group(&group, &err);
        pthread_mutex_unlock(&log->lock);
        group.now_ms = clock_wall_ms(log->options.clock);
        ok = ok && commit(&group, &err);
        answer(&group, ok ? NULL : &err);
        pthread_mutex_lock(&log->lock);
        ask_for_tiering(log);
    }
    pthread_mutex_unlock(&log->lock);
    free_buffers(&group);
    return NULL;
}
