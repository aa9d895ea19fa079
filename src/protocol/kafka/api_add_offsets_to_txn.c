/* AddOffsetsToTxn: a group joins a transaction, which may then commit its offsets. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/transaction_request.h"

struct add_offsets_request {
    struct slice transactional_id;
    int64_t producer_id;
    int16_t producer_epoch;
    struct slice group_id;
};

static const struct kafka_field add_offsets_request[] = {
    FIELD(add_offsets_request, transactional_id),
    FIELD(add_offsets_request, producer_id),
    FIELD(add_offsets_request, producer_epoch),
    FIELD(add_offsets_request, group_id),
    {0},
};

struct add_offsets_response {
    int32_t throttle_time_ms;
    int16_t error_code;
};

static const struct kafka_field add_offsets_response[] = {
    FIELD(add_offsets_response, throttle_time_ms),
    FIELD(add_offsets_response, error_code),
    {0},
};

static void finish(struct request *request)
{
    struct add_offsets_response *answer = request->answer;
    answer->error_code =
        kafka_code_of_call(request_coordination(request)->call.outcome, request->version >= 2);
    request_answer(request);
}

static void serve(struct request *request)
{
    const struct add_offsets_request *question = request->question;
    struct transaction_call call = {
        .verb = TRANSACTION_ADD,
        .id = question->transactional_id,
        .producer = {question->producer_id, question->producer_epoch},
        .members = arena_alloc(&request->arena, 1, sizeof *call.members),
        .member_count = 1,
    };
    call.members->group = question->group_id;
    request_coordinate(request, call, finish);
}

const struct kafka_api API_ADD_OFFSETS_TO_TXN = {
    .name = "AddOffsetsToTxn",
    .key = 25,
    .version_min = 0,
    .version_max = 4,
    .flexible_since = 3,
    .request = MESSAGE(add_offsets_request),
    .response = MESSAGE(add_offsets_response),
    .serve = serve,
};
