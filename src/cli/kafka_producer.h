/* An idempotent producer for one topic, which waits for each request before it sends the next. It
 * asks for the topic, and so creates it, only when there is a record to send. */
#pragma once

#include "cli/kafka_client.h"

/* A little under what a topic takes in one batch by default. */
#define KAFKA_PRODUCER_REQUEST_BYTES 1000000

struct kafka_producer;

/* Where a record came from, for messages. The name is borrowed. */
struct origin {
    const char *name;
    uint64_t line;
};

struct kafka_progress {
    uint64_t stored;  /* records that were acknowledged */
    uint64_t leading; /* of those, how many are the first records, with none missing */
    uint64_t unsure;  /* were sent, but the answer was lost */
};

/* With a `partition` of -1 a key picks the partition as in Java's client, and records without one
 * go to the partitions in turn, a request at a time. */
struct kafka_producer *kafka_producer_open(struct kafka_client *client, const char *topic,
                                           int32_t partition);
void kafka_producer_close(struct kafka_producer *producer);

/* Copies the record. It first sends those that it has, if they fill a request. After a failure of
 * either function, only the progress may be asked for. */
MUST_USE bool kafka_producer_add(struct kafka_producer *producer, struct slice key,
                                 struct slice value, struct origin origin, struct error *err);
MUST_USE bool kafka_producer_flush(struct kafka_producer *producer, struct error *err);

/* The number of records that wait for a flush. */
size_t kafka_producer_pending(const struct kafka_producer *producer);
struct kafka_progress kafka_producer_progress(const struct kafka_producer *producer);
