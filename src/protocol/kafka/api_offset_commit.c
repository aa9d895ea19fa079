/* OffsetCommit. Offsets are not stored yet, so every commit is refused, with a code that clients do
 * not retry. Most commit by default when they close, and would otherwise hang there. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/request.h"

struct commit_partition {
    int32_t partition_index;
    int64_t committed_offset;
    int32_t committed_leader_epoch;
    struct slice committed_metadata;
};

static const struct kafka_field commit_partition[] = {
    FIELD(commit_partition, partition_index),
    FIELD(commit_partition, committed_offset),
    FIELD(commit_partition, committed_leader_epoch, .since = 6, .preset = -1),
    FIELD(commit_partition, committed_metadata, NULLABLE(0)),
    {0},
};

struct commit_topic {
    struct slice name;
    KAFKA_ARRAY(struct commit_partition) partitions;
};

static const struct kafka_field commit_topic[] = {
    FIELD(commit_topic, name, .before = 10),
    STRUCTS(commit_topic, partitions, commit_partition),
    {0},
};

struct offset_commit_request {
    struct slice group_id;
    int32_t generation_id_or_member_epoch;
    struct slice member_id;
    struct slice group_instance_id;
    int64_t retention_time_ms;
    KAFKA_ARRAY(struct commit_topic) topics;
};

static const struct kafka_field offset_commit_request[] = {
    FIELD(offset_commit_request, group_id),
    FIELD(offset_commit_request, generation_id_or_member_epoch, .since = 1, .preset = -1),
    FIELD(offset_commit_request, member_id, .since = 1),
    FIELD(offset_commit_request, group_instance_id, .since = 7, NULLABLE(7)),
    FIELD(offset_commit_request, retention_time_ms, .since = 2, .before = 5, .preset = -1),
    STRUCTS(offset_commit_request, topics, commit_topic),
    {0},
};

struct committed_partition {
    int32_t partition_index;
    int16_t error_code;
};

static const struct kafka_field committed_partition[] = {
    FIELD(committed_partition, partition_index),
    FIELD(committed_partition, error_code),
    {0},
};

struct committed_topic {
    struct slice name;
    KAFKA_ARRAY(struct committed_partition) partitions;
};

static const struct kafka_field committed_topic[] = {
    FIELD(committed_topic, name, .before = 10),
    STRUCTS(committed_topic, partitions, committed_partition),
    {0},
};

struct offset_commit_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct committed_topic) topics;
};

static const struct kafka_field offset_commit_response[] = {
    FIELD(offset_commit_response, throttle_time_ms, .since = 3),
    STRUCTS(offset_commit_response, topics, committed_topic),
    {0},
};

static void serve(struct request *request)
{
    const struct offset_commit_request *question = request->question;
    struct offset_commit_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, question->topics.count);
    for (size_t t = 0; t < question->topics.count; t++) {
        const struct commit_topic *topic = &question->topics.items[t];
        struct committed_topic *out = &answer->topics.items[t];
        out->name = topic->name;
        KAFKA_ARRAY_INIT(&out->partitions, &request->arena, topic->partitions.count);
        for (size_t p = 0; p < topic->partitions.count; p++)
            out->partitions.items[p] = (struct committed_partition){
                topic->partitions.items[p].partition_index, KAFKA_UNSUPPORTED_VERSION};
    }
    request_answer(request);
}

const struct kafka_api API_OFFSET_COMMIT = {
    .name = "OffsetCommit",
    .key = 8,
    .version_min = 2,
    .version_max = 9,
    .flexible_since = 8,
    .request = MESSAGE(offset_commit_request),
    .response = MESSAGE(offset_commit_response),
    .serve = serve,
};
