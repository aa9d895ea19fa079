/* Writing a topic's records, and reading them from the log or from the table, whichever has them.
 * The boundary only moves up, and a record is in the table before it leaves the log. */
#include "base/clock.h"
#include "format/batch/reader.h"
#include "topic/state.h"

static bool check_partition(struct topic *topic, int32_t partition, struct error *err)
{
    return topic_check_exists(topic, err) &&
           ((partition >= 0 && partition < topic->partition_count) ||
            FAIL(err, ERROR_NOT_FOUND, "topic %s has no partition %d", topic->identity.name,
                 partition));
}

static struct topic_intake intake_of(struct topic *topic)
{
    pthread_mutex_lock(&topic->lock);
    struct topic_intake intake = topic->intake;
    pthread_mutex_unlock(&topic->lock);
    return intake;
}

static struct batch_rules rules_of(const struct topic *topic, const struct topic_intake *intake)
{
    struct batch_rules rules = {intake->needs_keys, INT64_MIN, INT64_MAX};
    if (intake->takes_append_time)
        return rules;
    int64_t now_ms = clock_wall_ms(topic->topics->options.log.clock);
    if (intake->before_ms_max < INT64_MAX)
        rules.earliest_ms = now_ms - intake->before_ms_max;
    if (intake->after_ms_max < INT64_MAX - now_ms)
        rules.latest_ms = now_ms + intake->after_ms_max;
    return rules;
}

bool topic_prepare_batch(struct topic *topic, int32_t partition, struct slice bytes,
                         size_t plain_bytes_max, struct log_batch *out, struct batch_faults *faults,
                         struct error *err)
{
    if (faults)
        faults->count = 0;
    if (!check_partition(topic, partition, err))
        return false;
    struct topic_intake intake = intake_of(topic);
    size_t bytes_max = intake.batch_bytes_max;
    if (bytes.size > bytes_max) {
        error_set(err, ERROR_TOO_LARGE, "a batch of %zu bytes is larger than topic %s takes, %zu",
                  bytes.size, topic->identity.name, bytes_max);
        error_hint(err, "raise the topic's max.message.bytes");
        return false;
    }
    struct batch_summary summary;
    struct batch_rules rules = rules_of(topic, &intake);
    if (!batch_validate(bytes, plain_bytes_max, &summary, err) ||
        !batch_check_rules(bytes, &summary, &rules, faults, err))
        return false;
    *out = (struct log_batch){
        .topic = table_log(topic->table),
        .partition = partition,
        .bytes = bytes,
        .plain_size = summary.plain_size,
        .max_timestamp_ms = summary.max_timestamp_ms,
        .takes_append_time = intake.takes_append_time,
    };
    return true;
}

void topic_prepare_marker(struct topic *topic, int32_t partition, const struct batch_marker *marker,
                          struct arena *arena, struct log_batch *out)
{
    struct buf bytes = {0};
    batch_put_marker(&bytes, marker);
    *out = (struct log_batch){
        .topic = table_log(topic->table),
        .partition = partition,
        .bytes = arena_copy(arena, buf_slice(&bytes)),
        .plain_size = BATCH_MARKER_BYTES - BATCH_HEADER_BYTES,
        .max_timestamp_ms = marker->timestamp_ms,
        .takes_append_time = intake_of(topic).takes_append_time,
    };
    buf_free(&bytes);
}

void topic_list_transactions(struct topic *topic, log_transactions *out)
{
    log_list_transactions(table_log(topic->table), out);
}

void topics_visit_producers(struct topics *topics, log_producer_visitor *visit, void *context)
{
    log_visit_producers(topics->log, visit, context);
}

void topics_append(struct topics *topics, struct log_append *append)
{
    log_append(topics->log, append);
}

bool topics_new_producer_id(struct topics *topics, int64_t *out, struct error *err)
{
    return log_new_producer_id(topics->log, out, err);
}

bool topic_offsets(struct topic *topic, int32_t partition, struct topic_offsets *out,
                   struct error *err)
{
    if (!check_partition(topic, partition, err))
        return false;
    struct log_offsets hot = log_offsets(table_log(topic->table), partition);
    *out =
        (struct topic_offsets){.start = 0, .hot = hot.begin, .stable = hot.stable, .end = hot.end};
    return true;
}

bool topic_read(struct topic *topic, const struct log_read *read, struct buf *out,
                struct error *err)
{
    for (;;) {
        struct topic_offsets offsets;
        if (!topic_offsets(topic, read->partition, &offsets, err))
            return false;
        if (read->offset < offsets.start || read->offset > offsets.end)
            return FAIL(err, ERROR_OUT_OF_RANGE, "offset %lld is outside %lld to %lld",
                        (long long)read->offset, (long long)offsets.start, (long long)offsets.end);
        if (read->offset < offsets.hot)
            return table_replay(topic->table, read->partition, read->offset, read->bytes_max,
                                read->at_least_one, out, err);
        if (log_read(table_log(topic->table), read, out, err))
            return true;
        if (err->code != ERROR_OUT_OF_RANGE) /* otherwise it was tiered just now */
            return false;
    }
}

/* Finds the record in the hot batch at `out->offset`. ERROR_OUT_OF_RANGE if that is cold now. */
static bool find_in_batch(struct log_topic *log, int32_t partition, struct topic_position *out,
                          struct error *err)
{
    struct buf batch = {0};
    struct batch_reader reader = {0};
    struct record record = {.timestamp_ms = INT64_MIN};
    struct log_read read = {.partition = partition, .offset = out->offset, .at_least_one = true};
    bool ok =
        log_read(log, &read, &batch, err) && batch_reader_open(&reader, buf_slice(&batch), err);
    while (ok && batch_reader_next(&reader, &record) && record.timestamp_ms < out->timestamp_ms)
        continue;
    if (ok)
        *out = (struct topic_position){record.offset, record.timestamp_ms};
    batch_reader_free(&reader);
    buf_free(&batch);
    return ok;
}

bool topic_find_time(struct topic *topic, int32_t partition, int64_t timestamp_ms,
                     struct topic_position *out, struct error *err)
{
    struct log_topic *log = table_log(topic->table);
    for (;;) {
        if (!check_partition(topic, partition, err))
            return false;
        /* The log is asked first, so that what leaves it meanwhile is found in the table. */
        int64_t hot_offset = log_find_time(log, partition, 0, timestamp_ms);
        out->timestamp_ms = timestamp_ms;
        if (!table_find_time(topic->table, partition, &out->timestamp_ms, &out->offset, err))
            return false;
        if (out->offset >= 0)
            return true;
        *out = (struct topic_position){hot_offset, hot_offset < 0 ? -1 : timestamp_ms};
        if (hot_offset < 0 || find_in_batch(log, partition, out, err))
            return true;
        if (err->code != ERROR_OUT_OF_RANGE)
            return false;
    }
}

bool topic_find_max_time(struct topic *topic, int32_t partition, struct topic_position *out,
                         struct error *err)
{
    if (!check_partition(topic, partition, err))
        return false;
    int64_t hot_ms = log_max_time(table_log(topic->table), partition, 0);
    int64_t cold_ms = table_max_time(topic->table, partition);
    return topic_find_time(topic, partition, MAX(hot_ms, cold_ms), out, err);
}
