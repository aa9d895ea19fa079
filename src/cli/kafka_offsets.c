#include "cli/kafka_offsets.h"

#include "protocol/kafka/api_offset_commit.h"
#include "protocol/kafka/api_offset_fetch.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/codes.h"

#define OFFSET_FETCH_VERSION 7
#define OFFSET_COMMIT_VERSION 8

bool kafka_fetch_offsets(struct kafka_client *client, struct kafka_offsets *offsets,
                         struct error *err)
{
    size_t count = offsets->each.count;
    int32_t *indexes = mem_zeroed(count, sizeof *indexes);
    for (size_t i = 0; i < count; i++)
        indexes[i] = offsets->each.items[i].partition;
    struct asked_topic topic = {slice_of_text(offsets->topic),
                                .partition_indexes = {indexes, count}};
    struct offset_fetch_request question = {slice_of_text(offsets->group), .topics = {&topic, 1}};
    void *decoded;
    bool ok = kafka_client_call(client, &API_OFFSET_FETCH, OFFSET_FETCH_VERSION, &question,
                                &decoded, err);
    free(indexes);
    if (!ok)
        return false;
    const struct offset_fetch_response *answer = decoded;
    if (answer->error_code != KAFKA_NONE || answer->topics.count != 1 ||
        answer->topics.items->partitions.count != count)
        return FAIL(err, ERROR_INVALID, "the broker gave no offsets (Kafka error %d)",
                    answer->error_code);
    for (size_t i = 0; i < count; i++)
        offsets->each.items[i].offset = answer->topics.items->partitions.items[i].committed_offset;
    return true;
}

static int16_t first_refusal(const struct offset_commit_response *answer)
{
    for (size_t t = 0; t < answer->topics.count; t++) {
        const struct committed_topic *topic = &answer->topics.items[t];
        for (size_t p = 0; p < topic->partitions.count; p++)
            if (topic->partitions.items[p].error_code != KAFKA_NONE)
                return topic->partitions.items[p].error_code;
    }
    return KAFKA_NONE;
}

static bool send_commit(struct kafka_client *client, const struct offset_commit_request *question,
                        struct error *err)
{
    struct kafka_retry retry = {0};
    int16_t code;
    do {
        void *answer;
        if (!kafka_client_call(client, &API_OFFSET_COMMIT, OFFSET_COMMIT_VERSION, question, &answer,
                               err))
            return false;
        code = first_refusal(answer);
    } while (code != KAFKA_NONE && kafka_retry(&retry, code, SLICE_NULL, err));
    if (code == KAFKA_UNKNOWN_MEMBER_ID) {
        error_set(err, ERROR_CONFLICT, "it has members, and only they may commit");
        error_hint(err, "stop its consumers first, or use another group");
    }
    return code == KAFKA_NONE;
}

bool kafka_commit_offsets(struct kafka_client *client, const struct kafka_offsets *offsets,
                          struct error *err)
{
    size_t count = offsets->each.count;
    struct commit_partition *partitions = mem_zeroed(count, sizeof *partitions);
    for (size_t i = 0; i < count; i++)
        partitions[i] = (struct commit_partition){offsets->each.items[i].partition,
                                                  offsets->each.items[i].offset, -1, SLICE_NULL};
    struct commit_topic topic = {slice_of_text(offsets->topic), .partitions = {partitions, count}};
    struct offset_commit_request question = {
        .group_id = slice_of_text(offsets->group),
        .generation_id_or_member_epoch = -1,
        .topics = {&topic, 1},
    };
    bool ok = send_commit(client, &question, err);
    if (!ok)
        error_wrap(err, "committing for group \"%s\"", offsets->group);
    free(partitions);
    return ok;
}
