/* A Produce request on its way, for the files that serve it. It is the request's `state`. */
#pragma once

#include "protocol/kafka/api_produce.h"
#include "protocol/kafka/transaction_request.h"

/* Later failures get their code alone, so that an answer is not much larger than its request. */
#define PRODUCE_EXPLANATIONS_MAX 100

/* A partition of a topic that exists. */
struct produce_slot {
    struct topic *topic;
    struct slice records;
    struct produced_partition *result;
};

struct produce {
    struct request *request;
    struct produce_slot *slots; /* after checking, those of the append's batches */
    size_t slot_count;
    size_t checked_count;
    size_t decompressed_bytes;
    struct log_append append;
    struct error *failure; /* of the whole append */
    size_t refused_count;
    struct produced_partition *first_refused;
    struct transaction_call call; /* its members are the transactional batches' partitions */
};

/* ---- produce.c ---- */

/* The first `cause` may be NULL. The second is borrowed until the answer is sent. */
void produce_refuse(struct produce *produce, struct produced_partition *result, int16_t code,
                    const struct error *cause);
void produce_refuse_because(struct produce *produce, struct produced_partition *result,
                            int16_t code, const char *cause);

/* Puts the partition's start offset in its result. */
void produce_tell_start(struct produce_slot slot);

/* Appends the batches that are left, if any, and then answers. Any thread. */
void produce_submit(struct produce *produce);

/* ---- produce_checks.c: each slot is refused, or becomes a batch of the append ---- */

/* Whether the quick check may run on the loop. */
bool produce_is_light(const struct produce *produce);

/* The first stops at a batch that would take long, and leaves `checked_count` there. */
void produce_check_quickly(struct request *request);
void produce_check_the_rest(struct request *request);

/* ---- produce_transaction.c ---- */

/* Submits the checked batches, by way of the coordinator if any is transactional. */
void produce_append(struct request *request);
