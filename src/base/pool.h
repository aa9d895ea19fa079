/* Worker threads for jobs that may block. Threads start as they are needed.
 * The queue has no limit of its own: a job lies inside something that its submitter has already
 * counted, such as a request. Any thread. */
#pragma once

#include "base/list.h"

struct pool;

struct job {
    void (*run)(struct job *job); /* may free the job or submit it again */
    struct list link;
};

/* Threads with a `niceness` above 0 yield the processor to the others. */
struct pool *pool_open(const char *name, size_t threads_max, int niceness);

/* Jobs start in the order of submission. */
void pool_submit(struct pool *pool, struct job *job);

/* Runs what is queued, and what that queues, then stops. */
void pool_close(struct pool *pool);
