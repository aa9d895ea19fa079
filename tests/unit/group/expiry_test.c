/* When offsets and groups expire. */
#include "support/group_rig.h"

#define GROUP SLICE_LITERAL("g")

/* Of two topics, "read" and "unread". */
static void commit_two(struct group_rig *rig, struct group_terms terms)
{
    struct group_offset offsets[] = {{.partition = group_rig_create_topic(rig, "read", 1)},
                                     {.partition = group_rig_create_topic(rig, "unread", 1)}};
    struct group_wait *wait = group_rig_new_wait(rig);
    groups_commit(rig->groups, GROUP, OUTSIDER, (struct group_offsets){offsets, 2}, terms, wait);
    assert_int_equal(group_rig_await(rig, wait), GROUP_OK);
}

static size_t offsets_after(struct group_rig *rig, int64_t elapsed_ms)
{
    rig->wall_ms += elapsed_ms;
    groups_sweep(rig->groups);
    group_rig_drain(rig);
    return groups_list_offsets(rig->groups, GROUP, &rig->arena).count;
}

static void expect_a_week_more(struct group_rig *rig, size_t offsets)
{
    struct group_summary group;
    assert_int_equal(offsets_after(rig, 3 * DAY_MS), offsets);
    group_rig_reopen(rig);
    assert_int_equal(offsets_after(rig, 4 * DAY_MS - 1), offsets);
    assert_true(groups_describe(rig->groups, GROUP, &rig->arena, &group));
    assert_int_equal(offsets_after(rig, 1), 0);
    assert_false(groups_describe(rig->groups, GROUP, &rig->arena, &group));
    group_rig_reopen(rig);
    assert_false(groups_describe(rig->groups, GROUP, &rig->arena, &group));
}

static void offsets_without_members_expire_after_their_commit(void **state)
{
    commit_two(*state, GROUP_USUAL_TERMS);
    expect_a_week_more(*state, 2);
}

static void a_retention_of_their_own_replaces_the_servers(void **state)
{
    commit_two(*state, (struct group_terms){.retention_ms = 10 * DAY_MS});
    assert_int_equal(offsets_after(*state, 3 * DAY_MS), 2);
    expect_a_week_more(*state, 2);
}

static void expect_it_to_keep_one_until_it_leaves(struct group_rig *rig, struct slice member_id)
{
    assert_int_equal(offsets_after(rig, 30 * DAY_MS), 1);
    group_rig_reopen(rig);
    assert_int_equal(offsets_after(rig, 30 * DAY_MS), 1);
    struct group_caller caller = {.member_id = member_id};
    enum group_outcome outcome;
    groups_leave(rig->groups, GROUP, (struct group_leavers){&caller, &outcome, 1});
    assert_int_equal(outcome, GROUP_OK);
    expect_a_week_more(rig, 1);
}

static void a_classic_member_keeps_what_it_reads_until_a_week_after_it_leaves(void **state)
{
    struct group_rig *rig = *state;
    commit_two(rig, GROUP_USUAL_TERMS);
    struct classic_pair protocol = {SLICE_LITERAL("range"), group_rig_subscription(rig, "read", 0)};
    struct classic_join join = {.session_ms = 60000,
                                .rebalance_ms = 60000,
                                .protocol_type = CONSUMER_PROTOCOL_TYPE,
                                .protocols = &protocol,
                                .protocol_count = 1};
    struct group_wait *joined = group_rig_new_wait(rig);
    groups_join(rig->groups, GROUP, join, joined);
    assert_int_equal(group_rig_await(rig, joined), GROUP_OK);
    struct classic_sync sync = {.caller = {joined->member_id, SLICE_NULL, joined->generation}};
    struct group_wait *synced = group_rig_new_wait(rig);
    groups_sync(rig->groups, GROUP, &sync, synced);
    assert_int_equal(group_rig_await(rig, synced), GROUP_OK);
    expect_it_to_keep_one_until_it_leaves(rig, joined->member_id);
    arena_free(&joined->arena);
    arena_free(&synced->arena);
}

static void so_does_an_assigned_member(void **state)
{
    struct group_rig *rig = *state;
    commit_two(rig, GROUP_USUAL_TERMS);
    struct group_partition none;
    struct assigned_beat beat = {
        .who = {.id = SLICE_LITERAL("m"), .pattern = SLICE_LITERAL("r.*"), .owned = &none}};
    struct assigned_answer answer;
    assert_int_equal(groups_beat(rig->groups, GROUP, beat, &rig->arena, &answer), GROUP_OK);
    expect_it_to_keep_one_until_it_leaves(rig, beat.who.id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GROUP_TEST(offsets_without_members_expire_after_their_commit),
        GROUP_TEST(a_retention_of_their_own_replaces_the_servers),
        GROUP_TEST(a_classic_member_keeps_what_it_reads_until_a_week_after_it_leaves),
        GROUP_TEST(so_does_an_assigned_member),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
