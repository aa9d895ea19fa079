#include "cli/kafka_consumer.h"

#include "base/map.h"
#include "cli/kafka_offsets.h"
#include "format/batch/reader.h"
#include "protocol/kafka/api_fetch.h"
#include "protocol/kafka/api_list_offsets.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/codes.h"

#include <inttypes.h>

#define LIST_OFFSETS_VERSION 6
#define FETCH_VERSION 12
#define FETCH_BYTES (4 * MIB)
#define FETCH_WAIT_MS 10000

struct position {
    int32_t partition;
    int64_t next; /* the offset to fetch */
    int64_t end;
    int64_t committed;
};

struct consumer {
    struct kafka_client *client;
    const struct kafka_reading *reading;
    VEC(struct position) positions; /* of the partitions that are not finished */
    uint64_t taken;
    struct batch_reader batch;
    struct kafka_retry retry;
};

static bool list_offsets(struct consumer *consumer, enum list_position which, struct error *err)
{
    size_t count = consumer->positions.count;
    struct list_partition *partitions = mem_zeroed(count, sizeof *partitions);
    for (size_t i = 0; i < count; i++)
        partitions[i] = (struct list_partition){consumer->positions.items[i].partition, -1, which};
    struct list_topic topic = {slice_of_text(consumer->reading->topic), {partitions, count}};
    struct list_offsets_request question = {
        .replica_id = -1, .isolation_level = consumer->reading->committed, .topics = {&topic, 1}};
    void *decoded;
    bool ok = kafka_client_call(consumer->client, &API_LIST_OFFSETS, LIST_OFFSETS_VERSION,
                                &question, &decoded, err);
    free(partitions);
    if (!ok)
        return false;

    const struct list_offsets_response *answer = decoded;
    if (answer->topics.count != 1 || answer->topics.items->partitions.count != count)
        return FAIL(err, ERROR_INVALID, "the broker answered for other partitions");
    for (size_t i = 0; i < count; i++) {
        const struct listed_partition *listed = &answer->topics.items->partitions.items[i];
        struct position *position = &consumer->positions.items[i];
        if (listed->error_code != KAFKA_NONE)
            return FAIL(err, ERROR_INVALID, "partition %d: %s (Kafka error %d)",
                        position->partition, kafka_code_text(listed->error_code),
                        listed->error_code);
        *(which == LIST_EARLIEST ? &position->next : &position->end) = listed->offset;
    }
    return true;
}

/* Commits the positions that have moved. */
static bool commit_positions(struct consumer *consumer, struct error *err)
{
    struct kafka_offsets offsets = {.group = consumer->reading->group,
                                    .topic = consumer->reading->topic};
    for (size_t i = 0; offsets.group && i < consumer->positions.count; i++) {
        struct position *position = &consumer->positions.items[i];
        int64_t reached = MIN(position->next, position->end);
        if (reached != position->committed)
            VEC_PUSH(&offsets.each, (struct kafka_offset){position->partition, reached});
        position->committed = reached;
    }
    bool ok = offsets.each.count == 0 || kafka_commit_offsets(consumer->client, &offsets, err);
    VEC_FREE(&offsets.each);
    return ok;
}

/* Sets `committed`, to -1 where there is no offset or no group. */
static bool find_committed(struct consumer *consumer, struct error *err)
{
    struct kafka_offsets offsets = {.group = consumer->reading->group,
                                    .topic = consumer->reading->topic};
    for (size_t i = 0; i < consumer->positions.count; i++)
        VEC_PUSH(&offsets.each, (struct kafka_offset){consumer->positions.items[i].partition, -1});
    bool ok = offsets.group == NULL || kafka_fetch_offsets(consumer->client, &offsets, err);
    for (size_t i = 0; i < consumer->positions.count && i < offsets.each.count; i++)
        consumer->positions.items[i].committed = offsets.each.items[i].offset;
    VEC_FREE(&offsets.each);
    return ok;
}

static bool find_positions(struct consumer *consumer, struct error *err)
{
    const struct kafka_reading *reading = consumer->reading;
    int32_t count;
    if (!kafka_client_find_topic(consumer->client, reading->topic, false, reading->partition,
                                 &count, err))
        return false;
    for (int32_t i = 0; i < count; i++) {
        if (reading->partition < 0 || reading->partition == i)
            VEC_PUSH(&consumer->positions, (struct position){.partition = i});
    }
    if (!find_committed(consumer, err) || !list_offsets(consumer, LIST_EARLIEST, err) ||
        !list_offsets(consumer, LIST_LATEST, err))
        return false;

    int64_t last_end = 0;
    for (size_t i = 0; i < consumer->positions.count; i++) {
        struct position *position = &consumer->positions.items[i];
        last_end = MAX(last_end, position->end);
        int64_t from = reading->from == KAFKA_FROM_END ? position->end : reading->from;
        if (position->committed >= 0)
            from = position->committed;
        position->committed = -1; /* so that a group with members refuses before anything is read */
        position->next = MIN(MAX(from, position->next), position->end);
        if (reading->follow)
            position->end = INT64_MAX;
    }
    return reading->from <= last_end ||
           FAIL(err, ERROR_OUT_OF_RANGE,
                "offset %" PRId64 " is past the end of %s, which is %" PRId64, reading->from,
                reading->topic, last_end);
}

