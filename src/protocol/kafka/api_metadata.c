/* Metadata: the broker, and the topics, which it creates on first use. */
#include "protocol/kafka/api_metadata.h"

#include "base/logging.h"
#include "base/map.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/request.h"

static const struct kafka_field metadata_wanted[] = {
    FIELD(metadata_wanted, topic_id, .since = 10),
    FIELD(metadata_wanted, name, NULLABLE(10)),
    {0},
};

static const struct kafka_field metadata_request[] = {
    STRUCTS(metadata_request, topics, metadata_wanted, NULLABLE(1)),
    FIELD(metadata_request, allow_auto_topic_creation, .since = 4, .preset = true),
    FIELD(metadata_request, include_cluster_authorized_operations, .since = 8, .before = 11),
    FIELD(metadata_request, include_topic_authorized_operations, .since = 8),
    {0},
};

static const struct kafka_field metadata_broker[] = {
    FIELD(metadata_broker, node_id),
    FIELD(metadata_broker, host),
    FIELD(metadata_broker, port),
    FIELD(metadata_broker, rack, .since = 1, NULLABLE(1)),
    {0},
};

static const struct kafka_field metadata_partition[] = {
    FIELD(metadata_partition, error_code),
    FIELD(metadata_partition, partition_index),
    FIELD(metadata_partition, leader_id),
    FIELD(metadata_partition, leader_epoch, .since = 7, .preset = -1),
    ARRAY(metadata_partition, replica_nodes),
    ARRAY(metadata_partition, isr_nodes),
    ARRAY(metadata_partition, offline_replicas, .since = 5),
    {0},
};

static const struct kafka_field metadata_topic[] = {
    FIELD(metadata_topic, error_code),
    FIELD(metadata_topic, name, NULLABLE(12)),
    FIELD(metadata_topic, topic_id, .since = 10),
    FIELD(metadata_topic, is_internal, .since = 1),
    STRUCTS(metadata_topic, partitions, metadata_partition),
    FIELD(metadata_topic, topic_authorized_operations, .since = 8, .preset = INT32_MIN),
    {0},
};

static const struct kafka_field metadata_response[] = {
    FIELD(metadata_response, throttle_time_ms, .since = 3),
    STRUCTS(metadata_response, brokers, metadata_broker),
    FIELD(metadata_response, cluster_id, .since = 2, NULLABLE(2)),
    FIELD(metadata_response, controller_id, .since = 1, .preset = -1),
    STRUCTS(metadata_response, topics, metadata_topic),
    FIELD(metadata_response, cluster_authorized_operations, .since = 8, .before = 11,
          .preset = INT32_MIN),
    FIELD(metadata_response, error_code, .since = 13),
    {0},
};

#define OPERATIONS_NOT_GIVEN INT32_MIN

static void describe_topic(struct request *request, struct topic *topic, struct metadata_topic *out)
{
    const struct topic_identity *identity = topic_identity(topic);
    *out = (struct metadata_topic){
        .name = slice_of_text(identity->name),
        .topic_id = identity->uuid,
        .topic_authorized_operations = OPERATIONS_NOT_GIVEN,
    };
    int32_t *nodes = arena_alloc(&request->arena, 1, sizeof *nodes);
    nodes[0] = BROKER_NODE_ID;
    KAFKA_ARRAY_INIT(&out->partitions, &request->arena, (size_t)topic_partition_count(topic));
    for (size_t i = 0; i < out->partitions.count; i++) {
        out->partitions.items[i] = (struct metadata_partition){
            .partition_index = (int32_t)i,
            .leader_id = BROKER_NODE_ID,
            .leader_epoch = TOPIC_LEADER_EPOCH,
            .replica_nodes = {nodes, 1},
            .isr_nodes = {nodes, 1},
        };
    }
}

static void describe_all(struct request *request)
{
    struct metadata_response *answer = request->answer;
    struct topic_list list = topics_list(request->services->topics);
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, list.count);
    for (size_t i = 0; i < list.count; i++) {
        struct topic *topic = request_hold(request, topic_retain(list.items[i]));
        describe_topic(request, topic, &answer->topics.items[i]);
    }
    topic_list_free(&list);
}

