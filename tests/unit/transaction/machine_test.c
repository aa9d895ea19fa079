/* Producers that lose answers, are replaced and time out, on a network that delivers old requests
 * again. Runs begin near the last epoch, so that ids run out. */
#include "base/vec.h"
#include "support/test.h"
#include "transaction/machine.h"

#define TIMEOUT_MS 1000

/* A request to end, and what the world was like when it was sent. */
struct sent_end {
    struct transaction_producer caller;
    struct transaction_ending ending;
    int instance;
    size_t transaction; /* an index into `results` */
};

struct world {
    struct random random;
    struct transaction_state state;
    int64_t now_ms;
    int64_t next_id;
    size_t rotations;

    /* The newest instance of the producer. */
    int instance;
    bool bumps;
    struct transaction_producer caller;
    size_t transaction;

    VEC(enum transaction_phase) results; /* of each transaction; the first stands for none */
    VEC(struct sent_end) sent;
};

static bool chance(struct world *world, uint64_t one_in)
{
    return random_below(&world->random, one_in) == 0;
}

static void assert_same(struct transaction_producer a, struct transaction_producer b)
{
    assert_int_equal(a.id, b.id);
    assert_int_equal(a.epoch, b.epoch);
}

static void apply(struct world *world, struct transaction_step step)
{
    struct transaction_producer before = world->state.producer;
    struct transaction_producer after = step.next.producer;
    assert_true(step.outcome == TRANSACTION_OK || !step.changes);
    if (!step.changes)
        return;
    assert_in_range(after.epoch, 0, TRANSACTION_EPOCH_LAST);
    assert_true(after.id == before.id ? after.epoch >= before.epoch
                                      : after.id > before.id && after.epoch == 0);
    if (world->state.phase == TRANSACTION_OPEN) {
        bool moved = after.id != before.id || after.epoch != before.epoch;
        assert_int_not_equal(step.next.phase, TRANSACTION_OPEN);
        assert_int_equal(step.marker.id, before.id);
        assert_int_equal(step.marker.epoch, before.epoch + moved);
        world->results.items[world->results.count - 1] =
            step.commits ? TRANSACTION_COMMITTED : TRANSACTION_ABORTED;
    }
    world->rotations += before.id >= 0 && after.id != before.id;
    world->state = step.next;
}

static struct transaction_step init(struct world *world, struct transaction_producer known)
{
    struct transaction_moment moment = {world->now_ms, -1};
    struct transaction_step step = transaction_init(&world->state, known, TIMEOUT_MS, moment);
    moment.fresh_id = ++world->next_id;
    if (step.outcome == TRANSACTION_NEEDS_ID)
        step = transaction_init(&world->state, known, TIMEOUT_MS, moment);
    apply(world, step);
    return step;
}

static struct transaction_step end(struct world *world, struct transaction_producer caller,
                                   struct transaction_ending ending)
{
    struct transaction_moment moment = {world->now_ms, -1};
    struct transaction_step step = transaction_end(&world->state, caller, ending, moment);
    moment.fresh_id = ++world->next_id;
    if (step.outcome == TRANSACTION_NEEDS_ID)
        step = transaction_end(&world->state, caller, ending, moment);
    apply(world, step);
    return step;
}

static void start_instance(struct world *world)
{
    struct transaction_producer old = world->caller;
    struct transaction_step step = init(world, TRANSACTION_NO_PRODUCER);
    assert_int_equal(step.outcome, TRANSACTION_OK);
    world->instance++;
    world->bumps = chance(world, 2);
    world->caller = step.next.producer;
    world->transaction = 0;
    if (old.id >= 0) {
        assert_int_not_equal(transaction_check(&world->state, old), TRANSACTION_OK);
        assert_int_equal(init(world, old).outcome, TRANSACTION_FENCED);
    }
}

/* The newest instance can always get going again, however many answers are lost. */
static void recover(struct world *world)
{
    struct transaction_step step = init(world, world->caller);
    assert_int_equal(step.outcome, TRANSACTION_OK);
    while (chance(world, 2))
        assert_same(init(world, world->caller).next.producer, step.next.producer);
    world->caller = step.next.producer;
    world->transaction = 0;
    assert_int_equal(transaction_check(&world->state, world->caller), TRANSACTION_OK);
}

