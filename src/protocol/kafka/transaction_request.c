#include "protocol/kafka/transaction_request.h"

int16_t kafka_code_of_call(enum transaction_outcome outcome, bool knows_fenced)
{
    static const int16_t codes[TRANSACTION_OUTCOME_COUNT] = {
        [TRANSACTION_INVALID] = KAFKA_INVALID_REQUEST,
        [TRANSACTION_INVALID_TIMEOUT] = KAFKA_INVALID_TRANSACTION_TIMEOUT,
        [TRANSACTION_UNKNOWN_PRODUCER] = KAFKA_INVALID_PRODUCER_ID_MAPPING,
        [TRANSACTION_FENCED] = KAFKA_PRODUCER_FENCED,
        [TRANSACTION_WRONG_PHASE] = KAFKA_INVALID_TXN_STATE,
        [TRANSACTION_NOT_ADDED] = KAFKA_TRANSACTION_ABORTABLE,
        [TRANSACTION_FULL] = KAFKA_POLICY_VIOLATION,
        [TRANSACTION_UNAVAILABLE] = KAFKA_COORDINATOR_NOT_AVAILABLE,
    };
    ASSERT(outcome == TRANSACTION_OK || codes[outcome] != KAFKA_NONE);
    if (outcome == TRANSACTION_FENCED && !knows_fenced)
        return KAFKA_INVALID_PRODUCER_EPOCH;
    return codes[outcome];
}

int16_t kafka_code_of_write(enum transaction_outcome outcome, bool knows_abortable)
{
    if (outcome == TRANSACTION_NOT_ADDED && !knows_abortable)
        return KAFKA_INVALID_TXN_STATE;
    return kafka_code_of_call(outcome, false);
}

struct coordination *request_coordination(struct request *request)
{
    if (request->state == NULL)
        request->state = arena_alloc(&request->arena, 1, sizeof(struct coordination));
    return request->state;
}

static void on_answered(struct transaction_call *call)
{
    struct coordination *coordination = CONTAINER_OF(call, struct coordination, call);
    request_return(coordination->request, coordination->next);
}

void request_coordinate(struct request *request, struct transaction_call call, request_step *next)
{
    struct coordination *coordination = request_coordination(request);
    coordination->call = call;
    coordination->call.done = on_answered;
    coordination->request = request;
    coordination->next = next;
    transactions_call(request->services->transactions, &coordination->call);
}

bool member_of_partition(struct topic *topic, int32_t index, struct transaction_member *out)
{
    if (topic == NULL || index < 0 || index >= topic_partition_count(topic))
        return false;
    *out = (struct transaction_member){.partition = {topic_identity(topic)->uuid, index}};
    return true;
}