/* Each topic once, or a small request could ask for an answer of any size. Returns whether a topic
 * is missing that could be created. */
static bool describe_wanted(struct request *request)
{
    const struct metadata_request *question = request->question;
    struct metadata_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, question->topics.count);
    answer->topics.count = 0;
    struct map seen = {0};
    bool missing = false;
    for (size_t i = 0; i < question->topics.count; i++) {
        struct metadata_wanted *wanted = &question->topics.items[i];
        bool by_id = wanted->name.size == 0 &&
                     memcmp(&wanted->topic_id, &(struct uuid){0}, sizeof(struct uuid)) != 0;
        struct slice key = by_id ? MAP_KEY(wanted->topic_id) : wanted->name;
        if (map_get(&seen, key))
            continue;
        map_put(&seen, key, wanted);

        struct metadata_topic *out = &answer->topics.items[answer->topics.count++];
        *out = (struct metadata_topic){
            .name = by_id ? SLICE_NULL : wanted->name,
            .topic_id = wanted->topic_id,
            .topic_authorized_operations = OPERATIONS_NOT_GIVEN,
        };
        struct error err;
        struct topic *topic = request_find_topic(
            request, wanted->name, by_id ? &wanted->topic_id : NULL, &out->error_code);
        if (topic)
            describe_topic(request, topic, out);
        else if (!by_id && !topic_check_name(wanted->name, &err))
            out->error_code = KAFKA_INVALID_TOPIC_EXCEPTION;
        missing |= out->error_code == KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
    map_free(&seen);
    return missing;
}

static void create_topic(struct request *request, struct metadata_topic *out)
{
    struct topics *topics = request->services->topics;
    struct topic_request wanted = {.name = out->name, .partition_count = -1};
    struct topic *topic = NULL;
    struct error err;
    if (!topics_create(topics, &wanted, &topic, &err))
        topic = err.code == ERROR_EXISTS ? topics_find(topics, out->name) : NULL;
    if (topic) {
        describe_topic(request, request_hold(request, topic), out);
        return;
    }
    /* The answer has no room for the cause. */
    logging_error(&err, "creating topic %.*s for a Kafka client", SLICE_PRINT(out->name));
    out->error_code =
        err.code == ERROR_INVALID_NAME ? KAFKA_INVALID_TOPIC_EXCEPTION : KAFKA_LEADER_NOT_AVAILABLE;
}

static void create_missing(struct request *request)
{
    struct metadata_response *answer = request->answer;
    size_t left = BROKER_CREATE_TOPICS_MAX;
    for (size_t i = 0; i < answer->topics.count && left > 0 && !request_hurried(request); i++) {
        if (answer->topics.items[i].error_code != KAFKA_UNKNOWN_TOPIC_OR_PARTITION)
            continue;
        left--;
        create_topic(request, &answer->topics.items[i]);
    }
}

static void serve(struct request *request)
{
    const struct services *services = request->services;
    const struct metadata_request *question = request->question;
    struct metadata_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->brokers, &request->arena, 1);
    answer->brokers.items[0] = (struct metadata_broker){
        .node_id = BROKER_NODE_ID,
        .host = slice_of_text(request->self->host),
        .port = request->self->port,
    };
    answer->cluster_id = slice_of_text(services->cluster_id);
    answer->controller_id = BROKER_NODE_ID;
    answer->cluster_authorized_operations = OPERATIONS_NOT_GIVEN;

    if (question->topics.items == NULL || (request->version == 0 && question->topics.count == 0))
        request_offload(request, services->quick_pool, describe_all, request_answer);
    else if (describe_wanted(request) && question->allow_auto_topic_creation &&
             topics_auto_create(services->topics))
        request_offload(request, services->slow_pool, create_missing, request_answer);
    else
        request_answer(request);
}

const struct kafka_api API_METADATA = {
    .name = "Metadata",
    .key = 3,
    .version_min = 0,
    .version_max = 13,
    .flexible_since = 9,
    .request = MESSAGE(metadata_request),
    .response = MESSAGE(metadata_response),
    .serve = serve,
};
