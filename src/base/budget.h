/* The memory budget. The server has one, cut into shares for requests, caches and so on, each with
 * a limit of its own. Whoever cannot take memory waits or evicts. Any thread. */
#pragma once

#include "base/core.h"

#include <stdatomic.h>

struct budget {
    struct budget *whole; /* what this is a share of, or NULL */
    size_t limit;
    atomic_size_t used;
};

void budget_init(struct budget *budget, struct budget *whole, size_t limit);

/* Takes `size` if it fits. An unused share gives any size, so that the largest item can pass. */
MUST_USE bool budget_try_take(struct budget *budget, size_t size);

/* Counts memory that is needed whether it fits or not; other takers then wait. */
void budget_take(struct budget *budget, size_t size);

void budget_give(struct budget *budget, size_t size);

/* Whether this share, or the whole, is past its limit. */
bool budget_exceeded(const struct budget *budget);
