/* A blocking connection to one Kafka broker, for the commands. Any Tarn broker serves any
 * partition, so it never looks for a leader. */
#pragma once

#include "net/address.h"
#include "protocol/kafka/codec.h"

#define KAFKA_CLIENT_TIMEOUT_MS 120000 /* for one answer; a throttled append can take long */
#define KAFKA_CLIENT_RETRY_MS 30000    /* for failures in a row that may pass */
#define KAFKA_CLIENT_ANSWER_BYTES_MAX (256 * MIB)

struct kafka_client {
    struct endpoint broker;
    int fd; /* -1 while it is not connected */
    int32_t correlation_id;
    struct buf received;
    struct arena arena;
};

/* Connects, so that a wrong address fails at once. Close it whatever the result. */
MUST_USE bool kafka_client_open(struct kafka_client *client, const char *address,
                                struct error *err);
void kafka_client_close(struct kafka_client *client);

/* Sends one request and reads its answer, which lasts until the next call. After a lost connection
 * it sends the request again, so that must be harmless. */
MUST_USE bool kafka_client_call(struct kafka_client *client, const struct kafka_api *api,
                                int16_t version, const void *question, void **answer,
                                struct error *err);

/* Pauses between attempts. Starts zeroed. */
struct kafka_retry {
    int64_t waited_ms;
};

/* For an error code in an answer: waits and is true if the request should be sent again. Otherwise
 * `err` has the broker's `message`, or the code's meaning. */
MUST_USE bool kafka_retry(struct kafka_retry *retry, int16_t code, struct slice message,
                          struct error *err);

/* The number of the topic's partitions. `partition`, unless it is -1, must be among them. */
MUST_USE bool kafka_client_find_topic(struct kafka_client *client, const char *topic, bool create,
                                      int32_t partition, int32_t *count, struct error *err);
