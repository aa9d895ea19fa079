#include "cli/kafka_producer.h"

#include "base/clock.h"
#include "base/random.h"
#include "format/batch/builder.h"
#include "protocol/kafka/api_init_producer_id.h"
#include "protocol/kafka/api_produce.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/codes.h"

#include <inttypes.h>

#define PRODUCE_VERSION 9
#define INIT_PRODUCER_ID_VERSION 4

/* More than a record's framing takes in a batch. */
#define RECORD_OVERHEAD_BYTES 32

struct pending {
    struct record record;
    struct origin origin;
    int32_t partition;
    bool stored;
};

/* The records of one partition in one request. */
struct part {
    struct pending **records;
    size_t count;
    bool settled; /* stored, or refused as too large */
};

struct kafka_producer {
    struct kafka_client *client;
    const char *topic;
    int32_t fixed_partition;

    int32_t partition_count;
    int32_t *sequences; /* the next of each partition; NULL until the first flush */
    struct batch_producer identity;
    uint32_t turn;        /* picks the partition of records without a key */
    size_t request_bytes; /* shrinks if the topic takes only smaller batches */

    VEC(struct pending) pending;
    size_t pending_bytes;
    struct arena copies;
    struct buf batches;
    struct kafka_progress progress;
};

struct kafka_producer *kafka_producer_open(struct kafka_client *client, const char *topic,
                                           int32_t partition)
{
    struct kafka_producer *producer = mem_alloc(sizeof *producer);
    *producer = (struct kafka_producer){
        .client = client,
        .topic = topic,
        .fixed_partition = partition,
        .request_bytes = KAFKA_PRODUCER_REQUEST_BYTES,
    };
    random_secure(&producer->turn, sizeof producer->turn);
    return producer;
}

void kafka_producer_close(struct kafka_producer *producer)
{
    free(producer->sequences);
    VEC_FREE(&producer->pending);
    arena_free(&producer->copies);
    buf_free(&producer->batches);
    free(producer);
}

static bool get_identity(struct kafka_producer *producer, struct error *err)
{
    struct init_producer_id_request question = {.producer_id = -1, .producer_epoch = -1};
    const struct init_producer_id_response *answer;
    struct kafka_retry retry = {0};
    do {
        void *decoded;
        if (!kafka_client_call(producer->client, &API_INIT_PRODUCER_ID, INIT_PRODUCER_ID_VERSION,
                               &question, &decoded, err))
            return false;
        answer = decoded;
        producer->identity =
            (struct batch_producer){answer->producer_id, answer->producer_epoch, 0};
        if (answer->error_code == KAFKA_NONE)
            return true;
    } while (kafka_retry(&retry, answer->error_code, SLICE_NULL, err));
    return false;
}

static bool start(struct kafka_producer *producer, struct error *err)
{
    if (!kafka_client_find_topic(producer->client, producer->topic, true, producer->fixed_partition,
                                 &producer->partition_count, err) ||
        !get_identity(producer, err))
        return false;
    producer->sequences = mem_zeroed((size_t)producer->partition_count, sizeof(int32_t));
    return true;
}

/* MurmurHash2 with Kafka's seed. */
static uint32_t hash_key(struct slice key)
{
    const uint32_t multiplier = 0x5bd1e995;
    uint32_t hash = 0x9747b28c ^ (uint32_t)key.size;
    for (; key.size >= 4; key = slice_from(key, 4)) {
        uint32_t word = load_le32(key.data) * multiplier;
        hash = (hash * multiplier) ^ ((word ^ (word >> 24)) * multiplier);
    }
    if (key.size > 0) {
        uint32_t tail = 0;
        memcpy(&tail, key.data, key.size);
        hash = (hash ^ tail) * multiplier;
    }
    hash = (hash ^ (hash >> 13)) * multiplier;
    return hash ^ (hash >> 15);
}

static int32_t pick_partition(const struct kafka_producer *producer, struct slice key)
{
    if (producer->fixed_partition >= 0)
        return producer->fixed_partition;
    uint32_t number = key.data ? hash_key(key) : producer->turn;
    return (int32_t)(number & INT32_MAX) % producer->partition_count;
}

static size_t size_of(const struct record *record)
{
    return record->key.size + record->value.size + RECORD_OVERHEAD_BYTES;
}

static int by_partition_then_order(const void *a, const void *b)
{
    const struct pending *left = *(struct pending *const *)a;
    const struct pending *right = *(struct pending *const *)b;
    return left->partition != right->partition ? COMPARE(left->partition, right->partition)
                                               : COMPARE(left, right);
}

/* The oldest records that are not stored, as many as fit a request, cut into parts. */
static struct part *choose_parts(struct kafka_producer *producer, size_t first, struct arena *arena,
                                 size_t *part_count)
{
    size_t left = producer->pending.count - first;
    size_t count_max = MIN(left, producer->request_bytes / RECORD_OVERHEAD_BYTES + 1);
    struct pending **chosen = arena_alloc(arena, count_max, sizeof *chosen);
    size_t count = 0;
    size_t bytes = 0;
    for (size_t i = first; i < producer->pending.count; i++) {
        struct pending *pending = &producer->pending.items[i];
        if (pending->stored)
            continue;
        bytes += size_of(&pending->record);
        if (count > 0 && bytes > producer->request_bytes)
            break;
        chosen[count++] = pending;
    }
    qsort(chosen, count, sizeof *chosen, by_partition_then_order);

    struct part *parts =
        arena_alloc(arena, MIN(count, (size_t)producer->partition_count), sizeof *parts);
    *part_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || chosen[i]->partition != chosen[i - 1]->partition)
            parts[(*part_count)++].records = &chosen[i];
        parts[*part_count - 1].count++;
    }
    return parts;
}

