/* The messages of OffsetFetch. */
#pragma once

#include "protocol/kafka/codec.h"

struct asked_topic {
    struct slice name;
    struct uuid topic_id;
    KAFKA_ARRAY(int32_t) partition_indexes;
};

struct asked_group {
    struct slice group_id;
    struct slice member_id;
    int32_t member_epoch;
    KAFKA_ARRAY(struct asked_topic) topics;
};

struct offset_fetch_request {
    struct slice group_id;
    KAFKA_ARRAY(struct asked_topic) topics;
    KAFKA_ARRAY(struct asked_group) groups;
    bool require_stable;
};

struct stored_partition {
    int32_t partition_index;
    int64_t committed_offset;
    int32_t committed_leader_epoch;
    struct slice metadata;
    int16_t error_code;
};

struct stored_topic {
    struct slice name;
    struct uuid topic_id;
    KAFKA_ARRAY(struct stored_partition) partitions;
};

struct stored_group {
    struct slice group_id;
    KAFKA_ARRAY(struct stored_topic) topics;
    int16_t error_code;
};

struct offset_fetch_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct stored_topic) topics;
    int16_t error_code;
    KAFKA_ARRAY(struct stored_group) groups;
};
