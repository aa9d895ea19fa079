/* WriteTxnMarkers, as an operator's tool sends it to abort a transaction that hangs. A marker in
 * one partition would let the producer commit the others, so the whole transaction is aborted and
 * its producer fenced. Only the coordinator commits. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/transaction_request.h"

struct marker_topic {
    struct slice name;
    KAFKA_ARRAY(int32_t) partition_indexes;
};

static const struct kafka_field marker_topic[] = {
    FIELD(marker_topic, name),
    ARRAY(marker_topic, partition_indexes),
    {0},
};

struct marker {
    int64_t producer_id;
    int16_t producer_epoch;
    bool transaction_result;
    KAFKA_ARRAY(struct marker_topic) topics;
    int32_t coordinator_epoch;
    int8_t transaction_version;
};

static const struct kafka_field marker[] = {
    FIELD(marker, producer_id),
    FIELD(marker, producer_epoch),
    FIELD(marker, transaction_result),
    STRUCTS(marker, topics, marker_topic),
    FIELD(marker, coordinator_epoch),
    FIELD(marker, transaction_version, .since = 2),
    {0},
};

struct write_markers_request {
    KAFKA_ARRAY(struct marker) markers;
};

static const struct kafka_field write_markers_request[] = {
    STRUCTS(write_markers_request, markers, marker),
    {0},
};

struct marked_partition {
    int32_t partition_index;
    int16_t error_code;
};

static const struct kafka_field marked_partition[] = {
    FIELD(marked_partition, partition_index),
    FIELD(marked_partition, error_code),
    {0},
};

struct marked_topic {
    struct slice name;
    KAFKA_ARRAY(struct marked_partition) partitions;
};

static const struct kafka_field marked_topic[] = {
    FIELD(marked_topic, name),
    STRUCTS(marked_topic, partitions, marked_partition),
    {0},
};

struct marker_result {
    int64_t producer_id;
    KAFKA_ARRAY(struct marked_topic) topics;
};

static const struct kafka_field marker_result[] = {
    FIELD(marker_result, producer_id),
    STRUCTS(marker_result, topics, marked_topic),
    {0},
};

struct write_markers_response {
    KAFKA_ARRAY(struct marker_result) markers;
};

static const struct kafka_field write_markers_response[] = {
    STRUCTS(write_markers_response, markers, marker_result),
    {0},
};

/* Gives the code to each partition that has none yet. */
static void report(struct marker_result *result, int16_t code)
{
    for (size_t t = 0; t < result->topics.count; t++) {
        const struct marked_topic *topic = &result->topics.items[t];
        for (size_t p = 0; p < topic->partitions.count; p++)
            if (topic->partitions.items[p].error_code == KAFKA_NONE)
                topic->partitions.items[p].error_code = code;
    }
}

/* Adds the partitions that exist to the call, as many as it has room for. */
static void add_topic(struct request *request, const struct marker_topic *asked,
                      struct marked_topic *out, struct transaction_call *call)
{
    struct topic *topic = topics_find(request->services->topics, asked->name);
    out->name = asked->name;
    KAFKA_ARRAY_INIT(&out->partitions, &request->arena, asked->partition_indexes.count);
    for (size_t p = 0; p < out->partitions.count; p++) {
        struct marked_partition *result = &out->partitions.items[p];
        result->partition_index = asked->partition_indexes.items[p];
        if (call->member_count == TRANSACTION_MEMBERS_MAX)
            result->error_code = KAFKA_POLICY_VIOLATION;
        else if (member_of_partition(topic, result->partition_index,
                                     &call->members[call->member_count]))
            call->member_count++;
        else
            result->error_code = KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
    topic_release(topic);
}

static struct transaction_call call_for(struct request *request, const struct marker *asked,
                                        struct marker_result *out)
{
    size_t count = 0;
    for (size_t t = 0; t < asked->topics.count; t++)
        count += asked->topics.items[t].partition_indexes.count;
    struct transaction_call call = {
        .verb = TRANSACTION_CANCEL,
        .producer = {asked->producer_id, asked->producer_epoch},
        .members =
            arena_alloc(&request->arena, MIN(count, TRANSACTION_MEMBERS_MAX), sizeof *call.members),
    };
    out->producer_id = asked->producer_id;
    KAFKA_ARRAY_INIT(&out->topics, &request->arena, asked->topics.count);
    for (size_t t = 0; t < asked->topics.count; t++)
        add_topic(request, &asked->topics.items[t], &out->topics.items[t], &call);
    return call;
}

static void serve(struct request *request);

static void finish_round(struct request *request)
{
    struct write_markers_response *answer = request->answer;
    struct coordination *coordination = request_coordination(request);
    report(&answer->markers.items[coordination->round++],
           kafka_code_of_call(coordination->call.outcome, false));
    serve(request);
}

/* Runs again after each marker. */
static void serve(struct request *request)
{
    const struct write_markers_request *question = request->question;
    struct write_markers_response *answer = request->answer;
    size_t *round = &request_coordination(request)->round;
    if (*round == 0)
        KAFKA_ARRAY_INIT(&answer->markers, &request->arena, question->markers.count);
    for (; *round < answer->markers.count; ++*round) {
        const struct marker *asked = &question->markers.items[*round];
        struct transaction_call call = call_for(request, asked, &answer->markers.items[*round]);
        if (!asked->transaction_result) {
            request_coordinate(request, call, finish_round);
            return;
        }
        report(&answer->markers.items[*round], KAFKA_CLUSTER_AUTHORIZATION_FAILED);
    }
    request_answer(request);
}

const struct kafka_api API_WRITE_TXN_MARKERS = {
    .name = "WriteTxnMarkers",
    .key = 27,
    .version_min = 1,
    .version_max = 2,
    .flexible_since = 1,
    .request = MESSAGE(write_markers_request),
    .response = MESSAGE(write_markers_response),
    .serve = serve,
};
