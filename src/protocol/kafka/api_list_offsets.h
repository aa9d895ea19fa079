/* The messages of ListOffsets. */
#pragma once

#include "protocol/kafka/codec.h"

/* What a negative timestamp asks for. */
enum list_position {
    LIST_LATEST = -1,
    LIST_EARLIEST = -2,
    LIST_MAX_TIMESTAMP = -3,
    LIST_EARLIEST_HOT = -4,
    LIST_LATEST_COLD = -5,
    LIST_NEXT_TO_TIER = -6,
};

struct list_partition {
    int32_t partition_index;
    int32_t current_leader_epoch;
    int64_t timestamp;
};

struct list_topic {
    struct slice name;
    KAFKA_ARRAY(struct list_partition) partitions;
};

struct list_offsets_request {
    int32_t replica_id;
    int8_t isolation_level;
    KAFKA_ARRAY(struct list_topic) topics;
    int32_t timeout_ms;
};

struct listed_partition {
    int32_t partition_index;
    int16_t error_code;
    int64_t timestamp;
    int64_t offset;
    int32_t leader_epoch;
};

struct listed_topic {
    struct slice name;
    KAFKA_ARRAY(struct listed_partition) partitions;
};

struct list_offsets_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct listed_topic) topics;
};
