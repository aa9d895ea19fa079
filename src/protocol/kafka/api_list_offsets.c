/* ListOffsets: a partition's offsets by position and by time. Kafka's "tiered" is our cold. */
#include "protocol/kafka/api_list_offsets.h"

#include "base/logging.h"
#include "base/map.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/leader_epoch.h"
#include "protocol/kafka/request.h"

/* The replica id of a request that is not another broker's. */
#define CONSUMER (-1)

static const struct kafka_field list_partition[] = {
    FIELD(list_partition, partition_index),
    FIELD(list_partition, current_leader_epoch, .since = 4, .preset = -1),
    FIELD(list_partition, timestamp),
    {0},
};

static const struct kafka_field list_topic[] = {
    FIELD(list_topic, name),
    STRUCTS(list_topic, partitions, list_partition),
    {0},
};

static const struct kafka_field list_offsets_request[] = {
    FIELD(list_offsets_request, replica_id),
    FIELD(list_offsets_request, isolation_level, .since = 2),
    STRUCTS(list_offsets_request, topics, list_topic),
    FIELD(list_offsets_request, timeout_ms, .since = 10),
    {0},
};

static const struct kafka_field listed_partition[] = {
    FIELD(listed_partition, partition_index),
    FIELD(listed_partition, error_code),
    FIELD(listed_partition, timestamp, .since = 1, .preset = -1),
    FIELD(listed_partition, offset, .since = 1, .preset = -1),
    FIELD(listed_partition, leader_epoch, .since = 4, .preset = -1),
    {0},
};

static const struct kafka_field listed_topic[] = {
    FIELD(listed_topic, name),
    STRUCTS(listed_topic, partitions, listed_partition),
    {0},
};

static const struct kafka_field list_offsets_response[] = {
    FIELD(list_offsets_response, throttle_time_ms, .since = 2),
    STRUCTS(list_offsets_response, topics, listed_topic),
    {0},
};

static bool version_knows(int16_t version, int64_t timestamp)
{
    static const int16_t since[] = {
        [-LIST_MAX_TIMESTAMP] = 7,
        [-LIST_EARLIEST_HOT] = 8,
        [-LIST_LATEST_COLD] = 9,
        [-LIST_NEXT_TO_TIER] = 11,
    };
    return timestamp >= 0 || (timestamp >= LIST_NEXT_TO_TIER && version >= since[-timestamp]);
}

static bool is_search(int64_t timestamp)
{
    return timestamp >= 0 || timestamp == LIST_MAX_TIMESTAMP;
}

static int64_t offset_at(struct topic_offsets offsets, int64_t position)
{
    bool any_cold = offsets.hot > offsets.start;
    switch (position) {
    case LIST_LATEST:
        return offsets.end;
    case LIST_EARLIEST:
        return offsets.start;
    case LIST_EARLIEST_HOT:
        return offsets.hot;
    case LIST_LATEST_COLD:
        return any_cold ? offsets.hot - 1 : -1;
    default:
        return any_cold ? offsets.hot : -1;
    }
}

static int16_t find(struct request *request, struct topic *topic,
                    const struct list_partition *wanted, struct topic_position *out)
{
    int32_t partition = wanted->partition_index;
    struct topic_offsets offsets;
    struct error err;
    if (!version_knows(request->version, wanted->timestamp))
        return KAFKA_UNSUPPORTED_VERSION;
    if (topic == NULL)
        return KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    if (!topic_offsets(topic, partition, &offsets, &err))
        return kafka_code_of(err.code);
    int16_t code = leader_epoch_check(wanted->current_leader_epoch);
    if (code != KAFKA_NONE)
        return code;
    const struct list_offsets_request *question = request->question;
    bool is_committed =
        question->isolation_level == LOG_READ_COMMITTED && question->replica_id == CONSUMER;
    if (is_committed)
        offsets.end = offsets.stable;
    if (!is_search(wanted->timestamp)) {
        out->offset = offset_at(offsets, wanted->timestamp);
        return KAFKA_NONE;
    }
    if (request_hurried(request))
        return KAFKA_NOT_LEADER_OR_FOLLOWER;
    struct topic_position found;
    if (wanted->timestamp >= 0 ? topic_find_time(topic, partition, wanted->timestamp, &found, &err)
                               : topic_find_max_time(topic, partition, &found, &err)) {
        if (!is_committed || found.offset < offsets.stable)
            *out = found;
        return KAFKA_NONE;
    }
    logging_error(&err, "searching %s by time", topic_identity(topic)->name);
    return kafka_code_of(err.code);
}

