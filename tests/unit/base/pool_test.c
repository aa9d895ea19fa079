#include "base/pool.h"

#include "support/test.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

struct task {
    struct job job;
    struct pool *pool;
    atomic_int *clock;
    int repeats;
    int ran_at;
    int niceness;
    pthread_barrier_t *meeting;
};

static void run_task(struct job *job)
{
    struct task *task = CONTAINER_OF(job, struct task, job);
    task->ran_at = atomic_fetch_add(task->clock, 1);
    task->niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
    if (task->meeting)
        pthread_barrier_wait(task->meeting);
    if (task->repeats-- > 0)
        pool_submit(task->pool, job);
}

/* Runs copies of `model` and closes its pool. Returns the number of runs. */
static int run_all(struct task model, struct task *tasks, size_t count)
{
    atomic_int clock = 0;
    for (size_t i = 0; i < count; i++) {
        tasks[i] = model;
        tasks[i].job.run = run_task;
        tasks[i].clock = &clock;
        pool_submit(model.pool, &tasks[i].job);
    }
    pool_close(model.pool);
    for (size_t i = 0; i < count; i++)
        tasks[i].clock = NULL;
    return clock;
}

static void one_thread_runs_jobs_in_order(void **state)
{
    struct task tasks[200];
    run_all((struct task){.pool = pool_open("test", 1, 0)}, tasks, ARRAY_COUNT(tasks));
    for (size_t i = 0; i < ARRAY_COUNT(tasks); i++)
        assert_int_equal(tasks[i].ran_at, i);
}

static void closing_waits_for_what_jobs_submit(void **state)
{
    struct task tasks[3];
    for (int round = 0; round < 20; round++) {
        struct task model = {.pool = pool_open("test", 4, 0), .repeats = 99};
        assert_int_equal(run_all(model, tasks, ARRAY_COUNT(tasks)), 300);
    }
}

static void jobs_that_block_get_threads_of_their_own(void **state)
{
    struct task tasks[4];
    pthread_barrier_t meeting;
    pthread_barrier_init(&meeting, NULL, ARRAY_COUNT(tasks));
    alarm(60); /* a failure here is a hang */
    struct task model = {.pool = pool_open("test", ARRAY_COUNT(tasks), 0), .meeting = &meeting};
    assert_int_equal(run_all(model, tasks, ARRAY_COUNT(tasks)), ARRAY_COUNT(tasks));
    alarm(0);
    pthread_barrier_destroy(&meeting);
}

static void only_the_workers_are_nice(void **state)
{
    int before = getpriority(PRIO_PROCESS, 0);
    struct task task;
    run_all((struct task){.pool = pool_open("test", 1, 3)}, &task, 1);
    assert_int_equal(task.niceness, MIN(before + 3, 19));
    assert_int_equal(getpriority(PRIO_PROCESS, 0), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_runs_jobs_in_order),
        cmocka_unit_test(closing_waits_for_what_jobs_submit),
        cmocka_unit_test(jobs_that_block_get_threads_of_their_own),
        cmocka_unit_test(only_the_workers_are_nice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