/* The same bytes on every attempt, so that the broker can tell a repeat. */
static void build_batch(struct kafka_producer *producer, const struct part *part)
{
    struct batch_builder builder;
    batch_builder_init(&builder, &producer->batches);
    for (size_t i = 0; i < part->count; i++) {
        part->records[i]->record.offset = (int64_t)i;
        batch_builder_add(&builder, &part->records[i]->record);
    }
    struct batch_producer identity = producer->identity;
    identity.base_sequence = producer->sequences[part->records[0]->partition];
    batch_builder_finish(&builder, identity, BATCH_CODEC_NONE);
}

static bool send_parts(struct kafka_producer *producer, const struct part *parts, size_t count,
                       const struct produced_partition **results, struct error *err)
{
    producer->batches.size = 0;
    producer->progress.unsure = 0;
    for (size_t i = 0; i < count; i++) {
        build_batch(producer, &parts[i]);
        producer->progress.unsure += parts[i].count;
    }
    struct produce_partition *partitions = mem_zeroed(count, sizeof *partitions);
    struct slice rest = buf_slice(&producer->batches);
    for (size_t i = 0; i < count && batch_split(&rest, &partitions[i].records); i++)
        partitions[i].index = parts[i].records[0]->partition;

    struct produce_topic topic = {slice_of_text(producer->topic),
                                  .partition_data = {partitions, count}};
    struct produce_request question = {
        .acks = -1,
        .timeout_ms = KAFKA_CLIENT_TIMEOUT_MS,
        .topic_data = {&topic, 1},
    };
    void *decoded;
    bool ok = kafka_client_call(producer->client, &API_PRODUCE, PRODUCE_VERSION, &question,
                                &decoded, err);
    free(partitions);
    if (!ok)
        return false;

    const struct produce_response *answer = decoded;
    ok =
        answer->responses.count == 1 && answer->responses.items->partition_responses.count == count;
    for (size_t i = 0; ok && i < count; i++) {
        *results = answer->responses.items->partition_responses.items;
        ok = (*results)[i].index == parts[i].records[0]->partition;
    }
    return ok || FAIL(err, ERROR_INVALID, "the broker answered for other partitions");
}

/* False for a failure. */
static bool settle(struct kafka_producer *producer, struct part *part, int16_t code)
{
    /* The topic's limit is not known, but the records may fit in smaller batches. */
    part->settled = code == KAFKA_NONE || (code == KAFKA_MESSAGE_TOO_LARGE && part->count > 1);
    if (part->settled || !kafka_code_retriable(code))
        producer->progress.unsure -= part->count;
    if (code == KAFKA_NONE) {
        for (size_t i = 0; i < part->count; i++)
            part->records[i]->stored = true;
        producer->progress.stored += part->count;
        int32_t *sequence = &producer->sequences[part->records[0]->partition];
        *sequence = (int32_t)(((size_t)*sequence + part->count) & INT32_MAX);
    } else if (part->settled) {
        size_t bytes = 0;
        for (size_t i = 0; i < part->count; i++)
            bytes += size_of(&part->records[i]->record);
        producer->request_bytes = MIN(producer->request_bytes, bytes / 2);
    }
    return part->settled;
}

static bool deliver(struct kafka_producer *producer, struct part *parts, size_t count,
                    struct error *err)
{
    struct kafka_retry retry = {0};
    for (;;) {
        const struct produced_partition *results = NULL;
        const struct produced_partition *failure = NULL;
        if (!send_parts(producer, parts, count, &results, err))
            return false;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            if (settle(producer, &parts[i], results[i].error_code))
                continue;
            failure = failure ? failure : &results[i];
            parts[kept++] = parts[i];
        }
        count = kept;
        if (failure == NULL)
            return true;
        if (!kafka_retry(&retry, failure->error_code, failure->error_message, err)) {
            struct origin origin = parts[0].records[0]->origin;
            error_wrap(err, "%s:%" PRIu64, origin.name, origin.line);
            return false;
        }
    }
}

bool kafka_producer_flush(struct kafka_producer *producer, struct error *err)
{
    if (producer->pending.count == 0)
        return true;
    if (producer->sequences == NULL && !start(producer, err))
        return false;
    struct pending *pending = producer->pending.items;
    for (size_t i = 0; i < producer->pending.count; i++)
        pending[i].partition = pick_partition(producer, pending[i].record.key);
    producer->turn++;

    bool ok = true;
    for (size_t first = 0; ok && first < producer->pending.count;) {
        struct arena arena = {0};
        size_t count;
        struct part *parts = choose_parts(producer, first, &arena, &count);
        ok = deliver(producer, parts, count, err);
        arena_free(&arena);
        for (; first < producer->pending.count && pending[first].stored; first++)
            producer->progress.leading++;
    }
    producer->pending.count = 0;
    producer->pending_bytes = 0;
    arena_free(&producer->copies);
    return ok;
}

bool kafka_producer_add(struct kafka_producer *producer, struct slice key, struct slice value,
                        struct origin origin, struct error *err)
{
    struct record record = {
        .timestamp_ms = clock_wall_ms(clock_system()), .key = key, .value = value};
    if (producer->pending_bytes + size_of(&record) > KAFKA_PRODUCER_REQUEST_BYTES &&
        !kafka_producer_flush(producer, err))
        return false;
    record.key = arena_copy(&producer->copies, key);
    record.value = arena_copy(&producer->copies, value);
    VEC_PUSH(&producer->pending, (struct pending){.record = record, .origin = origin});
    producer->pending_bytes += size_of(&record);
    return true;
}

size_t kafka_producer_pending(const struct kafka_producer *producer)
{
    return producer->pending.count;
}

struct kafka_progress kafka_producer_progress(const struct kafka_producer *producer)
{
    return producer->progress;
}
