/* Reads a topic's partitions, as no group's member. */
#pragma once

#include "cli/kafka_client.h"
#include "format/batch/record.h"

#define KAFKA_FROM_BEGINNING (-2)
#define KAFKA_FROM_END (-1)

struct kafka_reading {
    const char *topic;

    /* Or NULL. Its offsets come before `from`, and are committed after each `pause`. */
    const char *group;

    int32_t partition; /* or -1 for all */
    int64_t from;      /* an offset, or one of the two above */
    bool follow;       /* go on past the end that the partitions have at the start */
    bool committed;    /* leave out open and aborted transactions */
    uint64_t limit;    /* of records */

    void (*take)(void *context, int32_t partition, const struct record *record);

    /* After each answer's records. False stops the reading, as a failure. */
    bool (*pause)(void *context, struct error *err);
    void *context;
};

/* Each partition's records come in order, and once, also across a restart of the server. */
MUST_USE bool kafka_consume(struct kafka_client *client, const struct kafka_reading *reading,
                            struct error *err);
