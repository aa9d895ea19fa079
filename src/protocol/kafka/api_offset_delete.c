/* OffsetDelete. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"

struct unwanted_partition {
    int32_t partition_index;
};

static const struct kafka_field unwanted_partition[] = {
    FIELD(unwanted_partition, partition_index),
    {0},
};

struct unwanted_topic {
    struct slice name;
    KAFKA_ARRAY(struct unwanted_partition) partitions;
};

static const struct kafka_field unwanted_topic[] = {
    FIELD(unwanted_topic, name),
    STRUCTS(unwanted_topic, partitions, unwanted_partition),
    {0},
};

struct offset_delete_request {
    struct slice group_id;
    KAFKA_ARRAY(struct unwanted_topic) topics;
};

static const struct kafka_field offset_delete_request[] = {
    FIELD(offset_delete_request, group_id),
    STRUCTS(offset_delete_request, topics, unwanted_topic),
    {0},
};

struct cleared_partition {
    int32_t partition_index;
    int16_t error_code;
};

static const struct kafka_field cleared_partition[] = {
    FIELD(cleared_partition, partition_index),
    FIELD(cleared_partition, error_code),
    {0},
};

struct cleared_topic {
    struct slice name;
    KAFKA_ARRAY(struct cleared_partition) partitions;
};

static const struct kafka_field cleared_topic[] = {
    FIELD(cleared_topic, name),
    STRUCTS(cleared_topic, partitions, cleared_partition),
    {0},
};

struct offset_delete_response {
    int16_t error_code;
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct cleared_topic) topics;
};

static const struct kafka_field offset_delete_response[] = {
    FIELD(offset_delete_response, error_code),
    FIELD(offset_delete_response, throttle_time_ms),
    STRUCTS(offset_delete_response, topics, cleared_topic),
    {0},
};

static void finish(struct request *request)
{
    struct offset_delete_response *answer = request->answer;
    answer->error_code = kafka_code_of_outcome(request->wait->outcome);
    if (answer->error_code == KAFKA_NONE)
        offset_changes_report(request->state, KAFKA_NONE);
    else
        answer->topics.count = 0;
    request_answer(request);
}

static void serve(struct request *request)
{
    const struct offset_delete_request *question = request->question;
    struct offset_delete_response *answer = request->answer;
    size_t count = 0;
    for (size_t t = 0; t < question->topics.count; t++)
        count += question->topics.items[t].partitions.count;
    struct offset_changes *changes = request_start_changes(request, count);
    if (changes == NULL)
        return;
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, question->topics.count);
    for (size_t t = 0; t < question->topics.count; t++) {
        const struct unwanted_topic *asked = &question->topics.items[t];
        struct cleared_topic *out = &answer->topics.items[t];
        out->name = asked->name;
        KAFKA_ARRAY_INIT(&out->partitions, &request->arena, asked->partitions.count);
        changes->topic = request_find_topic(request, asked->name, NULL, &changes->topic_code);
        for (size_t p = 0; p < asked->partitions.count; p++) {
            struct cleared_partition *result = &out->partitions.items[p];
            result->partition_index = asked->partitions.items[p].partition_index;
            struct group_offset offset = {.partition.index = result->partition_index};
            offset_changes_add(changes, offset, &result->error_code);
        }
    }
    groups_delete_offsets(request->services->groups, question->group_id, changes->offsets,
                          request_new_wait(request));
    request_await(request, finish);
}

const struct kafka_api API_OFFSET_DELETE = {
    .name = "OffsetDelete",
    .key = 47,
    .version_min = 0,
    .version_max = 0,
    .flexible_since = INT16_MAX,
    .request = MESSAGE(offset_delete_request),
    .response = MESSAGE(offset_delete_response),
    .serve = serve,
};
