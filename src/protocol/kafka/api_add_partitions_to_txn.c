/* AddPartitionsToTxn. From version 4, which Kafka's brokers send to each other, a request holds
 * many transactions and may only verify. They are served one after another. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/transaction_request.h"

struct add_topic {
    struct slice name;
    KAFKA_ARRAY(int32_t) partitions;
};

static const struct kafka_field add_topic[] = {
    FIELD(add_topic, name),
    ARRAY(add_topic, partitions),
    {0},
};

typedef KAFKA_ARRAY(struct add_topic) add_topics;

struct addition {
    struct slice transactional_id;
    int64_t producer_id;
    int16_t producer_epoch;
    bool verify_only;
    add_topics topics;
};

static const struct kafka_field addition[] = {
    FIELD(addition, transactional_id, .since = 4),    FIELD(addition, producer_id, .since = 4),
    FIELD(addition, producer_epoch, .since = 4),      FIELD(addition, verify_only, .since = 4),
    STRUCTS(addition, topics, add_topic, .since = 4), {0},
};

struct add_partitions_request {
    KAFKA_ARRAY(struct addition) transactions;
    struct slice v3_and_below_transactional_id;
    int64_t v3_and_below_producer_id;
    int16_t v3_and_below_producer_epoch;
    add_topics v3_and_below_topics;
};

static const struct kafka_field add_partitions_request[] = {
    STRUCTS(add_partitions_request, transactions, addition, .since = 4),
    FIELD(add_partitions_request, v3_and_below_transactional_id, .before = 4),
    FIELD(add_partitions_request, v3_and_below_producer_id, .before = 4),
    FIELD(add_partitions_request, v3_and_below_producer_epoch, .before = 4),
    STRUCTS(add_partitions_request, v3_and_below_topics, add_topic, .before = 4),
    {0},
};

struct added_partition {
    int32_t partition_index;
    int16_t partition_error_code;
};

static const struct kafka_field added_partition[] = {
    FIELD(added_partition, partition_index),
    FIELD(added_partition, partition_error_code),
    {0},
};

struct added_topic {
    struct slice name;
    KAFKA_ARRAY(struct added_partition) results_by_partition;
};

static const struct kafka_field added_topic[] = {
    FIELD(added_topic, name),
    STRUCTS(added_topic, results_by_partition, added_partition),
    {0},
};

typedef KAFKA_ARRAY(struct added_topic) added_topics;

struct addition_result {
    struct slice transactional_id;
    added_topics topic_results;
};

static const struct kafka_field addition_result[] = {
    FIELD(addition_result, transactional_id, .since = 4),
    STRUCTS(addition_result, topic_results, added_topic, .since = 4),
    {0},
};

struct add_partitions_response {
    int32_t throttle_time_ms;
    int16_t error_code;
    KAFKA_ARRAY(struct addition_result) results_by_transaction;
    added_topics results_by_topic_v3_and_below;
};

static const struct kafka_field add_partitions_response[] = {
    FIELD(add_partitions_response, throttle_time_ms),
    FIELD(add_partitions_response, error_code, .since = 4),
    STRUCTS(add_partitions_response, results_by_transaction, addition_result, .since = 4),
    STRUCTS(add_partitions_response, results_by_topic_v3_and_below, added_topic, .before = 4),
    {0},
};

static struct addition addition_of(const struct request *request, size_t round)
{
    const struct add_partitions_request *question = request->question;
    if (request->version >= 4)
        return question->transactions.items[round];
    return (struct addition){
        .transactional_id = question->v3_and_below_transactional_id,
        .producer_id = question->v3_and_below_producer_id,
        .producer_epoch = question->v3_and_below_producer_epoch,
        .topics = question->v3_and_below_topics,
    };
}

/* Fills in the results as they stand if the coordinator is not asked, and the call's members. False
 * if a partition does not exist, for then none is added. */
static bool find_members(struct request *request, add_topics topics, added_topics *results,
                         struct transaction_call *call)
{
    size_t count = 0;
    for (size_t t = 0; t < topics.count; t++)
        count += topics.items[t].partitions.count;
    bool fits = count <= TRANSACTION_MEMBERS_MAX;
    call->members = arena_alloc(&request->arena, fits ? count : 0, sizeof *call->members);
    KAFKA_ARRAY_INIT(results, &request->arena, topics.count);
    for (size_t t = 0; t < topics.count; t++) {
        const struct add_topic *asked = &topics.items[t];
        struct added_topic *result = &results->items[t];
        struct topic *topic = topics_find(request->services->topics, asked->name);
        result->name = asked->name;
        KAFKA_ARRAY_INIT(&result->results_by_partition, &request->arena, asked->partitions.count);
        for (size_t p = 0; p < asked->partitions.count; p++) {
            int32_t index = asked->partitions.items[p];
            int16_t code = fits ? KAFKA_UNKNOWN_TOPIC_OR_PARTITION : KAFKA_POLICY_VIOLATION;
            if (fits && member_of_partition(topic, index, &call->members[call->member_count])) {
                code = KAFKA_OPERATION_NOT_ATTEMPTED;
                call->member_count++;
            }
            result->results_by_partition.items[p] = (struct added_partition){index, code};
        }
        topic_release(topic);
    }
    return call->member_count == count;
}

static void start_round(struct request *request);

static void finish_round(struct request *request)
{
    struct add_partitions_response *answer = request->answer;
    struct coordination *coordination = request_coordination(request);
    const struct transaction_member *member = coordination->call.members;
    added_topics results =
        answer->results_by_transaction.items[coordination->round++].topic_results;
    for (size_t t = 0; t < results.count; t++)
        for (size_t p = 0; p < results.items[t].results_by_partition.count; p++)
            results.items[t].results_by_partition.items[p].partition_error_code =
                kafka_code_of_call((member++)->outcome, request->version >= 2);
    start_round(request);
}

static void start_round(struct request *request)
{
    struct add_partitions_response *answer = request->answer;
    size_t *round = &request_coordination(request)->round;
    for (; *round < answer->results_by_transaction.count; ++*round) {
        struct addition asked = addition_of(request, *round);
        struct addition_result *result = &answer->results_by_transaction.items[*round];
        result->transactional_id = asked.transactional_id;
        struct transaction_call call = {
            .verb = asked.verify_only ? TRANSACTION_VERIFY : TRANSACTION_ADD,
            .id = asked.transactional_id,
            .producer = {asked.producer_id, asked.producer_epoch},
        };
        if (find_members(request, asked.topics, &result->topic_results, &call) &&
            (*round == 0 || !request_hurried(request))) {
            request_coordinate(request, call, finish_round);
            return;
        }
    }
    if (request->version < 4)
        answer->results_by_topic_v3_and_below = answer->results_by_transaction.items->topic_results;
    request_answer(request);
}

static void serve(struct request *request)
{
    const struct add_partitions_request *question = request->question;
    struct add_partitions_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->results_by_transaction, &request->arena,
                     request->version < 4 ? 1 : question->transactions.count);
    start_round(request);
}

const struct kafka_api API_ADD_PARTITIONS_TO_TXN = {
    .name = "AddPartitionsToTxn",
    .key = 24,
    .version_min = 0,
    .version_max = 5,
    .flexible_since = 3,
    .request = MESSAGE(add_partitions_request),
    .response = MESSAGE(add_partitions_response),
    .serve = serve,
};
