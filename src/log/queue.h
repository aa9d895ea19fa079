/* An array that grows at its end, is consumed from its start, and holds no memory while it is
 * empty. A zeroed struct is empty. Every call passes the same item size. */
#pragma once

#include "base/core.h"

#include <stdlib.h>
#include <string.h>

struct queue {
    uint8_t *items;
    uint32_t first;
    uint32_t count;
    uint32_t capacity;
};

static inline void *queue_at(const struct queue *queue, size_t index, size_t item_size)
{
    ASSERT(index < queue->count);
    return queue->items + (queue->first + index) * item_size;
}

/* Moves the items to the start, and leaves room for half as many again. */
static inline void queue_fit(struct queue *queue, size_t item_size)
{
    ASSERT(queue->count < UINT32_MAX / 2);
    if (queue->first > 0)
        memmove(queue->items, queue->items + queue->first * item_size, queue->count * item_size);
    queue->first = 0;
    queue->capacity = queue->count + queue->count / 2 + 4;
    queue->items = mem_resize(queue->items, queue->capacity, item_size);
}

/* Returns the new item, for the caller to fill. */
static inline void *queue_push(struct queue *queue, size_t item_size)
{
    if (queue->first + queue->count == queue->capacity)
        queue_fit(queue, item_size);
    return queue_at(queue, queue->count++, item_size);
}

static inline void queue_pop(struct queue *queue, uint32_t count, size_t item_size)
{
    ASSERT(count <= queue->count);
    queue->first += count;
    queue->count -= count;
    if (queue->count == 0) {
        free(queue->items);
        *queue = (struct queue){0};
    } else if (queue->count < queue->capacity / 4) {
        queue_fit(queue, item_size);
    }
}
