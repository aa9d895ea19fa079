#include "base/scheduler.h"

#include "support/test.h"

#include <semaphore.h>
#include <stdatomic.h>

#define NEXT_YEAR_MS (clock_wall_ms(clock_system()) + 365LL * 24 * 3600 * 1000)

struct counted {
    struct chore chore;
    sem_t started;
    sem_t may_end;
    atomic_int runs;
};

static int64_t run(struct chore *chore)
{
    struct counted *counted = CONTAINER_OF(chore, struct counted, chore);
    counted->runs++;
    sem_post(&counted->started);
    sem_wait(&counted->may_end);
    return CHORE_NEVER;
}

static void init(struct counted *counted, struct scheduler *scheduler)
{
    chore_init(&counted->chore, scheduler, run);
    sem_init(&counted->started, 0, 0);
    sem_init(&counted->may_end, 0, 0);
    counted->runs = 0;
}

static void chores_run_when_due_or_hurried_and_once_more_if_asked_meanwhile(void **state)
{
    struct pool *pool = pool_open("test", 4, 0);
    struct scheduler *scheduler = scheduler_open(pool, clock_system());
    struct counted soon;
    struct counted late;
    struct counted never;
    init(&soon, scheduler);
    init(&late, scheduler);
    init(&never, scheduler);
    chore_schedule(&late.chore, NEXT_YEAR_MS);
    chore_schedule(&soon.chore, 0);
    sem_wait(&soon.started);
    chore_schedule(&soon.chore, 0);
    chore_schedule(&soon.chore, 0);
    chore_schedule(&soon.chore, NEXT_YEAR_MS);
    assert_int_equal(soon.runs, 1);
    sem_post(&soon.may_end);
    sem_wait(&soon.started);
    sem_post(&soon.may_end);
    assert_int_equal(late.runs, 0);

    scheduler_hurry(scheduler);
    sem_wait(&late.started);
    sem_post(&late.may_end);
    chore_cancel(&soon.chore);
    chore_cancel(&late.chore);
    chore_cancel(&never.chore);
    chore_schedule(&never.chore, 0);
    scheduler_close(scheduler);
    pool_close(pool);
    assert_int_equal(soon.runs, 2);
    assert_int_equal(never.runs, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chores_run_when_due_or_hurried_and_once_more_if_asked_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
