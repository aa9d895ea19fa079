/* A growing array of any type: `VEC(int) numbers = {0}; VEC_PUSH(&numbers, 7);`.
 * The macros evaluate `vec` more than once. */
#pragma once

#include "base/core.h"

#include <stdlib.h>
#include <string.h>

#define VEC(type) \
    struct { \
        type *items; \
        size_t count; \
        size_t capacity; \
    }

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

/* The item is variadic so that it may be a compound literal. */
#define VEC_PUSH(vec, ...) \
    do { \
        __typeof__(*(vec)->items) pushed_item = (__VA_ARGS__); \
        (vec)->items = vec_room((vec)->items, (vec)->count, &(vec)->capacity, VEC_ITEM_SIZE(vec)); \
        (vec)->items[(vec)->count++] = pushed_item; \
    } while (0)

/* Removes `removed` items at `index`, keeping the order. */
#define VEC_REMOVE(vec, index, removed) \
    vec_remove((vec)->items, &(vec)->count, index, removed, VEC_ITEM_SIZE(vec))

#define VEC_SORT(vec, compare) vec_sort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare)

#define VEC_FREE(vec) (free((vec)->items), (void)memset(vec, 0, sizeof *(vec)))

static inline void *vec_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (LIKELY(items != NULL && count < *capacity))
        return items;
    *capacity = count + count / 2 + 4;
    return mem_resize(items, *capacity, item_size);
}

static inline void vec_remove(void *items, size_t *count, size_t index, size_t removed,
                              size_t item_size)
{
    ASSERT(index <= *count && removed <= *count - index);
    if (removed == 0)
        return;
    *count -= removed;
    char *gap = (char *)items + index * item_size;
    memmove(gap, gap + removed * item_size, (*count - index) * item_size);
}

static inline void vec_sort(void *items, size_t count, size_t item_size,
                            int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}
