/* Reads and commits a group's offsets in one topic, as somebody who is not a member. */
#pragma once

#include "cli/kafka_client.h"

struct kafka_offset {
    int32_t partition;
    int64_t offset; /* -1 where the group has none */
};

struct kafka_offsets {
    const char *group;
    const char *topic;
    VEC(struct kafka_offset) each;
};

MUST_USE bool kafka_fetch_offsets(struct kafka_client *client, struct kafka_offsets *offsets,
                                  struct error *err);

/* Refused while the group has members. */
MUST_USE bool kafka_commit_offsets(struct kafka_client *client, const struct kafka_offsets *offsets,
                                   struct error *err);
