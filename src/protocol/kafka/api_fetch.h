/* The messages of Fetch. */
#pragma once

#include "protocol/kafka/codec.h"

struct replica_state {
    int32_t replica_id;
    int64_t replica_epoch;
};

struct fetch_partition {
    int32_t partition;
    int32_t current_leader_epoch;
    int64_t fetch_offset;
    int32_t last_fetched_epoch;
    int64_t log_start_offset;
    int32_t partition_max_bytes;
};

struct fetch_topic {
    struct slice topic;
    struct uuid topic_id;
    KAFKA_ARRAY(struct fetch_partition) partitions;
};

struct forgotten_topic {
    struct slice topic;
    struct uuid topic_id;
    KAFKA_ARRAY(int32_t) partitions;
};

struct fetch_request {
    struct slice cluster_id;
    int32_t replica_id;
    struct replica_state *replica_state;
    int32_t max_wait_ms;
    int32_t min_bytes;
    int32_t max_bytes;
    int8_t isolation_level;
    int32_t session_id;
    int32_t session_epoch;
    KAFKA_ARRAY(struct fetch_topic) topics;
    KAFKA_ARRAY(struct forgotten_topic) forgotten_topics_data;
    struct slice rack_id;
};

struct fetched_abort {
    int64_t producer_id;
    int64_t first_offset;
};

struct fetched_divergence {
    int32_t epoch;
    int64_t end_offset;
};

struct fetched_partition {
    int32_t partition_index;
    int16_t error_code;
    int64_t high_watermark;
    int64_t last_stable_offset;
    int64_t log_start_offset;
    struct fetched_divergence *diverging_epoch;
    KAFKA_ARRAY(struct fetched_abort) aborted_transactions;
    int32_t preferred_read_replica;
    struct slice records;
};

struct fetched_topic {
    struct slice topic;
    struct uuid topic_id;
    KAFKA_ARRAY(struct fetched_partition) partitions;
};

struct fetch_response {
    int32_t throttle_time_ms;
    int16_t error_code;
    int32_t session_id;
    KAFKA_ARRAY(struct fetched_topic) responses;
};

/* The handler, in fetch.c. */
void fetch_serve(struct request *request);
