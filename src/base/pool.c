#include "base/pool.h"

#include "base/thread.h"
#include "base/vec.h"

#include <sys/resource.h>
#include <unistd.h>

struct pool {
    const char *name;
    size_t threads_max;
    int niceness;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list queue;
    size_t unfinished; /* queued or running */
    bool closing;
    VEC(pthread_t) threads;
};

static void *work(void *argument)
{
    struct pool *pool = argument;
    if (pool->niceness > 0) {
        int inherited = getpriority(PRIO_PROCESS, (id_t)getpid());
        setpriority(PRIO_PROCESS, (id_t)gettid(), inherited + pool->niceness);
    }
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing || pool->unfinished > 0) {
        if (list_empty(&pool->queue)) {
            pthread_cond_wait(&pool->changed, &pool->lock);
            continue;
        }
        struct job *job = CONTAINER_OF(pool->queue.next, struct job, link);
        list_remove(&job->link);
        pthread_mutex_unlock(&pool->lock);
        job->run(job);
        pthread_mutex_lock(&pool->lock);
        pool->unfinished--;
    }
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct pool *pool_open(const char *name, size_t threads_max, int niceness)
{
    ASSERT(threads_max > 0);
    struct pool *pool = mem_alloc(sizeof *pool);
    *pool = (struct pool){.name = name, .threads_max = threads_max, .niceness = niceness};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    list_init(&pool->queue);
    return pool;
}

void pool_submit(struct pool *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->queue, &job->link);
    pool->unfinished++;
    if (pool->threads.count < MIN(pool->unfinished, pool->threads_max))
        VEC_PUSH(&pool->threads, thread_start(pool->name, work, pool));
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

void pool_close(struct pool *pool)
{
    if (pool == NULL)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    for (size_t i = 0; i < pool->threads.count; i++) {
        pthread_t thread = pool->threads.items[i];
        pthread_mutex_unlock(&pool->lock);
        pthread_join(thread, NULL);
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    VEC_FREE(&pool->threads);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
