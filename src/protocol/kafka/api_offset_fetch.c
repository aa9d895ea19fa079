/* OffsetFetch. Before version 8 a request names one group, in fields of its own. */
#include "protocol/kafka/api_offset_fetch.h"

#include "protocol/kafka/apis.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"

static const struct kafka_field asked_topic[] = {
    FIELD(asked_topic, name, .before = 10),
    FIELD(asked_topic, topic_id, .since = 10),
    ARRAY(asked_topic, partition_indexes),
    {0},
};

static const struct kafka_field asked_group[] = {
    FIELD(asked_group, group_id, .since = 8),
    FIELD(asked_group, member_id, .since = 9, NULLABLE(9)),
    FIELD(asked_group, member_epoch, .since = 9, .preset = -1),
    STRUCTS(asked_group, topics, asked_topic, .since = 8, NULLABLE(8)),
    {0},
};

static const struct kafka_field offset_fetch_request[] = {
    FIELD(offset_fetch_request, group_id, .before = 8),
    STRUCTS(offset_fetch_request, topics, asked_topic, .before = 8, NULLABLE(2)),
    STRUCTS(offset_fetch_request, groups, asked_group, .since = 8),
    FIELD(offset_fetch_request, require_stable, .since = 7),
    {0},
};

static const struct kafka_field stored_partition[] = {
    FIELD(stored_partition, partition_index),
    FIELD(stored_partition, committed_offset),
    FIELD(stored_partition, committed_leader_epoch, .since = 5, .preset = -1),
    FIELD(stored_partition, metadata, NULLABLE(0)),
    FIELD(stored_partition, error_code),
    {0},
};

static const struct kafka_field stored_topic[] = {
    FIELD(stored_topic, name, .before = 10),
    FIELD(stored_topic, topic_id, .since = 10),
    STRUCTS(stored_topic, partitions, stored_partition),
    {0},
};

static const struct kafka_field stored_group[] = {
    FIELD(stored_group, group_id, .since = 8),
    STRUCTS(stored_group, topics, stored_topic, .since = 8),
    FIELD(stored_group, error_code, .since = 8),
    {0},
};

static const struct kafka_field offset_fetch_response[] = {
    FIELD(offset_fetch_response, throttle_time_ms, .since = 3),
    STRUCTS(offset_fetch_response, topics, stored_topic, .before = 8),
    FIELD(offset_fetch_response, error_code, .since = 2, .before = 8),
    STRUCTS(offset_fetch_response, groups, stored_group, .since = 8),
    {0},
};

static struct stored_partition partition_of(const struct request *request,
                                            const struct group_offset *offset)
{
    const struct offset_fetch_request *question = request->question;
    if (offset->is_unstable && question->require_stable)
        return (struct stored_partition){offset->partition.index, -1, -1, SLICE_LITERAL(""),
                                         KAFKA_UNSTABLE_OFFSET_COMMIT};
    return (struct stored_partition){
        .partition_index = offset->partition.index,
        .committed_offset = offset->offset,
        .committed_leader_epoch = offset->leader_epoch,
        .metadata = offset->metadata.data ? offset->metadata : SLICE_LITERAL(""),
    };
}

static void look_up(struct request *request, struct slice group_id, const struct asked_topic *asked,
                    struct stored_topic *out)
{
    int16_t code;
    struct topic *topic = request_find_topic(
        request, asked->name, request->version >= 10 ? &asked->topic_id : NULL, &code);
    out->name = asked->name;
    out->topic_id = asked->topic_id;
    KAFKA_ARRAY_INIT(&out->partitions, &request->arena, asked->partition_indexes.count);
    for (size_t p = 0; p < out->partitions.count; p++) {
        struct group_offset offset = {
            .partition.index = asked->partition_indexes.items[p], .offset = -1, .leader_epoch = -1};
        bool is_refused = request_has_overgrown(request);
        if (topic && !is_refused) {
            offset.partition.topic = topic_identity(topic)->uuid;
            groups_find_offset(request->services->groups, group_id, &request->arena, &offset);
        }
        out->partitions.items[p] = partition_of(request, &offset);
        if (code == KAFKA_UNKNOWN_TOPIC_ID) /* an unknown name merely has no offset */
            out->partitions.items[p].error_code = code;
        if (is_refused)
            out->partitions.items[p].error_code = KAFKA_INVALID_REQUEST;
    }
}

