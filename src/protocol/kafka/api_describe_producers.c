/* DescribeProducers: the producers that each partition remembers. The log keeps them all together,
 * so one pass over them serves the whole request. */
#include "base/map.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/request.h"

struct producers_topic {
    struct slice name;
    KAFKA_ARRAY(int32_t) partition_indexes;
};

struct producers_request {
    KAFKA_ARRAY(struct producers_topic) topics;
};

struct active_producer {
    int64_t producer_id;
    int32_t producer_epoch;
    int32_t last_sequence;
    int64_t last_timestamp;
    int32_t coordinator_epoch;
    int64_t current_txn_start_offset;
};

struct active_partition {
    int32_t partition_index;
    int16_t error_code;
    struct slice error_message;
    KAFKA_ARRAY(struct active_producer) active_producers;
};

struct active_topic {
    struct slice name;
    KAFKA_ARRAY(struct active_partition) partitions;
};

struct producers_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct active_topic) topics;
};

static const struct kafka_field producers_topic[] = {
    FIELD(producers_topic, name),
    ARRAY(producers_topic, partition_indexes),
    {0},
};

static const struct kafka_field producers_request[] = {
    STRUCTS(producers_request, topics, producers_topic),
    {0},
};

static const struct kafka_field active_producer[] = {
    FIELD(active_producer, producer_id),
    FIELD(active_producer, producer_epoch),
    FIELD(active_producer, last_sequence, .preset = -1),
    FIELD(active_producer, last_timestamp, .preset = -1),
    FIELD(active_producer, coordinator_epoch),
    FIELD(active_producer, current_txn_start_offset, .preset = -1),
    {0},
};

static const struct kafka_field active_partition[] = {
    FIELD(active_partition, partition_index),
    FIELD(active_partition, error_code),
    FIELD(active_partition, error_message, NULLABLE(0)),
    STRUCTS(active_partition, active_producers, active_producer),
    {0},
};

static const struct kafka_field active_topic[] = {
    FIELD(active_topic, name),
    STRUCTS(active_topic, partitions, active_partition),
    {0},
};

static const struct kafka_field producers_response[] = {
    FIELD(producers_response, throttle_time_ms),
    STRUCTS(producers_response, topics, active_topic),
    {0},
};

/* A partition that exists and was asked about. */
struct asked {
    struct active_partition *result;
    VEC(struct active_producer) producers;
};

struct partition_key {
    int64_t topic_id;
    int64_t partition;
};

static void note_producer(void *partitions, const struct log_producer *producer)
{
    struct partition_key key = {producer->topic_id, producer->partition};
    struct asked *asked = map_get(partitions, MAP_KEY(key));
    if (asked)
        VEC_PUSH(&asked->producers,
                 (struct active_producer){producer->id, producer->epoch, producer->last_sequence,
                                          producer->last_timestamp_ms, producer->coordinator_epoch,
                                          producer->transaction_offset});
}

static void add_partition(struct request *request, struct topic *topic,
                          struct active_partition *result, struct map *partitions)
{
    struct partition_key key = {topic ? topic_identity(topic)->id : -1, result->partition_index};
    if (topic == NULL || key.partition < 0 || key.partition >= topic_partition_count(topic)) {
        result->error_code = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
        result->error_message = SLICE_LITERAL("no such topic or partition");
    } else if (map_get(partitions, MAP_KEY(key))) {
        /* Or a small request could ask for an answer of any size. */
        result->error_code = KAFKA_INVALID_REQUEST;
        result->error_message = SLICE_LITERAL("the partition is named twice");
    } else {
        struct asked *asked = arena_alloc(&request->arena, 1, sizeof *asked);
        asked->result = result;
        map_put(partitions, MAP_KEY(key), asked);
    }
}

static void add_topic(struct request *request, const struct producers_topic *wanted,
                      struct active_topic *out, struct map *partitions)
{
    int16_t code;
    struct topic *topic = request_find_topic(request, wanted->name, NULL, &code);
    struct error err;
    bool is_name = topic || topic_check_name(wanted->name, &err);
    out->name = wanted->name;
    KAFKA_ARRAY_INIT(&out->partitions, &request->arena, wanted->partition_indexes.count);
    for (size_t i = 0; i < out->partitions.count; i++) {
        struct active_partition *result = &out->partitions.items[i];
        result->partition_index = wanted->partition_indexes.items[i];
        if (is_name) {
            add_partition(request, topic, result, partitions);
        } else {
            result->error_code = KAFKA_INVALID_TOPIC_EXCEPTION;
            result->error_message = SLICE_LITERAL("no topic can have this name");
        }
    }
}

static void describe(struct request *request)
{
    const struct producers_request *question = request->question;
    struct producers_response *answer = request->answer;
    struct map partitions = {0};
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, question->topics.count);
    for (size_t i = 0; i < question->topics.count; i++)
        add_topic(request, &question->topics.items[i], &answer->topics.items[i], &partitions);
    topics_visit_producers(request->services->topics, note_producer, &partitions);
    size_t cursor = 0;
    for (struct asked *asked; (asked = map_next(&partitions, &cursor));) {
        KAFKA_ARRAY_INIT(&asked->result->active_producers, &request->arena, asked->producers.count);
        for (size_t i = 0; i < asked->producers.count; i++)
            asked->result->active_producers.items[i] = asked->producers.items[i];
        VEC_FREE(&asked->producers);
    }
    map_free(&partitions);
}

static void serve(struct request *request)
{
    const struct producers_request *question = request->question;
    size_t count = 0;
    for (size_t i = 0; i < question->topics.count; i++)
        count += question->topics.items[i].partition_indexes.count;
    struct error err;
    if (count <= BROKER_PRODUCER_PARTITIONS_MAX) {
        struct topics_report report;
        topics_report(request->services->topics, &report);
        /* Each producer may be there three times: as collected, as answered and as encoded. */
        size_t bytes = count * REQUEST_ITEM_BYTES +
                       report.log.producer_count * 3 * sizeof(struct active_producer);
        request_answer_large(request, request->services->slow_pool, bytes, describe);
        return;
    }
    error_set(&err, ERROR_TOO_LARGE, "DescribeProducers names %zu partitions, and the limit is %d",
              count, BROKER_PRODUCER_PARTITIONS_MAX);
    request_hang_up(request, &err);
}

const struct kafka_api API_DESCRIBE_PRODUCERS = {
    .name = "DescribeProducers",
    .key = 61,
    .version_min = 0,
    .version_max = 0,
    .flexible_since = 0,
    .request = MESSAGE(producers_request),
    .response = MESSAGE(producers_response),
    .serve = serve,
};