/* A partition that is named again has one result, which refuses it. `seen` has the results so far.
 */
static bool is_repeat(struct map *seen, struct slice name, struct listed_partition *result)
{
    struct buf key = {0};
    buf_put_slice(&key, MAP_KEY(result->partition_index));
    buf_put_slice(&key, name);
    struct listed_partition *first = map_get(seen, buf_slice(&key));
    if (first)
        *first = (struct listed_partition){first->partition_index, KAFKA_INVALID_REQUEST, -1, -1,
                                           LEADER_EPOCH_NONE};
    else
        map_put(seen, buf_slice(&key), result);
    buf_free(&key);
    return first != NULL;
}

static void list_topic_offsets(struct request *request, const struct list_topic *wanted,
                               struct map *seen, struct listed_topic *out)
{
    int16_t code;
    struct topic *topic = request_find_topic(request, wanted->name, NULL, &code);
    out->name = wanted->name;
    out->partitions.items =
        arena_alloc(&request->arena, wanted->partitions.count, sizeof *out->partitions.items);
    for (size_t i = 0; i < wanted->partitions.count; i++) {
        struct listed_partition *result = &out->partitions.items[out->partitions.count];
        int32_t index = result->partition_index = wanted->partitions.items[i].partition_index;
        /* Only partitions that exist go into the map, which bounds it. */
        bool exists = topic && index >= 0 && index < topic_partition_count(topic);
        if (exists && is_repeat(seen, wanted->name, result))
            continue;
        out->partitions.count++;
        struct topic_position found = {-1, -1};
        result->error_code = find(request, topic, &wanted->partitions.items[i], &found);
        result->timestamp = found.timestamp_ms;
        result->offset = found.offset;
        result->leader_epoch = found.offset >= 0 ? TOPIC_LEADER_EPOCH : LEADER_EPOCH_NONE;
    }
}

static void list_offsets(struct request *request)
{
    const struct list_offsets_request *question = request->question;
    struct list_offsets_response *answer = request->answer;
    struct map seen = {0};
    answer->topics.items =
        arena_alloc(&request->arena, question->topics.count, sizeof *answer->topics.items);
    for (size_t i = 0; i < question->topics.count; i++) {
        struct listed_topic *out = &answer->topics.items[answer->topics.count];
        list_topic_offsets(request, &question->topics.items[i], &seen, out);
        answer->topics.count += out->partitions.count > 0;
    }
    map_free(&seen);
}

static void serve(struct request *request)
{
    const struct list_offsets_request *question = request->question;
    if ((enum log_isolation)question->isolation_level > LOG_READ_COMMITTED) {
        struct error err;
        error_set(&err, ERROR_INVALID, "a ListOffsets request has an unknown isolation level");
        request_hang_up(request, &err);
        return;
    }
    bool searches = false;
    for (size_t t = 0; t < question->topics.count; t++) {
        const struct list_topic *topic = &question->topics.items[t];
        for (size_t p = 0; p < topic->partitions.count; p++)
            searches |= is_search(topic->partitions.items[p].timestamp);
    }
    if (searches) {
        request_offload(request, request->services->slow_pool, list_offsets, request_answer);
        return;
    }
    list_offsets(request);
    request_answer(request);
}

const struct kafka_api API_LIST_OFFSETS = {
    .name = "ListOffsets",
    .key = 2,
    .version_min = 1,
    .version_max = 11,
    .flexible_since = 6,
    .request = MESSAGE(list_offsets_request),
    .response = MESSAGE(list_offsets_response),
    .serve = serve,
};
