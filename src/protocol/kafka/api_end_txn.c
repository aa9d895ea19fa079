/* EndTxn. It is answered once the markers and offsets are durable and visible. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/transaction_request.h"

struct end_txn_request {
    struct slice transactional_id;
    int64_t producer_id;
    int16_t producer_epoch;
    bool committed;
};

static const struct kafka_field end_txn_request[] = {
    FIELD(end_txn_request, transactional_id),
    FIELD(end_txn_request, producer_id),
    FIELD(end_txn_request, producer_epoch),
    FIELD(end_txn_request, committed),
    {0},
};

struct end_txn_response {
    int32_t throttle_time_ms;
    int16_t error_code;
    int64_t producer_id;
    int16_t producer_epoch;
};

static const struct kafka_field end_txn_response[] = {
    FIELD(end_txn_response, throttle_time_ms),
    FIELD(end_txn_response, error_code),
    FIELD(end_txn_response, producer_id, .since = 5, .preset = -1),
    FIELD(end_txn_response, producer_epoch, .since = 5, .preset = -1),
    {0},
};

static void finish(struct request *request)
{
    const struct transaction_call *call = &request_coordination(request)->call;
    struct end_txn_response *answer = request->answer;
    answer->error_code = kafka_code_of_call(call->outcome, request->version >= 2);
    answer->producer_id = call->producer.id;
    answer->producer_epoch = call->producer.epoch;
    request_answer(request);
}

static void serve(struct request *request)
{
    const struct end_txn_request *question = request->question;
    struct transaction_call call = {
        .verb = TRANSACTION_END,
        .id = question->transactional_id,
        .producer = {question->producer_id, question->producer_epoch},
        .ending = {.commits = question->committed, .bumps = request->version >= 5},
    };
    request_coordinate(request, call, finish);
}

const struct kafka_api API_END_TXN = {
    .name = "EndTxn",
    .key = 26,
    .version_min = 0,
    .version_max = 5,
    .flexible_since = 3,
    .request = MESSAGE(end_txn_request),
    .response = MESSAGE(end_txn_response),
    .serve = serve,
};
