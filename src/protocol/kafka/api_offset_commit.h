/* The messages of OffsetCommit. */
#pragma once

#include "protocol/kafka/codec.h"

struct commit_partition {
    int32_t partition_index;
    int64_t committed_offset;
    int32_t committed_leader_epoch;
    struct slice committed_metadata;
};

struct commit_topic {
    struct slice name;
    struct uuid topic_id;
    KAFKA_ARRAY(struct commit_partition) partitions;
};

struct offset_commit_request {
    struct slice group_id;
    int32_t generation_id_or_member_epoch;
    struct slice member_id;
    struct slice group_instance_id;
    int64_t retention_time_ms;
    KAFKA_ARRAY(struct commit_topic) topics;
};

struct committed_partition {
    int32_t partition_index;
    int16_t error_code;
};

struct committed_topic {
    struct slice name;
    struct uuid topic_id;
    KAFKA_ARRAY(struct committed_partition) partitions;
};

struct offset_commit_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct committed_topic) topics;
};

/* Makes the request's state a struct offset_changes, whose codes lie in `results`. TxnOffsetCommit
 * shares it. False if that has finished the request, as when no partition exists. */
MUST_USE bool offset_commit_gather(struct request *request, const struct commit_topic *topics,
                                   size_t topic_count, bool by_id, struct committed_topic *results);
