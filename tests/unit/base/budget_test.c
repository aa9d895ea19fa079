#include "base/budget.h"

#include "base/thread.h"
#include "support/test.h"

static void a_share_is_bound_by_its_limit_and_by_the_whole(void **state)
{
    struct budget whole;
    struct budget share;
    struct budget other;
    budget_init(&whole, NULL, 100);
    budget_init(&share, &whole, 60);
    budget_init(&other, &whole, 60);
    assert_true(budget_try_take(&share, 50) && budget_try_take(&share, 10));
    assert_false(budget_try_take(&share, 1));
    assert_true(budget_try_take(&other, 40));
    assert_false(budget_try_take(&other, 1));
    assert_int_equal(whole.used, 100);
    assert_false(budget_exceeded(&other));
    budget_take(&share, 1);
    assert_true(budget_exceeded(&other));
    budget_give(&share, 61);
    assert_true(budget_try_take(&other, 20));
    assert_int_equal(whole.used, 60);
}

static void an_unused_share_gives_any_size_once(void **state)
{
    struct budget budget;
    budget_init(&budget, NULL, 10);
    assert_true(budget_try_take(&budget, 1000));
    assert_true(budget_exceeded(&budget));
    assert_false(budget_try_take(&budget, 1));
}

struct contest {
    struct budget share;
    atomic_int holders;
    atomic_bool overdrawn;
};

static void *contend(void *argument)
{
    struct contest *contest = argument;
    for (int i = 0; i < 100000; i++) {
        if (!budget_try_take(&contest->share, 6))
            continue;
        if (++contest->holders > 1)
            contest->overdrawn = true;
        contest->holders--;
        budget_give(&contest->share, 6);
    }
    return NULL;
}

static void threads_never_hold_more_than_the_limit(void **state)
{
    struct budget whole;
    struct contest contest = {0};
    budget_init(&whole, NULL, 100);
    budget_init(&contest.share, &whole, 10);
    pthread_t threads[3];
    for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
        threads[i] = thread_start("test", contend, &contest);
    for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    assert_false(contest.overdrawn);
    assert_int_equal(contest.share.used + whole.used, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_share_is_bound_by_its_limit_and_by_the_whole),
        cmocka_unit_test(an_unused_share_gives_any_size_once),
        cmocka_unit_test(threads_never_hold_more_than_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
