/* OffsetFetch. No commit is accepted yet, so no partition has an offset, and a consumer starts
 * where its auto.offset.reset says. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/request.h"

struct asked_topic {
    struct slice name;
    KAFKA_ARRAY(int32_t) partition_indexes;
};

static const struct kafka_field asked_topic[] = {
    FIELD(asked_topic, name, .before = 10),
    ARRAY(asked_topic, partition_indexes),
    {0},
};

struct asked_group {
    struct slice group_id;
    struct slice member_id;
    int32_t member_epoch;
    KAFKA_ARRAY(struct asked_topic) topics;
};

static const struct kafka_field asked_group[] = {
    FIELD(asked_group, group_id, .since = 8),
    FIELD(asked_group, member_id, .since = 9, NULLABLE(9)),
    FIELD(asked_group, member_epoch, .since = 9, .preset = -1),
    STRUCTS(asked_group, topics, asked_topic, .since = 8, NULLABLE(8)),
    {0},
};

struct offset_fetch_request {
    struct slice group_id;
    KAFKA_ARRAY(struct asked_topic) topics;
    KAFKA_ARRAY(struct asked_group) groups;
    bool require_stable;
};

static const struct kafka_field offset_fetch_request[] = {
    FIELD(offset_fetch_request, group_id, .before = 8),
    STRUCTS(offset_fetch_request, topics, asked_topic, .before = 8, NULLABLE(2)),
    STRUCTS(offset_fetch_request, groups, asked_group, .since = 8),
    FIELD(offset_fetch_request, require_stable, .since = 7),
    {0},
};

struct stored_partition {
    int32_t partition_index;
    int64_t committed_offset;
    int32_t committed_leader_epoch;
    struct slice metadata;
    int16_t error_code;
};

static const struct kafka_field stored_partition[] = {
    FIELD(stored_partition, partition_index),
    FIELD(stored_partition, committed_offset),
    FIELD(stored_partition, committed_leader_epoch, .since = 5, .preset = -1),
    FIELD(stored_partition, metadata, NULLABLE(0)),
    FIELD(stored_partition, error_code),
    {0},
};

struct stored_topic {
    struct slice name;
    KAFKA_ARRAY(struct stored_partition) partitions;
};

static const struct kafka_field stored_topic[] = {
    FIELD(stored_topic, name, .before = 10),
    STRUCTS(stored_topic, partitions, stored_partition),
    {0},
};

struct stored_group {
    struct slice group_id;
    KAFKA_ARRAY(struct stored_topic) topics;
    int16_t error_code;
};

static const struct kafka_field stored_group[] = {
    FIELD(stored_group, group_id, .since = 8),
    STRUCTS(stored_group, topics, stored_topic, .since = 8),
    FIELD(stored_group, error_code, .since = 8),
    {0},
};

struct offset_fetch_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct stored_topic) topics;
    int16_t error_code;
    KAFKA_ARRAY(struct stored_group) groups;
};

static const struct kafka_field offset_fetch_response[] = {
    FIELD(offset_fetch_response, throttle_time_ms, .since = 3),
    STRUCTS(offset_fetch_response, topics, stored_topic, .before = 8),
    FIELD(offset_fetch_response, error_code, .since = 2, .before = 8),
    STRUCTS(offset_fetch_response, groups, stored_group, .since = 8),
    {0},
};

static struct stored_topic *look_up(struct arena *arena, const struct asked_topic *topics,
                                    size_t count)
{
    struct stored_topic *stored = arena_alloc(arena, count, sizeof *stored);
    for (size_t t = 0; t < count; t++) {
        stored[t].name = topics[t].name;
        KAFKA_ARRAY_INIT(&stored[t].partitions, arena, topics[t].partition_indexes.count);
        for (size_t p = 0; p < stored[t].partitions.count; p++) {
            stored[t].partitions.items[p] = (struct stored_partition){
                .partition_index = topics[t].partition_indexes.items[p],
                .committed_offset = -1,
                .committed_leader_epoch = -1,
                .metadata = SLICE_LITERAL(""),
            };
        }
    }
    return stored;
}

/* An index of 4 bytes is answered with far more, so the limit on decoding does not bound this. */
static bool check_size(const struct offset_fetch_request *question, struct error *err)
{
    size_t count = 0;
    for (size_t t = 0; t < question->topics.count; t++)
        count += question->topics.items[t].partition_indexes.count;
    for (size_t g = 0; g < question->groups.count; g++) {
        const struct asked_group *group = &question->groups.items[g];
        for (size_t t = 0; t < group->topics.count; t++)
            count += group->topics.items[t].partition_indexes.count;
    }
    return count <= BROKER_DECODED_BYTES_MAX / sizeof(struct stored_partition) ||
           FAIL(err, ERROR_TOO_LARGE, "an OffsetFetch request names too many partitions: %zu",
                count);
}

static void serve(struct request *request)
{
    const struct offset_fetch_request *question = request->question;
    struct offset_fetch_response *answer = request->answer;
    struct error err;
    if (!check_size(question, &err)) {
        request_hang_up(request, &err);
        return;
    }
    answer->topics.count = question->topics.count;
    answer->topics.items = look_up(&request->arena, question->topics.items, question->topics.count);
    KAFKA_ARRAY_INIT(&answer->groups, &request->arena, question->groups.count);
    for (size_t i = 0; i < question->groups.count; i++) {
        const struct asked_group *group = &question->groups.items[i];
        answer->groups.items[i] = (struct stored_group){
            .group_id = group->group_id,
            .topics = {look_up(&request->arena, group->topics.items, group->topics.count),
                       group->topics.count},
        };
    }
    request_answer(request);
}

const struct kafka_api API_OFFSET_FETCH = {
    .name = "OffsetFetch",
    .key = 9,
    .version_min = 1,
    .version_max = 9,
    .flexible_since = 6,
    .request = MESSAGE(offset_fetch_request),
    .response = MESSAGE(offset_fetch_response),
    .serve = serve,
};
