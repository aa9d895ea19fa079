/* OffsetCommit. It is answered once the offsets are durable. */
#include "protocol/kafka/api_offset_commit.h"

#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"

static const struct kafka_field commit_partition[] = {
    FIELD(commit_partition, partition_index),
    FIELD(commit_partition, committed_offset),
    FIELD(commit_partition, committed_leader_epoch, .since = 6, .preset = -1),
    FIELD(commit_partition, committed_metadata, NULLABLE(0)),
    {0},
};

static const struct kafka_field commit_topic[] = {
    FIELD(commit_topic, name, .before = 10),
    FIELD(commit_topic, topic_id, .since = 10),
    STRUCTS(commit_topic, partitions, commit_partition),
    {0},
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

static const struct kafka_field committed_partition[] = {
    FIELD(committed_partition, partition_index),
    FIELD(committed_partition, error_code),
    {0},
};

static const struct kafka_field committed_topic[] = {
    FIELD(committed_topic, name, .before = 10),
    FIELD(committed_topic, topic_id, .since = 10),
    STRUCTS(committed_topic, partitions, committed_partition),
    {0},
};

static const struct kafka_field offset_commit_response[] = {
    FIELD(offset_commit_response, throttle_time_ms, .since = 3),
    STRUCTS(offset_commit_response, topics, committed_topic),
    {0},
};

static void finish(struct request *request)
{
    int16_t code = kafka_code_of_outcome(request->wait->outcome);
    if (code == KAFKA_GROUP_ID_NOT_FOUND && request->version < 9)
        code = KAFKA_ILLEGAL_GENERATION;
    offset_changes_report(request->state, code);
    request_answer(request);
}

static void add_topic(struct request *request, const struct commit_topic *asked, bool by_id,
                      struct committed_topic *out)
{
    struct offset_changes *changes = request->state;
    out->name = asked->name;
    out->topic_id = asked->topic_id;
    KAFKA_ARRAY_INIT(&out->partitions, &request->arena, asked->partitions.count);
    changes->topic = request_find_topic(request, asked->name, by_id ? &asked->topic_id : NULL,
                                        &changes->topic_code);
    for (size_t p = 0; p < asked->partitions.count; p++) {
        const struct commit_partition *given = &asked->partitions.items[p];
        struct group_offset offset = {
            .partition.index = given->partition_index,
            .offset = given->committed_offset,
            .leader_epoch = given->committed_leader_epoch,
            .metadata = given->committed_metadata,
        };
        out->partitions.items[p].partition_index = given->partition_index;
        offset_changes_add(changes, offset, &out->partitions.items[p].error_code);
    }
}

bool offset_commit_gather(struct request *request, const struct commit_topic *topics,
                          size_t topic_count, bool by_id, struct committed_topic *results)
{
    size_t count = 0;
    for (size_t t = 0; t < topic_count; t++)
        count += topics[t].partitions.count;
    const struct offset_changes *changes = request_start_changes(request, count);
    if (changes == NULL)
        return false;
    for (size_t t = 0; t < topic_count; t++)
        add_topic(request, &topics[t], by_id, &results[t]);
    if (changes->offsets.count > 0)
        return true;
    request_answer(request);
    return false;
}

static void serve(struct request *request)
{
    const struct offset_commit_request *question = request->question;
    struct offset_commit_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, question->topics.count);
    if (!offset_commit_gather(request, question->topics.items, question->topics.count,
                              request->version >= 10, answer->topics.items))
        return;
    const struct offset_changes *changes = request->state;
    struct group_caller caller = {question->member_id, question->group_instance_id,
                                  question->generation_id_or_member_epoch};
    struct group_terms terms = {question->retention_time_ms, request->version < 9};
    groups_commit(request->services->groups, question->group_id, caller, changes->offsets, terms,
                  request_new_wait(request));
    request_await(request, finish);
}

const struct kafka_api API_OFFSET_COMMIT = {
    .name = "OffsetCommit",
    .key = 8,
    .version_min = 2,
    .version_max = 10,
    .flexible_since = 8,
    .request = MESSAGE(offset_commit_request),
    .response = MESSAGE(offset_commit_response),
    .serve = serve,
};
