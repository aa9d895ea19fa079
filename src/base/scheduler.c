#include "base/scheduler.h"

#include "base/thread.h"

#include <stdlib.h>

/* Bounds the delay that a jump of the wall clock can cause. */
#define SLEEP_MS_MAX 60000

struct scheduler {
    struct pool *pool;
    const struct clock *clock;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_cond_t finished;
    struct list waiting; /* due at some time, and not running */
    int64_t wake_ms;
    bool closing;
};

static void schedule_locked(struct chore *chore, int64_t due_ms)
{
    struct scheduler *scheduler = chore->scheduler;
    chore->due_ms = MIN(chore->due_ms, due_ms);
    if (chore->running || chore->cancelled || chore->due_ms == CHORE_NEVER)
        return;
    if (list_empty(&chore->link))
        list_append(&scheduler->waiting, &chore->link);
    if (chore->due_ms < scheduler->wake_ms) {
        scheduler->wake_ms = chore->due_ms;
        pthread_cond_signal(&scheduler->wake);
    }
}

static void run_chore(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    struct scheduler *scheduler = chore->scheduler;
    int64_t due_ms = chore->run(chore);
    pthread_mutex_lock(&scheduler->lock);
    chore->running = false;
    schedule_locked(chore, due_ms);
    pthread_cond_broadcast(&scheduler->finished);
    pthread_mutex_unlock(&scheduler->lock);
}

static void start_due_chores(struct scheduler *scheduler, int64_t now_ms)
{
    scheduler->wake_ms = now_ms + SLEEP_MS_MAX;
    for (struct list *link = scheduler->waiting.next; link != &scheduler->waiting;) {
        struct chore *chore = CONTAINER_OF(link, struct chore, link);
        link = link->next;
        if (chore->due_ms > now_ms) {
            scheduler->wake_ms = MIN(scheduler->wake_ms, chore->due_ms);
            continue;
        }
        list_remove(&chore->link);
        chore->due_ms = CHORE_NEVER;
        chore->running = true;
        pool_submit(scheduler->pool, &chore->job);
    }
}

static void *run_scheduler(void *argument)
{
    struct scheduler *scheduler = argument;
    pthread_mutex_lock(&scheduler->lock);
    while (!scheduler->closing) {
        int64_t now_ms = clock_wall_ms(scheduler->clock);
        start_due_chores(scheduler, now_ms);
        thread_wait(&scheduler->wake, &scheduler->lock, scheduler->wake_ms - now_ms);
    }
    pthread_mutex_unlock(&scheduler->lock);
    return NULL;
}

struct scheduler *scheduler_open(struct pool *pool, const struct clock *clock)
{
    struct scheduler *scheduler = mem_alloc(sizeof *scheduler);
    *scheduler = (struct scheduler){.pool = pool, .clock = clock};
    pthread_mutex_init(&scheduler->lock, NULL);
    pthread_cond_init(&scheduler->wake, NULL);
    pthread_cond_init(&scheduler->finished, NULL);
    list_init(&scheduler->waiting);
    scheduler->thread = thread_start("scheduler", run_scheduler, scheduler);
    return scheduler;
}

void scheduler_close(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    ASSERT(list_empty(&scheduler->waiting));
    scheduler->closing = true;
    pthread_cond_signal(&scheduler->wake);
    pthread_mutex_unlock(&scheduler->lock);
    pthread_join(scheduler->thread, NULL);
    pthread_cond_destroy(&scheduler->finished);
    pthread_cond_destroy(&scheduler->wake);
    pthread_mutex_destroy(&scheduler->lock);
    free(scheduler);
}

void scheduler_hurry(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->lock);
    for (struct list *link = scheduler->waiting.next; link != &scheduler->waiting;
         link = link->next)
        schedule_locked(CONTAINER_OF(link, struct chore, link), 0);
    pthread_mutex_unlock(&scheduler->lock);
}

void chore_init(struct chore *chore, struct scheduler *scheduler,
                int64_t (*run)(struct chore *chore))
{
    *chore = (struct chore){
        .run = run,
        .scheduler = scheduler,
        .due_ms = CHORE_NEVER,
        .job.run = run_chore,
    };
    list_init(&chore->link);
}

void chore_schedule(struct chore *chore, int64_t due_ms)
{
    pthread_mutex_lock(&chore->scheduler->lock);
    schedule_locked(chore, due_ms);
    pthread_mutex_unlock(&chore->scheduler->lock);
}

void chore_cancel(struct chore *chore)
{
    struct scheduler *scheduler = chore->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    chore->cancelled = true;
    list_remove(&chore->link);
    while (chore->running)
        pthread_cond_wait(&scheduler->finished, &scheduler->lock);
    pthread_mutex_unlock(&scheduler->lock);
}