static void write_records(struct world *world)
{
    if (transaction_check(&world->state, world->caller) != TRANSACTION_OK) {
        assert_int_equal(world->results.items[world->transaction], TRANSACTION_ABORTED);
        recover(world);
        return;
    }
    bool begins = world->transaction == 0;
    assert_int_equal(world->state.phase != TRANSACTION_OPEN, begins);
    int64_t started_ms = begins ? world->now_ms : world->state.started_ms;
    world->state = transaction_extend(&world->state, world->now_ms);
    assert_int_equal(world->state.started_ms, started_ms);
    if (begins)
        VEC_PUSH(&world->results, TRANSACTION_OPEN);
    world->transaction = world->results.count - 1;
}

static void assert_truthful(const struct world *world, struct sent_end request,
                            enum transaction_outcome outcome)
{
    if (outcome == TRANSACTION_OK)
        assert_int_equal(world->results.items[request.transaction],
                         request.ending.commits ? TRANSACTION_COMMITTED : TRANSACTION_ABORTED);
}

static void end_transaction(struct world *world)
{
    if (world->transaction == 0)
        return;
    struct sent_end request = {
        world->caller, {chance(world, 2), world->bumps}, world->instance, world->transaction};
    VEC_PUSH(&world->sent, request);
    bool was_open = world->results.items[request.transaction] == TRANSACTION_OPEN;
    struct transaction_step step = end(world, request.caller, request.ending);
    assert_truthful(world, request, step.outcome);
    if (step.outcome != TRANSACTION_OK) {
        assert_false(was_open);
        recover(world);
        return;
    }
    struct transaction_step again = end(world, request.caller, request.ending);
    assert_true(again.outcome == TRANSACTION_OK && !again.changes);
    assert_same(again.next.producer, step.next.producer);
    assert_int_equal(transaction_check(&world->state, request.caller) == TRANSACTION_OK,
                     !world->bumps);
    world->caller = step.next.producer;
    world->transaction = 0;
}

/* Only an instance of the old protocol is not safe from its own earlier requests. */
static void deliver_late(struct world *world)
{
    if (world->sent.count == 0)
        return;
    size_t age = random_below(&world->random, MIN(world->sent.count, 4));
    struct sent_end request = world->sent.items[world->sent.count - 1 - age];
    if (!request.ending.bumps && request.instance == world->instance)
        return;
    struct transaction_step step = end(world, request.caller, request.ending);
    assert_false(step.changes);
    assert_truthful(world, request, step.outcome);
    if (request.instance != world->instance)
        assert_int_not_equal(step.outcome, TRANSACTION_OK);
}

static void pass_time(struct world *world)
{
    world->now_ms += (int64_t)random_below(&world->random, TIMEOUT_MS);
    if (transaction_has_timed_out(&world->state, world->now_ms))
        assert_true(
            end(world, world->state.producer, (struct transaction_ending){.bumps = true}).changes);
}

static void endings_are_truthful_and_old_requests_change_nothing(void **state)
{
    static void (*const actions[])(struct world *) = {
        write_records, write_records, write_records, end_transaction, end_transaction,
        deliver_late,  deliver_late,  pass_time,     recover,         start_instance,
    };
    struct random seeds = test_random();
    size_t rotations = 0;
    for (int run = 0; run < 2000; run++) {
        struct world world = {.random = {random_next(&seeds)},
                              .state = TRANSACTION_UNUSED,
                              .caller = TRANSACTION_NO_PRODUCER};
        VEC_PUSH(&world.results, TRANSACTION_EMPTY);
        start_instance(&world);
        world.caller.epoch = (int16_t)(TRANSACTION_EPOCH_LAST - random_below(&world.random, 20));
        world.state.producer = world.caller;
        for (int step = 0; step < 100; step++)
            actions[random_below(&world.random, ARRAY_COUNT(actions))](&world);
        rotations += world.rotations;
        VEC_FREE(&world.results);
        VEC_FREE(&world.sent);
    }
    assert_true(rotations > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endings_are_truthful_and_old_requests_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
