#include "group/call.h"

#include <stdlib.h>

int group_partition_compare(const void *a, const void *b)
{
    const struct group_partition *left = a;
    const struct group_partition *right = b;
    int order = memcmp(&left->topic, &right->topic, sizeof left->topic);
    return order != 0 ? order : COMPARE(left->index, right->index);
}

struct group_member group_copy_member(struct arena *arena, const struct group_member *member)
{
    return (struct group_member){
        .id = arena_copy(arena, member->id),
        .instance_id = arena_copy(arena, member->instance_id),
        .client_id = arena_copy(arena, member->client_id),
        .host = arena_copy(arena, member->host),
        .metadata = arena_copy(arena, member->metadata),
        .assignment = arena_copy(arena, member->assignment),
        .epoch = member->epoch,
        .rack = arena_copy(arena, member->rack),
        .pattern = arena_copy(arena, member->pattern),
    };
}

void group_wait_park(struct group_wait *wait, struct group_wait **slot)
{
    ASSERT(*slot == NULL);
    *slot = wait;
    wait->slot = slot;
}

void group_wait_answer(struct group_wait *wait, enum group_outcome outcome)
{
    if (wait == NULL)
        return;
    ASSERT(!wait->answered);
    if (wait->slot)
        *wait->slot = NULL;
    wait->slot = NULL;
    wait->outcome = outcome;
    wait->answered = true;
    wait->wake(wait);
}

void group_keep(struct slice *owned, struct slice bytes)
{
    struct slice copy =
        bytes.data ? slice_of(mem_copy(bytes.data, bytes.size), bytes.size) : SLICE_NULL;
    free((void *)owned->data);
    *owned = copy;
}

void group_put(struct buf *out, struct slice bytes)
{
    buf_put_zigzag(out, bytes.data ? (int64_t)bytes.size : -1);
    if (bytes.data)
        buf_put(out, bytes.data, bytes.size);
}

void group_put_partition(struct buf *out, struct group_partition partition)
{
    buf_put(out, &partition.topic, sizeof partition.topic);
    buf_put_zigzag(out, partition.index);
}

struct group_partition group_read_partition(struct reader *r)
{
    struct group_partition partition = {0};
    const uint8_t *topic = reader_take(r, sizeof partition.topic);
    if (topic)
        memcpy(&partition.topic, topic, sizeof partition.topic);
    partition.index = (int32_t)reader_zigzag(r);
    r->failed |= partition.index < 0;
    return partition;
}
