/* ListPartitionReassignments. With one broker, no partition is ever on the move. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/request.h"

struct asked_topic {
    struct slice name;
    KAFKA_ARRAY(int32_t) partition_indexes;
};

static const struct kafka_field asked_topic[] = {
    FIELD(asked_topic, name),
    ARRAY(asked_topic, partition_indexes),
    {0},
};

struct reassignments_request {
    int32_t timeout_ms;
    KAFKA_ARRAY(struct asked_topic) topics;
};

static const struct kafka_field reassignments_request[] = {
    FIELD(reassignments_request, timeout_ms),
    STRUCTS(reassignments_request, topics, asked_topic, NULLABLE(0)),
    {0},
};

struct moving_partition {
    int32_t partition_index;
    KAFKA_ARRAY(int32_t) replicas;
    KAFKA_ARRAY(int32_t) adding_replicas;
    KAFKA_ARRAY(int32_t) removing_replicas;
};

static const struct kafka_field moving_partition[] = {
    FIELD(moving_partition, partition_index),
    ARRAY(moving_partition, replicas),
    ARRAY(moving_partition, adding_replicas),
    ARRAY(moving_partition, removing_replicas),
    {0},
};

struct moving_topic {
    struct slice name;
    KAFKA_ARRAY(struct moving_partition) partitions;
};

static const struct kafka_field moving_topic[] = {
    FIELD(moving_topic, name),
    STRUCTS(moving_topic, partitions, moving_partition),
    {0},
};

struct reassignments_response {
    int32_t throttle_time_ms;
    int16_t error_code;
    struct slice error_message;
    KAFKA_ARRAY(struct moving_topic) topics;
};

static const struct kafka_field reassignments_response[] = {
    FIELD(reassignments_response, throttle_time_ms),
    FIELD(reassignments_response, error_code),
    FIELD(reassignments_response, error_message, NULLABLE(0)),
    STRUCTS(reassignments_response, topics, moving_topic),
    {0},
};

const struct kafka_api API_LIST_PARTITION_REASSIGNMENTS = {
    .name = "ListPartitionReassignments",
    .key = 46,
    .version_min = 0,
    .version_max = 0,
    .flexible_since = 0,
    .request = MESSAGE(reassignments_request),
    .response = MESSAGE(reassignments_response),
    .serve = request_answer,
};
