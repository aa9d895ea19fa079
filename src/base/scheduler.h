/* Runs chores on a pool when they fall due, by the wall clock. A chore never runs twice at once,
 * and one that is not due costs nothing. Any thread. */
#pragma once

#include "base/clock.h"
#include "base/pool.h"

#define CHORE_NEVER INT64_MAX

struct scheduler;

struct chore {
    int64_t (*run)(struct chore *chore); /* returns when it is next due */

    struct scheduler *scheduler;
    int64_t due_ms;
    bool running; /* or queued on the pool */
    bool cancelled;
    struct list link;
    struct job job;
};

struct scheduler *scheduler_open(struct pool *pool, const struct clock *clock);

/* Every chore must have been cancelled. */
void scheduler_close(struct scheduler *scheduler);

/* Makes every chore that is due at some time due now. */
void scheduler_hurry(struct scheduler *scheduler);

void chore_init(struct chore *chore, struct scheduler *scheduler,
                int64_t (*run)(struct chore *chore));

/* The chore will start at `due_ms`, or earlier. Does not block. */
void chore_schedule(struct chore *chore, int64_t due_ms);

/* Waits until it is not running. It never runs again. */
void chore_cancel(struct chore *chore);
