/* ConsumerGroupHeartbeat: all that a member of a broker-assigned group says and hears. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"

struct beat_partitions {
    struct uuid topic_id;
    KAFKA_ARRAY(int32_t) partitions;
};

static const struct kafka_field beat_partitions[] = {
    FIELD(beat_partitions, topic_id),
    ARRAY(beat_partitions, partitions),
    {0},
};

struct consumer_group_heartbeat_request {
    struct slice group_id;
    struct slice member_id;
    int32_t member_epoch;
    struct slice instance_id;
    struct slice rack_id;
    int32_t rebalance_timeout_ms;
    KAFKA_ARRAY(struct slice) subscribed_topic_names;
    struct slice subscribed_topic_regex;
    struct slice server_assignor;
    KAFKA_ARRAY(struct beat_partitions) topic_partitions;
};

static const struct kafka_field consumer_group_heartbeat_request[] = {
    FIELD(consumer_group_heartbeat_request, group_id),
    FIELD(consumer_group_heartbeat_request, member_id),
    FIELD(consumer_group_heartbeat_request, member_epoch),
    FIELD(consumer_group_heartbeat_request, instance_id, NULLABLE(0)),
    FIELD(consumer_group_heartbeat_request, rack_id, NULLABLE(0)),
    FIELD(consumer_group_heartbeat_request, rebalance_timeout_ms),
    ARRAY(consumer_group_heartbeat_request, subscribed_topic_names, NULLABLE(0)),
    FIELD(consumer_group_heartbeat_request, subscribed_topic_regex, .since = 1, NULLABLE(1)),
    FIELD(consumer_group_heartbeat_request, server_assignor, NULLABLE(0)),
    STRUCTS(consumer_group_heartbeat_request, topic_partitions, beat_partitions, NULLABLE(0)),
    {0},
};

struct beat_assignment {
    KAFKA_ARRAY(struct beat_partitions) topic_partitions;
};

static const struct kafka_field beat_assignment[] = {
    STRUCTS(beat_assignment, topic_partitions, beat_partitions),
    {0},
};

struct consumer_group_heartbeat_response {
    int32_t throttle_time_ms;
    int16_t error_code;
    struct slice error_message;
    struct slice member_id;
    int32_t member_epoch;
    int32_t heartbeat_interval_ms;
    struct beat_assignment *assignment;
};

static const struct kafka_field consumer_group_heartbeat_response[] = {
    FIELD(consumer_group_heartbeat_response, throttle_time_ms),
    FIELD(consumer_group_heartbeat_response, error_code),
    FIELD(consumer_group_heartbeat_response, error_message, NULLABLE(0)),
    FIELD(consumer_group_heartbeat_response, member_id, NULLABLE(0)),
    FIELD(consumer_group_heartbeat_response, member_epoch),
    FIELD(consumer_group_heartbeat_response, heartbeat_interval_ms),
    STRUCT(consumer_group_heartbeat_response, assignment, beat_assignment, NULLABLE(0)),
    {0},
};

/* False if they are too many. */
static bool read_owned(struct request *request, struct group_member *who)
{
    const struct consumer_group_heartbeat_request *question = request->question;
    const struct beat_partitions *topics = question->topic_partitions.items;
    if (topics == NULL)
        return true;
    size_t count = 0;
    for (size_t t = 0; t < question->topic_partitions.count; t++)
        count += topics[t].partitions.count;
    if (count > BROKER_DECODED_BYTES_MAX / sizeof *who->owned)
        return false;
    struct group_partition *owned = arena_alloc(&request->arena, count, sizeof *owned);
    for (size_t t = 0; t < question->topic_partitions.count; t++)
        for (size_t p = 0; p < topics[t].partitions.count; p++)
            owned[who->owned_count++] =
                (struct group_partition){topics[t].topic_id, topics[t].partitions.items[p]};
    who->owned = owned;
    return true;
}

static struct beat_assignment *assignment_of(const struct assigned_answer *told,
                                             struct arena *arena)
{
    struct beat_assignment *out = arena_alloc(arena, 1, sizeof *out);
    out->topic_partitions.items =
        arena_alloc(arena, told->partition_count, sizeof *out->topic_partitions.items);
    for (size_t first = 0; first < told->partition_count;) {
        struct beat_partitions *topic = &out->topic_partitions.items[out->topic_partitions.count++];
        topic->topic_id = told->partitions[first].topic;
        topic->partitions.items =
            partitions_of_first_topic(told->partitions + first, told->partition_count - first,
                                      arena, &topic->partitions.count);
        first += topic->partitions.count;
    }
    return out;
}

static struct assigned_beat beat_of(struct request *request)
{
    const struct consumer_group_heartbeat_request *question = request->question;
    struct assigned_beat beat = {
        .who = request_member(request, question->member_id, question->instance_id),
        .assignor = question->server_assignor,
        .rebalance_ms = question->rebalance_timeout_ms,
    };
    beat.who.epoch = question->member_epoch;
    beat.who.rack = question->rack_id;
    beat.who.pattern = question->subscribed_topic_regex;
    beat.who.names = question->subscribed_topic_names.items;
    beat.who.name_count = question->subscribed_topic_names.count;
    if (request->version == 0 && beat.who.id.size == 0 && beat.who.epoch == ASSIGNED_EPOCH_JOIN) {
        char *id = arena_alloc(&request->arena, UUID_TEXT_BYTES, 1); /* later, clients choose it */
        uuid_format(uuid_random(), id);
        beat.who.id = slice_of_text(id);
    }
    return beat;
}

static void serve(struct request *request)
{
    const struct consumer_group_heartbeat_request *question = request->question;
    struct consumer_group_heartbeat_response *answer = request->answer;
    struct groups *groups = request->services->groups;
    struct assigned_beat beat = beat_of(request);
    struct assigned_answer told = {0};
    enum group_outcome outcome = GROUP_INVALID;
    if (read_owned(request, &beat.who))
        outcome = groups_beat(groups, question->group_id, beat, &request->arena, &told);
    else
        error_set(&told.cause, ERROR_TOO_LARGE, "the member names too many partitions");
    answer->error_code = kafka_code_of_outcome(outcome);
    if (outcome == GROUP_OK) {
        answer->member_id = beat.who.id;
        answer->member_epoch = told.epoch;
        answer->heartbeat_interval_ms = told.epoch > 0 ? groups_heartbeat_ms(groups) : 0;
        answer->assignment = told.partitions ? assignment_of(&told, &request->arena) : NULL;
    } else {
        answer->error_message = request_explain(request, &told.cause);
    }
    request_answer_once_saved(request, question->group_id);
}

const struct kafka_api API_CONSUMER_GROUP_HEARTBEAT = {
    .name = "ConsumerGroupHeartbeat",
    .key = 68,
    .version_min = 0,
    .version_max = 1,
    .flexible_since = 0,
    .request = MESSAGE(consumer_group_heartbeat_request),
    .response = MESSAGE(consumer_group_heartbeat_response),
    .serve = serve,
};
