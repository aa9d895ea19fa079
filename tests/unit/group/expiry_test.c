/* The coordinator on real topics, with a wall clock that the tests move. */
#include "base/budget.h"
#include "base/clock.h"
#include "base/fs.h"
#include "base/pool.h"
#include "group/groups.h"
#include "meta/meta.h"
#include "store/store.h"
#include "support/test.h"
#include "topic/registry.h"

#include <sched.h>
#include <stdatomic.h>

#define DAY_MS ((int64_t)86400000)
#define GROUP SLICE_LITERAL("g")

struct rig {
    struct clock clock;
    _Atomic int64_t wall_ms;
    char *folder;
    struct arena arena;
    struct budget budget;
    struct pool *pool;
    struct meta *meta;
    struct store *store;
    struct topics *topics;
    struct groups *groups;
    struct group_partition read, unread;
};

static int64_t wall_ms(const struct clock *clock)
{
    return atomic_load(&CONTAINER_OF(clock, struct rig, clock)->wall_ms);
}

/* No session ever ends. */
static int64_t steady_ms(const struct clock *clock)
{
    return 0;
}

static void open_groups(struct rig *rig)
{
    struct error err;
    struct groups_options options = {
        .topics = rig->topics,
        .clock = &rig->clock,
        .assigned_session_ms = 60000,
        .retention_ms = 7 * DAY_MS,
        .subscribes = slice_equal,
    };
    assert_ok(groups_open(&options, &rig->groups, &err), &err);
}

static struct group_partition create_topic(struct rig *rig, const char *name)
{
    struct error err;
    struct topic *topic;
    struct topic_request request = {.name = slice_of_text(name), .partition_count = 1};
    assert_ok(topics_create(rig->topics, &request, &topic, &err), &err);
    struct group_partition partition = {topic_identity(topic)->uuid, 0};
    topic_release(topic);
    return partition;
}

static void ignore_wake(struct group_wait *wait)
{
}

static void expect_ok(struct rig *rig, struct group_wait *wait)
{
    while (!groups_poll(rig->groups, wait, false))
        sched_yield();
    assert_int_equal(wait->outcome, GROUP_OK);
}

static int set_up(void **state)
{
    struct rig *rig = mem_zeroed(1, sizeof *rig);
    *state = rig;
    rig->clock = (struct clock){wall_ms, steady_ms};
    rig->wall_ms = 1000 * DAY_MS;
    rig->folder = test_folder_new();
    rig->pool = pool_open("upkeep", 1, 0);
    budget_init(&rig->budget, NULL, 64 * MIB);
    struct error err;
    assert_ok(meta_open(arena_format(&rig->arena, "%s/db", rig->folder), &rig->meta, &err), &err);
    const char *store = arena_format(&rig->arena, "%s/store", rig->folder);
    assert_ok(store_open_directory(fs_system(), store, &rig->store, &err), &err);
    struct topics_options options = {
        .log = {.fs = fs_system(),
                .dir = arena_format(&rig->arena, "%s/wal", rig->folder),
                .meta = rig->meta,
                .store = rig->store,
                .clock = clock_system(),
                .segment_bytes = MIB,
                .wal_bytes_max = 16 * MIB,
                .hot_bytes_max = 16 * MIB},
        .budget = &rig->budget,
        .upkeep_pool = rig->pool,
        .tier_bytes = MIB,
    };
    assert_ok(topics_open(&options, &rig->topics, &err), &err);
    rig->read = create_topic(rig, "read");
    rig->unread = create_topic(rig, "unread");
    open_groups(rig);
    struct group_offset offsets[] = {{.partition = rig->read}, {.partition = rig->unread}};
    struct group_wait wait = {.wake = ignore_wake};
    groups_commit(rig->groups, GROUP, (struct group_caller){.generation = -1},
                  (struct group_offsets){offsets, 2}, -1, &wait);
    expect_ok(rig, &wait);
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    groups_close(rig->groups);
    topics_stop(rig->topics);
    topics_close(rig->topics);
    pool_close(rig->pool);
    store_close(rig->store);
    meta_close(rig->meta);
    test_folder_remove(rig->folder);
    arena_free(&rig->arena);
    free(rig);
    return 0;
}

static size_t offsets_after(struct rig *rig, int64_t elapsed_ms)
{
    rig->wall_ms += elapsed_ms;
    groups_sweep(rig->groups);
    /* The log keeps order, so once this commit is durable the sweep is. */
    struct group_offset offset = {.partition = rig->read};
    struct group_wait wait = {.wake = ignore_wake};
    groups_commit(rig->groups, SLICE_LITERAL("other"), (struct group_caller){.generation = -1},
                  (struct group_offsets){&offset, 1}, -1, &wait);
    expect_ok(rig, &wait);
    return groups_list_offsets(rig->groups, GROUP, &rig->arena).count;
}

static void expect_a_week_more(struct rig *rig, size_t offsets)
{
    struct group_summary group;
    assert_int_equal(offsets_after(rig, 3 * DAY_MS), offsets);
    groups_close(rig->groups);
    open_groups(rig);
    assert_int_equal(offsets_after(rig, 4 * DAY_MS - 1), offsets);
    assert_true(groups_describe(rig->groups, GROUP, &rig->arena, &group));
    assert_int_equal(offsets_after(rig, 1), 0);
    assert_false(groups_describe(rig->groups, GROUP, &rig->arena, &group));
}

static void offsets_without_members_expire_after_their_commit(void **state)
{
    expect_a_week_more(*state, 2);
}

static void a_classic_member_keeps_what_it_reads_until_a_week_after_it_leaves(void **state)
{
    struct rig *rig = *state;
    struct classic_pair protocol = {SLICE_LITERAL("range"), SLICE_LITERAL("read")};
    struct classic_join join = {.session_ms = 60000,
                                .rebalance_ms = 60000,
                                .protocol_type = SLICE_LITERAL("consumer"),
                                .protocols = &protocol,
                                .protocol_count = 1};
    struct group_wait wait = {.wake = ignore_wake};
    groups_join(rig->groups, GROUP, join, &wait);
    expect_ok(rig, &wait);
    assert_int_equal(offsets_after(rig, 30 * DAY_MS), 1);
    struct group_caller caller = {.member_id = wait.member_id};
    assert_int_equal(groups_leave(rig->groups, GROUP, caller), GROUP_OK);
    arena_free(&wait.arena);
    expect_a_week_more(rig, 1);
}

static void an_assigned_member_counts_as_leaving_when_the_server_restarts(void **state)
{
    struct rig *rig = *state;
    struct assigned_beat beat = {
        .who = {.id = SLICE_LITERAL("m"), .pattern = SLICE_LITERAL("r.*"), .owned = &rig->read}};
    struct assigned_answer answer;
    assert_int_equal(groups_beat(rig->groups, GROUP, beat, &rig->arena, &answer), GROUP_OK);
    assert_int_equal(offsets_after(rig, 30 * DAY_MS), 1);
    groups_close(rig->groups);
    open_groups(rig);
    expect_a_week_more(rig, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(offsets_without_members_expire_after_their_commit, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            a_classic_member_keeps_what_it_reads_until_a_week_after_it_leaves, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            an_assigned_member_counts_as_leaving_when_the_server_restarts, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
