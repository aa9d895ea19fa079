/* The messages of Metadata. */
#pragma once

#include "protocol/kafka/codec.h"

struct metadata_wanted {
    struct uuid topic_id;
    struct slice name;
};

struct metadata_request {
    KAFKA_ARRAY(struct metadata_wanted) topics;
    bool allow_auto_topic_creation;
    bool include_cluster_authorized_operations;
    bool include_topic_authorized_operations;
};

struct metadata_broker {
    int32_t node_id;
    struct slice host;
    int32_t port;
    struct slice rack;
};

struct metadata_partition {
    int16_t error_code;
    int32_t partition_index;
    int32_t leader_id;
    int32_t leader_epoch;
    KAFKA_ARRAY(int32_t) replica_nodes;
    KAFKA_ARRAY(int32_t) isr_nodes;
    KAFKA_ARRAY(int32_t) offline_replicas;
};

struct metadata_topic {
    int16_t error_code;
    struct slice name;
    struct uuid topic_id;
    bool is_internal;
    KAFKA_ARRAY(struct metadata_partition) partitions;
    int32_t topic_authorized_operations;
};

struct metadata_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct metadata_broker) brokers;
    struct slice cluster_id;
    int32_t controller_id;
    KAFKA_ARRAY(struct metadata_topic) topics;
    int32_t cluster_authorized_operations;
    int16_t error_code;
};
