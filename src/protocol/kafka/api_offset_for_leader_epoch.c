/* OffsetForLeaderEpoch: where an epoch ended. A consumer asks to learn whether the log was cut back
 * below its position, which never happens here. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/leader_epoch.h"
#include "protocol/kafka/request.h"

struct epoch_partition {
    int32_t partition;
    int32_t current_leader_epoch;
    int32_t leader_epoch;
};

struct epoch_topic {
    struct slice topic;
    KAFKA_ARRAY(struct epoch_partition) partitions;
};

struct epoch_request {
    int32_t replica_id;
    KAFKA_ARRAY(struct epoch_topic) topics;
};

struct ended_partition {
    int16_t error_code;
    int32_t partition;
    int32_t leader_epoch;
    int64_t end_offset;
};

struct ended_topic {
    struct slice topic;
    KAFKA_ARRAY(struct ended_partition) partitions;
};

struct epoch_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct ended_topic) topics;
};

static const struct kafka_field epoch_partition[] = {
    FIELD(epoch_partition, partition),
    FIELD(epoch_partition, current_leader_epoch, .since = 2, .preset = -1),
    FIELD(epoch_partition, leader_epoch),
    {0},
};

static const struct kafka_field epoch_topic[] = {
    FIELD(epoch_topic, topic),
    STRUCTS(epoch_topic, partitions, epoch_partition),
    {0},
};

static const struct kafka_field epoch_request[] = {
    FIELD(epoch_request, replica_id, .since = 3, .preset = -2),
    STRUCTS(epoch_request, topics, epoch_topic),
    {0},
};

static const struct kafka_field ended_partition[] = {
    FIELD(ended_partition, error_code),
    FIELD(ended_partition, partition),
    FIELD(ended_partition, leader_epoch, .since = 1, .preset = -1),
    FIELD(ended_partition, end_offset, .preset = -1),
    {0},
};

static const struct kafka_field ended_topic[] = {
    FIELD(ended_topic, topic),
    STRUCTS(ended_topic, partitions, ended_partition),
    {0},
};

static const struct kafka_field epoch_response[] = {
    FIELD(epoch_response, throttle_time_ms, .since = 2),
    STRUCTS(epoch_response, topics, ended_topic),
    {0},
};

static struct ended_partition find_end(struct topic *topic, struct epoch_partition wanted)
{
    struct ended_partition result = {KAFKA_UNKNOWN_TOPIC_OR_PARTITION, wanted.partition, -1, -1};
    struct topic_offsets offsets;
    struct error err;
    if (topic == NULL || !topic_offsets(topic, wanted.partition, &offsets, &err))
        return result;
    result.error_code = leader_epoch_check(wanted.current_leader_epoch);
    if (result.error_code == KAFKA_NONE)
        result.end_offset = leader_epoch_end(wanted.leader_epoch, offsets);
    if (result.end_offset >= 0)
        result.leader_epoch = wanted.leader_epoch;
    return result;
}

static void serve(struct request *request)
{
    const struct epoch_request *question = request->question;
    struct epoch_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, question->topics.count);
    for (size_t t = 0; t < question->topics.count; t++) {
        const struct epoch_topic *wanted = &question->topics.items[t];
        struct ended_topic *out = &answer->topics.items[t];
        int16_t code;
        struct topic *topic = request_find_topic(request, wanted->topic, NULL, &code);
        out->topic = wanted->topic;
        KAFKA_ARRAY_INIT(&out->partitions, &request->arena, wanted->partitions.count);
        for (size_t p = 0; p < wanted->partitions.count; p++)
            out->partitions.items[p] = find_end(topic, wanted->partitions.items[p]);
    }
    request_answer(request);
}

const struct kafka_api API_OFFSET_FOR_LEADER_EPOCH = {
    .name = "OffsetForLeaderEpoch",
    .key = 23,
    .version_min = 2,
    .version_max = 4,
    .flexible_since = 4,
    .request = MESSAGE(epoch_request),
    .response = MESSAGE(epoch_response),
    .serve = serve,
};
