/* ElectLeaders. Every partition has the only leader that it can have, so no election is needed. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/change.h"
#include "protocol/kafka/describe.h"

enum election_type {
    ELECTION_PREFERRED,
    ELECTION_UNCLEAN,
};

struct electing_topic {
    struct slice topic;
    KAFKA_ARRAY(int32_t) partitions;
};

static const struct kafka_field electing_topic[] = {
    FIELD(electing_topic, topic),
    ARRAY(electing_topic, partitions),
    {0},
};

struct elect_request {
    int8_t election_type;
    KAFKA_ARRAY(struct electing_topic) topic_partitions;
    int32_t timeout_ms;
};

static const struct kafka_field elect_request[] = {
    FIELD(elect_request, election_type, .since = 1),
    STRUCTS(elect_request, topic_partitions, electing_topic, NULLABLE(0)),
    FIELD(elect_request, timeout_ms),
    {0},
};

struct election {
    int32_t partition_id;
    int16_t error_code;
    struct slice error_message;
};

static const struct kafka_field election[] = {
    FIELD(election, partition_id),
    FIELD(election, error_code),
    FIELD(election, error_message, NULLABLE(0)),
    {0},
};

struct topic_elections {
    struct slice topic;
    KAFKA_ARRAY(struct election) partition_result;
};

static const struct kafka_field topic_elections[] = {
    FIELD(topic_elections, topic),
    STRUCTS(topic_elections, partition_result, election),
    {0},
};

struct elect_response {
    int32_t throttle_time_ms;
    int16_t error_code;
    KAFKA_ARRAY(struct topic_elections) replica_election_results;
};

static const struct kafka_field elect_response[] = {
    FIELD(elect_response, throttle_time_ms),
    FIELD(elect_response, error_code, .since = 1),
    STRUCTS(elect_response, replica_election_results, topic_elections),
    {0},
};

static bool type_is_known(const struct elect_request *question)
{
    return question->election_type == ELECTION_PREFERRED ||
           question->election_type == ELECTION_UNCLEAN;
}

static struct outcome elect(const struct elect_request *question, struct topic *topic,
                            int32_t partition)
{
    if (!type_is_known(question))
        return outcome_refused(KAFKA_INVALID_REQUEST, "an election is preferred or unclean");
    if (topic == NULL || partition < 0 || partition >= topic_partition_count(topic))
        return outcome_refused(KAFKA_UNKNOWN_TOPIC_OR_PARTITION, "there is no such partition");
    return outcome_refused(KAFKA_ELECTION_NOT_NEEDED, "the only broker leads it");
}

static void elect_named(struct request *request)
{
    const struct elect_request *question = request->question;
    struct elect_response *answer = request->answer;
    size_t count = question->topic_partitions.count;
    KAFKA_ARRAY_INIT(&answer->replica_election_results, &request->arena, count);
    for (size_t i = 0; i < count; i++) {
        const struct electing_topic *wanted = &question->topic_partitions.items[i];
        struct topic_elections *out = &answer->replica_election_results.items[i];
        int16_t ignored;
        struct topic *topic = request_find_topic(request, wanted->topic, NULL, &ignored);
        out->topic = wanted->topic;
        KAFKA_ARRAY_INIT(&out->partition_result, &request->arena, wanted->partitions.count);
        for (size_t j = 0; j < wanted->partitions.count; j++) {
            int32_t partition = wanted->partitions.items[j];
            struct outcome outcome = elect(question, topic, partition);
            out->partition_result.items[j] =
                (struct election){partition, outcome.code, outcome.message};
        }
    }
}

/* Then Kafka names every topic, but only the partitions that needed an election. */
static void elect_all(struct request *request)
{
    struct elect_response *answer = request->answer;
    struct topic_list list = request_all_topics(request);
    KAFKA_ARRAY_INIT(&answer->replica_election_results, &request->arena, list.count);
    for (size_t i = 0; i < list.count; i++)
        answer->replica_election_results.items[i].topic =
            slice_of_text(topic_identity(list.items[i])->name);
}

static void serve(struct request *request)
{
    const struct elect_request *question = request->question;
    struct elect_response *answer = request->answer;
    bool all = question->topic_partitions.items == NULL;
    if (!type_is_known(question) && (all || question->topic_partitions.count > 0))
        answer->error_code = KAFKA_INVALID_REQUEST;
    if (all && answer->error_code == KAFKA_NONE) {
        request_answer_for_all_topics(request, NULL, 0, elect_all);
        return;
    }
    size_t items = question->topic_partitions.count;
    for (size_t i = 0; !all && i < question->topic_partitions.count; i++)
        items += question->topic_partitions.items[i].partitions.count;
    request_answer_large(request, NULL, items * REQUEST_ITEM_BYTES, elect_named);
}

const struct kafka_api API_ELECT_LEADERS = {
    .name = "ElectLeaders",
    .key = 43,
    .version_min = 0,
    .version_max = 2,
    .flexible_since = 2,
    .request = MESSAGE(elect_request),
    .response = MESSAGE(elect_response),
    .serve = serve,
};
