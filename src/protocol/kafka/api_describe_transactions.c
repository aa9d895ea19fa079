/* DescribeTransactions. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"
#include "protocol/kafka/transaction_request.h"

/* What describing one partition takes, about. */
#define PARTITION_BYTES 64

struct describe_transactions_request {
    KAFKA_ARRAY(struct slice) transactional_ids;
};

static const struct kafka_field describe_transactions_request[] = {
    ARRAY(describe_transactions_request, transactional_ids),
    {0},
};

struct transaction_topic {
    struct slice topic;
    KAFKA_ARRAY(int32_t) partitions;
};

static const struct kafka_field transaction_topic[] = {
    FIELD(transaction_topic, topic),
    ARRAY(transaction_topic, partitions),
    {0},
};

struct described_transaction {
    int16_t error_code;
    struct slice transactional_id;
    struct slice transaction_state;
    int32_t transaction_timeout_ms;
    int64_t transaction_start_time_ms;
    int64_t producer_id;
    int16_t producer_epoch;
    KAFKA_ARRAY(struct transaction_topic) topics;
};

static const struct kafka_field described_transaction[] = {
    FIELD(described_transaction, error_code),
    FIELD(described_transaction, transactional_id),
    FIELD(described_transaction, transaction_state),
    FIELD(described_transaction, transaction_timeout_ms),
    FIELD(described_transaction, transaction_start_time_ms),
    FIELD(described_transaction, producer_id),
    FIELD(described_transaction, producer_epoch),
    STRUCTS(described_transaction, topics, transaction_topic),
    {0},
};

struct describe_transactions_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct described_transaction) transaction_states;
};

static const struct kafka_field describe_transactions_response[] = {
    FIELD(describe_transactions_response, throttle_time_ms),
    STRUCTS(describe_transactions_response, transaction_states, described_transaction),
    {0},
};

/* Leaves out topics that were deleted. */
static void list_topics(struct request *request, const struct transaction_summary *summary,
                        struct described_transaction *out)
{
    struct arena *arena = &request->arena;
    out->topics.items = arena_alloc(arena, summary->partition_count, sizeof *out->topics.items);
    for (size_t first = 0, count = 0; first < summary->partition_count; first += count) {
        const struct group_partition *partitions = &summary->partitions[first];
        int32_t *indexes =
            partitions_of_first_topic(partitions, summary->partition_count - first, arena, &count);
        struct topic *topic = topics_find_by_uuid(request->services->topics, partitions->topic);
        if (topic)
            out->topics.items[out->topics.count++] = (struct transaction_topic){
                arena_copy(arena, slice_of_text(topic_identity(topic)->name)), {indexes, count}};
        topic_release(topic);
    }
}

static void describe(struct request *request, struct slice id, struct described_transaction *out)
{
    struct transaction_summary summary;
    out->transactional_id = id;
    if (request->arena.bytes >
        BROKER_ANSWER_BYTES_MAX) { /* they have grown since they were measured */
        out->error_code = KAFKA_COORDINATOR_NOT_AVAILABLE;
        return;
    }
    if (!transactions_describe(request->services->transactions, id, &request->arena, &summary)) {
        out->error_code = id.size > 0 ? KAFKA_TRANSACTIONAL_ID_NOT_FOUND : KAFKA_INVALID_REQUEST;
        return;
    }
    out->transaction_state = slice_of_text(transaction_phase_name(summary.state.phase));
    out->transaction_timeout_ms = summary.state.timeout_ms;
    out->transaction_start_time_ms = summary.state.started_ms;
    out->producer_id = summary.state.producer.id;
    out->producer_epoch = summary.state.producer.epoch;
    list_topics(request, &summary, out);
}

static void describe_all(struct request *request)
{
    const struct describe_transactions_request *question = request->question;
    struct describe_transactions_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->transaction_states, &request->arena,
                     question->transactional_ids.count);
    for (size_t i = 0; i < answer->transaction_states.count; i++)
        describe(request, question->transactional_ids.items[i],
                 &answer->transaction_states.items[i]);
}

static void serve(struct request *request)
{
    const struct describe_transactions_request *question = request->question;
    size_t bytes = question->transactional_ids.count * REQUEST_ITEM_BYTES;
    for (size_t i = 0; i < question->transactional_ids.count && bytes <= BROKER_ANSWER_BYTES_MAX;
         i++)
        bytes += PARTITION_BYTES * transactions_member_count(request->services->transactions,
                                                             question->transactional_ids.items[i]);
    request_answer_large(request, NULL, bytes, describe_all);
}

const struct kafka_api API_DESCRIBE_TRANSACTIONS = {
    .name = "DescribeTransactions",
    .key = 65,
    .version_min = 0,
    .version_max = 0,
    .flexible_since = 0,
    .request = MESSAGE(describe_transactions_request),
    .response = MESSAGE(describe_transactions_response),
    .serve = serve,
};
