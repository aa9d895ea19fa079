/* What the handlers of the transaction APIs share. */
#pragma once

#include "protocol/kafka/request.h"
#include "transaction/transactions.h"

/* Versions from before PRODUCER_FENCED get INVALID_PRODUCER_EPOCH in its place. */
int16_t kafka_code_of_call(enum transaction_outcome outcome, bool knows_fenced);

/* For a write in a transaction, which is never told PRODUCER_FENCED. Versions from before
 * TRANSACTION_ABORTABLE get INVALID_TXN_STATE in its place. */
int16_t kafka_code_of_write(enum transaction_outcome outcome, bool knows_abortable);

/* A request that asks the coordinator one thing at a time. */
struct coordination {
    struct transaction_call call;
    struct request *request;
    request_step *next;
    size_t round; /* the handler's own */
};

/* The request's state, which the first call makes. */
struct coordination *request_coordination(struct request *request);

/* Makes the call, whose `done` it sets, and runs `next` on the loop once that is answered. */
void request_coordinate(struct request *request, struct transaction_call call, request_step *next);

/* Whether the partition exists; if so, `*out` names it. `topic` may be NULL. */
bool member_of_partition(struct topic *topic, int32_t index, struct transaction_member *out);
