/* DeleteRecords. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/change.h"
#include "protocol/kafka/describe.h"

struct cut_partition {
    int32_t partition_index;
    int64_t offset;
};

static const struct kafka_field cut_partition[] = {
    FIELD(cut_partition, partition_index),
    FIELD(cut_partition, offset),
    {0},
};

struct cut_topic {
    struct slice name;
    KAFKA_ARRAY(struct cut_partition) partitions;
};

static const struct kafka_field cut_topic[] = {
    FIELD(cut_topic, name),
    STRUCTS(cut_topic, partitions, cut_partition),
    {0},
};

struct delete_records_request {
    KAFKA_ARRAY(struct cut_topic) topics;
    int32_t timeout_ms;
};

static const struct kafka_field delete_records_request[] = {
    STRUCTS(delete_records_request, topics, cut_topic),
    FIELD(delete_records_request, timeout_ms),
    {0},
};

struct partition_start {
    int32_t partition_index;
    int64_t low_watermark;
    int16_t error_code;
};

static const struct kafka_field partition_start[] = {
    FIELD(partition_start, partition_index),
    FIELD(partition_start, low_watermark),
    FIELD(partition_start, error_code),
    {0},
};

struct topic_starts {
    struct slice name;
    KAFKA_ARRAY(struct partition_start) partitions;
};

static const struct kafka_field topic_starts[] = {
    FIELD(topic_starts, name),
    STRUCTS(topic_starts, partitions, partition_start),
    {0},
};

struct delete_records_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct topic_starts) topics;
};

static const struct kafka_field delete_records_response[] = {
    FIELD(delete_records_response, throttle_time_ms),
    STRUCTS(delete_records_response, topics, topic_starts),
    {0},
};

static struct partition_start cut(struct request *request, struct slice name,
                                  const struct cut_partition *wanted)
{
    struct topic *topic;
    struct partition_start out = {wanted->partition_index, -1,
                                  change_begin(request, false, name, NULL, &topic).code};
    int64_t offset = wanted->offset;
    struct error err;
    if (topic && topic_delete_records(topic, wanted->partition_index, &offset, &err))
        out.low_watermark = offset;
    else if (topic)
        out.error_code =
            err.code == ERROR_FORBIDDEN ? KAFKA_POLICY_VIOLATION : kafka_code_of(err.code);
    return out;
}

/* If a partition is named again, only the last offset counts: it may be the lower one. */
static void cut_topic_of(struct request *request, const struct cut_topic *wanted,
                         struct topic_starts *out)
{
    struct map last = {0};
    struct cut_partition *items = wanted->partitions.items;
    for (size_t i = 0; i < wanted->partitions.count; i++)
        map_put(&last, MAP_KEY(items[i].partition_index), &items[i]);
    out->name = wanted->name;
    KAFKA_ARRAY_INIT(&out->partitions, &request->arena, last.count);
    struct partition_start *next = out->partitions.items;
    for (size_t i = 0; i < wanted->partitions.count; i++) {
        if (map_get(&last, MAP_KEY(items[i].partition_index)) == &items[i])
            *next++ = cut(request, wanted->name, &items[i]);
    }
    map_free(&last);
}

static void cut_all(struct request *request)
{
    const struct delete_records_request *question = request->question;
    struct delete_records_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, question->topics.count);
    answer->topics.count = 0;
    for (size_t i = 0; i < question->topics.count; i++) {
        const struct cut_topic *wanted = &question->topics.items[i];
        if (wanted->partitions.count > 0)
            cut_topic_of(request, wanted, &answer->topics.items[answer->topics.count++]);
    }
}

static void serve(struct request *request)
{
    request_offload(request, request->services->slow_pool, cut_all, request_answer);
}

const struct kafka_api API_DELETE_RECORDS = {
    .name = "DeleteRecords",
    .key = 21,
    .version_min = 0,
    .version_max = 2,
    .flexible_since = 2,
    .request = MESSAGE(delete_records_request),
    .response = MESSAGE(delete_records_response),
    .serve = serve,
};
