/* The messages of Produce. */
#pragma once

#include "protocol/kafka/codec.h"

struct produce_partition {
    int32_t index;
    struct slice records;
};

struct produce_topic {
    struct slice name;
    struct uuid topic_id;
    KAFKA_ARRAY(struct produce_partition) partition_data;
};

struct produce_request {
    struct slice transactional_id;
    int16_t acks;
    int32_t timeout_ms;
    KAFKA_ARRAY(struct produce_topic) topic_data;
};

struct record_error {
    int32_t batch_index;
    struct slice batch_index_error_message;
};

struct produced_partition {
    int32_t index;
    int16_t error_code;
    int64_t base_offset;
    int64_t log_append_time_ms;
    int64_t log_start_offset;
    KAFKA_ARRAY(struct record_error) record_errors;
    struct slice error_message;
};

struct produced_topic {
    struct slice name;
    struct uuid topic_id;
    KAFKA_ARRAY(struct produced_partition) partition_responses;
};

struct produce_response {
    KAFKA_ARRAY(struct produced_topic) responses;
    int32_t throttle_time_ms;
};

void produce_serve(struct request *request);