static void list_all(struct request *request, struct stored_group *out)
{
    struct arena *arena = &request->arena;
    struct group_offsets all = groups_list_offsets(request->services->groups, out->group_id, arena);
    struct stored_partition *partitions = arena_alloc(arena, all.count, sizeof *partitions);
    out->topics.items = arena_alloc(arena, all.count, sizeof *out->topics.items);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        const struct uuid *id = &all.items[first].partition.topic;
        for (; end < all.count && !memcmp(&all.items[end].partition.topic, id, sizeof *id); end++)
            partitions[end] = partition_of(request, &all.items[end]);
        int16_t code;
        struct topic *topic = request_find_topic(request, SLICE_NULL, id, &code);
        if (topic)
            out->topics.items[out->topics.count++] = (struct stored_topic){
                slice_of_text(topic_identity(topic)->name), *id, {partitions + first, end - first}};
    }
}

static void answer_group(struct request *request, const struct asked_group *asked,
                         struct stored_group *out)
{
    out->group_id = asked->group_id;
    struct group_caller caller = {asked->member_id, .generation = asked->member_epoch};
    enum group_outcome outcome =
        request_has_overgrown(request)
            ? GROUP_INVALID
            : groups_check_fetch(request->services->groups, asked->group_id, caller);
    out->error_code = kafka_code_of_outcome(outcome);
    if (outcome != GROUP_OK)
        return;
    if (asked->topics.items == NULL) {
        list_all(request, out);
        return;
    }
    KAFKA_ARRAY_INIT(&out->topics, &request->arena, asked->topics.count);
    for (size_t t = 0; t < asked->topics.count; t++)
        look_up(request, asked->group_id, &asked->topics.items[t], &out->topics.items[t]);
}

static struct asked_group only_group(const struct offset_fetch_request *question)
{
    return (struct asked_group){.group_id = question->group_id,
                                .member_epoch = -1,
                                .topics = {question->topics.items, question->topics.count}};
}

static void build(struct request *request)
{
    const struct offset_fetch_request *question = request->question;
    struct offset_fetch_response *answer = request->answer;
    if (request->version < 8) {
        struct asked_group asked = only_group(question);
        struct stored_group stored = {0};
        answer_group(request, &asked, &stored);
        answer->error_code = stored.error_code;
        answer->topics.items = stored.topics.items;
        answer->topics.count = stored.topics.count;
    }
    KAFKA_ARRAY_INIT(&answer->groups, &request->arena, question->groups.count);
    for (size_t i = 0; i < question->groups.count; i++)
        answer_group(request, &question->groups.items[i], &answer->groups.items[i]);
}

static void serve(struct request *request)
{
    const struct offset_fetch_request *question = request->question;
    struct asked_group only = only_group(question);
    const struct asked_group *groups = request->version < 8 ? &only : question->groups.items;
    size_t group_count = request->version < 8 ? 1 : question->groups.count;
    size_t partitions = 0;
    size_t bytes = 0;
    for (size_t g = 0; g < group_count; g++) {
        struct group_sizes sizes = groups_measure(request->services->groups, groups[g].group_id);
        size_t count = 0;
        for (size_t t = 0; t < groups[g].topics.count; t++)
            count += groups[g].topics.items[t].partition_indexes.count;
        partitions += count;
        bytes += groups[g].topics.items ? count * sizes.one_offset : sizes.offsets;
    }
    /* An index of 4 bytes is answered with far more, so the limit on decoding does not bound this.
     */
    if (partitions > BROKER_DECODED_BYTES_MAX / sizeof(struct stored_partition)) {
        struct error err;
        error_set(&err, ERROR_TOO_LARGE, "an OffsetFetch request names too many partitions: %zu",
                  partitions);
        request_hang_up(request, &err);
        return;
    }
    request_answer_about_groups(request, bytes, build);
}

const struct kafka_api API_OFFSET_FETCH = {
    .name = "OffsetFetch",
    .key = 9,
    .version_min = 1,
    .version_max = 10,
    .flexible_since = 6,
    .request = MESSAGE(offset_fetch_request),
    .response = MESSAGE(offset_fetch_response),
    .serve = serve,
};
