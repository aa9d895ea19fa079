/* CreatePartitions. As in CreateTopics, any placement of replicas is accepted. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/change.h"
#include "protocol/kafka/describe.h"

struct new_placement {
    KAFKA_ARRAY(int32_t) broker_ids;
};

static const struct kafka_field new_placement[] = {
    ARRAY(new_placement, broker_ids),
    {0},
};

struct growing_topic {
    struct slice name;
    int32_t count;
    KAFKA_ARRAY(struct new_placement) assignments;
};

static const struct kafka_field growing_topic[] = {
    FIELD(growing_topic, name),
    FIELD(growing_topic, count),
    STRUCTS(growing_topic, assignments, new_placement, NULLABLE(0)),
    {0},
};

struct create_partitions_request {
    KAFKA_ARRAY(struct growing_topic) topics;
    int32_t timeout_ms;
    bool validate_only;
};

static const struct kafka_field create_partitions_request[] = {
    STRUCTS(create_partitions_request, topics, growing_topic),
    FIELD(create_partitions_request, timeout_ms),
    FIELD(create_partitions_request, validate_only),
    {0},
};

struct grown_topic {
    struct slice name;
    int16_t error_code;
    struct slice error_message;
};

static const struct kafka_field grown_topic[] = {
    FIELD(grown_topic, name),
    FIELD(grown_topic, error_code),
    FIELD(grown_topic, error_message, NULLABLE(0)),
    {0},
};

struct create_partitions_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct grown_topic) results;
};

static const struct kafka_field create_partitions_response[] = {
    FIELD(create_partitions_response, throttle_time_ms),
    STRUCTS(create_partitions_response, results, grown_topic),
    {0},
};

static struct outcome grow_topic(struct request *request, bool repeated,
                                 const struct growing_topic *wanted)
{
    const struct create_partitions_request *question = request->question;
    struct topic *topic;
    struct outcome outcome = change_begin(request, repeated, wanted->name, NULL, &topic);
    if (topic == NULL)
        return outcome;
    int64_t added = (int64_t)wanted->count - topic_partition_count(topic);
    bool is_placed = added > 0 && wanted->assignments.items;
    if (is_placed && wanted->assignments.count != (size_t)added)
        return outcome_refused(KAFKA_INVALID_REPLICA_ASSIGNMENT,
                               "there must be one assignment for each new partition");
    for (size_t i = 0; is_placed && i < wanted->assignments.count; i++) {
        const struct new_placement *placed = &wanted->assignments.items[i];
        outcome = change_check_replicas(placed->broker_ids.items, placed->broker_ids.count);
        if (outcome.code != KAFKA_NONE)
            return outcome;
    }
    struct error err;
    bool ok = topic_add_partitions(topic, wanted->count, question->validate_only, &err);
    return ok ? outcome : outcome_of_error(request, &err);
}

static void grow_topics(struct request *request)
{
    const struct create_partitions_request *question = request->question;
    struct create_partitions_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->results, &request->arena, question->topics.count);
    answer->results.count = 0;
    struct mentions mentions = {0};
    for (size_t i = 0; i < question->topics.count; i++)
        mentions_add(&mentions, request, question->topics.items[i].name);
    for (size_t i = 0; i < question->topics.count; i++) {
        const struct growing_topic *wanted = &question->topics.items[i];
        if (!mentions_first(&mentions, wanted->name))
            continue;
        struct outcome outcome =
            grow_topic(request, mentions_repeat(&mentions, wanted->name), wanted);
        answer->results.items[answer->results.count++] =
            (struct grown_topic){wanted->name, outcome.code, outcome.message};
    }
    mentions_free(&mentions);
}

static void serve(struct request *request)
{
    const struct create_partitions_request *question = request->question;
    request_answer_large(request, request->services->slow_pool,
                         question->topics.count * REQUEST_ITEM_BYTES, grow_topics);
}

const struct kafka_api API_CREATE_PARTITIONS = {
    .name = "CreatePartitions",
    .key = 37,
    .version_min = 0,
    .version_max = 3,
    .flexible_since = 2,
    .request = MESSAGE(create_partitions_request),
    .response = MESSAGE(create_partitions_response),
    .serve = serve,
};