/* Which producers' batches are aborted, at some offset of one partition's answer. */
struct aborting {
    const struct fetched_partition *fetched; /* it lists them in order of offset */
    size_t begun;
    struct map producers;
};

/* Call it for each batch in turn. */
static bool is_skipped(struct aborting *aborting, const struct batch_header *header)
{
    for (; aborting->begun < aborting->fetched->aborted_transactions.count; aborting->begun++) {
        const struct fetched_abort *next =
            &aborting->fetched->aborted_transactions.items[aborting->begun];
        if (next->first_offset > header->base_offset + header->last_offset_delta)
            break;
        map_put(&aborting->producers, MAP_KEY(next->producer_id), aborting);
    }
    if (header->attributes & BATCH_CONTROL) {
        map_remove(&aborting->producers, MAP_KEY(header->producer.id));
        return true;
    }
    return header->attributes & BATCH_TRANSACTIONAL &&
           map_get(&aborting->producers, MAP_KEY(header->producer.id));
}

static bool take_batches(struct consumer *consumer, struct position *position,
                         const struct fetched_partition *fetched, struct error *err)
{
    const struct kafka_reading *reading = consumer->reading;
    const struct batch_header *header = &consumer->batch.header;
    struct aborting aborting = {.fetched = fetched};
    struct slice batches = fetched->records;
    bool ok = true;
    for (struct slice bytes; consumer->taken < reading->limit && batch_split(&batches, &bytes) &&
                             (ok = batch_reader_open(&consumer->batch, bytes, err));) {
        bool skipped = is_skipped(&aborting, header);
        int64_t first = MAX(position->next, reading->from);
        struct record record;
        while (!skipped && consumer->taken < reading->limit &&
               batch_reader_next(&consumer->batch, &record)) {
            if (record.offset >= first && record.offset < position->end) {
                reading->take(reading->context, position->partition, &record);
                consumer->taken++;
                position->next = record.offset + 1;
            }
        }
        if (consumer->taken == reading->limit)
            break;
        position->next = MAX(position->next, header->base_offset + header->last_offset_delta + 1);
    }
    map_free(&aborting.producers);
    return ok;
}

static bool take_answer(struct consumer *consumer, const struct fetch_response *answer,
                        struct error *err)
{
    size_t count = consumer->positions.count;
    if (answer->responses.count != 1 || answer->responses.items->partitions.count != count)
        return FAIL(err, ERROR_INVALID, "the broker answered for other partitions");
    bool troubled = false;
    for (size_t i = 0; i < count; i++) {
        const struct fetched_partition *fetched = &answer->responses.items->partitions.items[i];
        struct position *position = &consumer->positions.items[i];
        troubled |= fetched->error_code != KAFKA_NONE;
        if (fetched->error_code == KAFKA_NONE
                ? take_batches(consumer, position, fetched, err)
                : kafka_retry(&consumer->retry, fetched->error_code, SLICE_NULL, err))
            continue;
        error_wrap(err, "%s, partition %d, offset %" PRId64, consumer->reading->topic,
                   position->partition, position->next);
        return false;
    }
    if (!troubled)
        consumer->retry = (struct kafka_retry){0};
    return true;
}

static bool fetch(struct consumer *consumer, struct error *err)
{
    size_t count = consumer->positions.count;
    struct fetch_partition *partitions = mem_zeroed(count, sizeof *partitions);
    for (size_t i = 0; i < count; i++) {
        struct position position = consumer->positions.items[i];
        partitions[i] =
            (struct fetch_partition){position.partition, -1, position.next, -1, -1, FETCH_BYTES};
    }
    struct fetch_topic topic = {slice_of_text(consumer->reading->topic),
                                .partitions = {partitions, count}};
    struct fetch_request question = {
        .replica_id = -1,
        .max_wait_ms = FETCH_WAIT_MS,
        .min_bytes = 1,
        .max_bytes = FETCH_BYTES,
        .isolation_level = consumer->reading->committed,
        .session_epoch = -1,
        .topics = {&topic, 1},
    };
    void *answer;
    bool ok =
        kafka_client_call(consumer->client, &API_FETCH, FETCH_VERSION, &question, &answer, err) &&
        take_answer(consumer, answer, err);
    free(partitions);
    return ok;
}

/* The broker fills an answer from the first partition on. One that never ends must not stay first.
 */
static void plan_next_fetch(struct consumer *consumer)
{
    size_t kept = 0;
    for (size_t i = 0; i < consumer->positions.count; i++) {
        struct position position = consumer->positions.items[i];
        if (position.next < position.end)
            consumer->positions.items[kept++] = position;
    }
    consumer->positions.count = kept;
    if (consumer->reading->follow && consumer->taken > 0 && kept > 1) {
        VEC_PUSH(&consumer->positions, consumer->positions.items[0]);
        VEC_REMOVE(&consumer->positions, 0, 1);
    }
}

bool kafka_consume(struct kafka_client *client, const struct kafka_reading *reading,
                   struct error *err)
{
    struct consumer consumer = {.client = client, .reading = reading};
    bool ok = find_positions(&consumer, err) && commit_positions(&consumer, err);
    while (ok && consumer.taken < reading->limit) {
        plan_next_fetch(&consumer);
        if (consumer.positions.count == 0)
            break;
        ok = fetch(&consumer, err) && reading->pause(reading->context, err) &&
             commit_positions(&consumer, err);
    }
    VEC_FREE(&consumer.positions);
    batch_reader_free(&consumer.batch);
    return ok;
}
