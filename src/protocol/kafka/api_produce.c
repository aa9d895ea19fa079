/* Produce's messages. Versions 0 to 2 carry formats that are refused, yet librdkafka compresses
 * only for a broker that advertises them. */
#include "protocol/kafka/api_produce.h"

#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"

static const struct kafka_field produce_partition[] = {
    FIELD(produce_partition, index),
    BYTES(produce_partition, records, NULLABLE(0)),
    {0},
};

static const struct kafka_field produce_topic[] = {
    FIELD(produce_topic, name, .before = 13),
    FIELD(produce_topic, topic_id, .since = 13),
    STRUCTS(produce_topic, partition_data, produce_partition),
    {0},
};

static const struct kafka_field produce_request[] = {
    FIELD(produce_request, transactional_id, .since = 3, NULLABLE(3)),
    FIELD(produce_request, acks),
    FIELD(produce_request, timeout_ms),
    STRUCTS(produce_request, topic_data, produce_topic),
    {0},
};

static const struct kafka_field record_error[] = {
    FIELD(record_error, batch_index, .since = 8),
    FIELD(record_error, batch_index_error_message, .since = 8, NULLABLE(8)),
    {0},
};

static const struct kafka_field produced_partition[] = {
    FIELD(produced_partition, index),
    FIELD(produced_partition, error_code),
    FIELD(produced_partition, base_offset),
    FIELD(produced_partition, log_append_time_ms, .since = 2, .preset = -1),
    FIELD(produced_partition, log_start_offset, .since = 5, .preset = -1),
    STRUCTS(produced_partition, record_errors, record_error, .since = 8),
    FIELD(produced_partition, error_message, .since = 8, NULLABLE(8)),
    {0},
};

static const struct kafka_field produced_topic[] = {
    FIELD(produced_topic, name, .before = 13),
    FIELD(produced_topic, topic_id, .since = 13),
    STRUCTS(produced_topic, partition_responses, produced_partition),
    {0},
};

static const struct kafka_field produce_response[] = {
    STRUCTS(produce_response, responses, produced_topic),
    FIELD(produce_response, throttle_time_ms, .since = 1),
    {0},
};

const struct kafka_api API_PRODUCE = {
    .name = "Produce",
    .key = 0,
    .version_min = 0,
    .version_max = 13,
    .flexible_since = 9,
    .request = MESSAGE(produce_request),
    .response = MESSAGE(produce_response),
    .serve = produce_serve,
    .pipelined = true,
};
