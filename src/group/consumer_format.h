/* What classic consumers say in their metadata and hear in their assignments. The bytes belong to
 * a wire format, so whoever opens the coordinator supplies their codec. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

#define CONSUMER_PROTOCOL_TYPE SLICE_LITERAL("consumer")

struct named_partition {
    struct slice topic;
    int32_t index;
};

struct named_partitions {
    struct named_partition *items;
    size_t count;
};

struct consumer_subscription {
    int16_t version; /* of the format; the member reads an assignment of the same */
    struct slice *names;
    size_t name_count;
    struct slice rack;
    struct named_partitions owned;
};

struct consumer_assignment {
    struct named_partitions partitions;
    bool has_user_data;
};

/* What is read borrows the bytes. Reading is false if they are malformed. */
struct consumer_format {
    bool (*subscribes)(struct slice metadata, struct slice topic); /* true if malformed */
    bool (*read_subscription)(struct slice metadata, struct arena *arena,
                              struct consumer_subscription *out);
    bool (*read_assignment)(struct slice bytes, struct arena *arena,
                            struct consumer_assignment *out);

    /* The partitions of one topic are next to each other. */
    void (*write_assignment)(int16_t version, struct named_partitions partitions, struct buf *out);
};
