/* Consumers of both protocols in one group, which come, go and change sides while the coordinator
 * restarts. The classic ones rebalance cooperatively. Partitions are bits. */
#include "base/hash.h"
#include "protocol/kafka/consumer_protocol.h"
#include "support/group_rig.h"
#include "support/memory_fs.h"

#define GROUP SLICE_LITERAL("g")
#define CLIENTS 4
#define PARTITIONS 9
#define TIMEOUT_MS 60000

enum step {
    TO_JOIN,
    JOINING,
    SYNCING,
    AT_WORK
};

struct client {
    bool is_classic;
    struct group_caller who;
    uint32_t working;
    enum step step; /* of a classic one */
    struct group_wait *wait;
};

struct world {
    struct group_rig *rig;
    struct uuid topic;
    struct client clients[CLIENTS];
    unsigned ids;
};

static void note_partition(void *context, struct slice topic, int32_t partition)
{
    *(uint32_t *)context |= 1U << partition;
}

static uint32_t bits_of(const struct group_partition *partitions, size_t count)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= 1U << partitions[i].index;
    return bits;
}

static void beat(struct world *world, struct client *client)
{
    struct group_partition owned[PARTITIONS];
    struct slice name = SLICE_LITERAL("t");
    struct assigned_beat beat = {.who = {.id = client->who.member_id,
                                         .epoch = client->who.generation,
                                         .names = &name,
                                         .name_count = 1,
                                         .owned = owned},
                                 .rebalance_ms = TIMEOUT_MS};
    for (int32_t index = 0; index < PARTITIONS; index++)
        if (client->working >> index & 1)
            owned[beat.who.owned_count++] = (struct group_partition){world->topic, index};
    struct assigned_answer told;
    assert_int_equal(groups_beat(world->rig->groups, GROUP, beat, &world->rig->arena, &told),
                     GROUP_OK);
    client->who.generation = told.epoch;
    client->working = bits_of(told.partitions, told.partition_count);
}

static void join(struct world *world, struct client *client)
{
    struct classic_pair protocol = {SLICE_LITERAL("sticky"),
                                    group_rig_subscription(world->rig, "t", client->working)};
    /* The random ids that members get start with this, so that the seed decides their order. */
    char name = (char)('a' + (client - world->clients));
    struct classic_join join = {.who.id = client->who.member_id,
                                .who.client_id = slice_of(&name, 1),
                                .must_know_id = true,
                                .session_ms = TIMEOUT_MS,
                                .rebalance_ms = TIMEOUT_MS,
                                .protocol_type = CONSUMER_PROTOCOL_TYPE,
                                .protocols = &protocol,
                                .protocol_count = 1};
    client->wait = group_rig_new_wait(world->rig);
    client->step = JOINING;
    groups_join(world->rig->groups, GROUP, join, client->wait);
}

static uint32_t claimed_by(struct world *world, const struct group_member *member)
{
    struct consumer_subscription subscription;
    assert_true(
        CONSUMER_PROTOCOL.read_subscription(member->metadata, &world->rig->arena, &subscription));
    uint32_t bits = 0;
    for (size_t i = 0; i < subscription.owned.count; i++)
        bits |= 1U << subscription.owned.items[i].index;
    return bits;
}

/* As a leader: partitions go round the members, but none to one while another claims it. */
static struct classic_pair deal(struct world *world, const struct group_wait *joined, size_t member)
{
    uint32_t taken = 0;
    for (size_t i = 0; i < joined->member_count; i++)
        taken |= i == member ? 0 : claimed_by(world, &joined->members[i]);
    struct named_partition items[PARTITIONS];
    struct named_partitions share = {items, 0};
    for (size_t index = member; index < PARTITIONS; index += joined->member_count)
        if (!(taken >> index & 1))
            items[share.count++] = (struct named_partition){SLICE_LITERAL("t"), (int32_t)index};
    struct buf bytes = {0};
    CONSUMER_PROTOCOL.write_assignment(1, share, &bytes);
    struct slice copy = arena_copy(&world->rig->arena, buf_slice(&bytes));
    buf_free(&bytes);
    return (struct classic_pair){joined->members[member].id, copy};
}

static void sync_after(struct world *world, struct client *client, const struct group_wait *joined)
{
    struct classic_pair shares[CLIENTS];
    for (size_t i = 0; i < joined->member_count; i++)
        shares[i] = deal(world, joined, i);
    client->who.generation = joined->generation;
    struct classic_sync sync = {client->who, .assignments = shares,
                                .assignment_count = joined->member_count};
    client->wait = group_rig_new_wait(world->rig);
    client->step = SYNCING;
    groups_sync(world->rig->groups, GROUP, &sync, client->wait);
}

static void rejoin_after(struct client *client, enum group_outcome outcome)
{
    client->step = TO_JOIN;
    if (outcome == GROUP_UNKNOWN_MEMBER)
        client->who.member_id = SLICE_NULL;
    if (outcome == GROUP_UNKNOWN_MEMBER || outcome == GROUP_WRONG_GENERATION)
        client->working = 0;
    else
        assert_true(outcome == GROUP_REBALANCING || outcome == GROUP_MEMBER_ID_REQUIRED ||
                    outcome == GROUP_UNAVAILABLE);
}

static void take_answer(struct world *world, struct client *client)
{
    struct group_wait *wait = client->wait;
    client->wait = NULL;
    if (wait->member_id.size > 0)
        client->who.member_id = arena_copy(&world->rig->arena, wait->member_id);
    if (wait->outcome != GROUP_OK) {
        rejoin_after(client, wait->outcome);
    } else if (client->step == JOINING) {
        sync_after(world, client, wait);
    } else {
        uint32_t before = client->working;
        client->working = 0;
        consumer_protocol_visit(wait->assignment, note_partition, &client->working);
        client->step = before & ~client->working ? TO_JOIN : AT_WORK;
    }
    arena_free(&wait->arena);
}

static void act(struct world *world, struct client *client)
{
    if (!client->is_classic) {
        beat(world, client);
    } else if (client->step == TO_JOIN) {
        join(world, client);
    } else if (client->step == AT_WORK) {
        enum group_outcome outcome = groups_heartbeat(world->rig->groups, GROUP, client->who);
        if (outcome != GROUP_OK)
            rejoin_after(client, outcome);
    } else if (groups_poll(world->rig->groups, client->wait, false)) {
        take_answer(world, client);
    }
    uint32_t seen = 0;
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_int_equal(seen & world->clients[i].working, 0);
        seen |= world->clients[i].working;
    }
}

static void hang_up(struct world *world, struct client *client)
{
    while (client->wait && groups_poll(world->rig->groups, client->wait, true))
        take_answer(world, client);
}

static void replace(struct world *world, struct client *client, bool is_classic)
{
    hang_up(world, client);
    enum group_outcome outcome;
    groups_leave(world->rig->groups, GROUP, (struct group_leavers){&client->who, &outcome, 1});
    *client = (struct client){.is_classic = is_classic};
    if (!is_classic)
        client->who.member_id = slice_of_text(arena_format(&world->rig->arena, "%u", ++world->ids));
}

static uint64_t fingerprint(const struct group_summary *group)
{
    uint64_t sum = (uint64_t)group->generation + ((uint64_t)group->target_epoch << 32);
    for (size_t i = 0; i < group->member_count; i++) {
        const struct group_member *member = &group->members[i];
        uint64_t facts[] = {(uint64_t)member->epoch, member->is_classic, member->name_count,
                            bits_of(member->owned, member->owned_count),
                            bits_of(member->target, member->target_count)};
        sum +=
            hash_bytes(hash_bytes(hash_bytes(0, member->id), member->assignment), MAP_KEY(facts));
    }
    return sum;
}

/* A classic rebalance is not kept, so the disk may still hold members that have left. Their
 * sessions would end, but here time stands still. */
static void restart_server(struct world *world)
{
    struct group_rig *rig = world->rig;
    for (size_t i = 0; i < CLIENTS; i++)
        hang_up(world, &world->clients[i]);
    struct group_summary before;
    struct group_summary after;
    if (!groups_describe(rig->groups, GROUP, &rig->arena, &before) || before.member_count == 0 ||
        (!before.is_assigned && before.protocol.data == NULL))
        return;
    memory_fs_pause_syncs(rig->wal_fs, false);
    group_rig_reopen(rig);
    assert_true(groups_describe(rig->groups, GROUP, &rig->arena, &after));
    assert_string_equal(after.type, before.type);
    assert_string_equal(after.state, before.state);
    assert_int_equal(fingerprint(&after), fingerprint(&before));
}

static void expect_to_settle(struct world *world)
{
    for (size_t i = 0; i < (size_t)40 * CLIENTS; i++)
        act(world, &world->clients[i % CLIENTS]);
    uint32_t all = 0;
    bool all_classic = true;
    for (size_t i = 0; i < CLIENTS; i++) {
        assert_in_range(__builtin_popcount(world->clients[i].working), 2, 3);
        all |= world->clients[i].working;
        all_classic &= world->clients[i].is_classic;
    }
    assert_int_equal(all, (1U << PARTITIONS) - 1);
    struct group_summary group;
    assert_true(groups_describe(world->rig->groups, GROUP, &world->rig->arena, &group));
    assert_string_equal(group.state, "Stable");
    assert_int_equal(group.is_assigned, !all_classic);
    assert_int_equal(group.member_count, CLIENTS);
}

static void no_partition_has_two_workers_and_a_restart_changes_nothing(void **state)
{
    struct world world = {.rig = *state};
    struct random random = test_random();
    world.topic = group_rig_create_topic(world.rig, "t", PARTITIONS).topic;
    for (size_t i = 0; i < CLIENTS; i++)
        replace(&world, &world.clients[i], true);
    for (int round = 0; round < 300; round++) {
        memory_fs_pause_syncs(world.rig->wal_fs, random_below(&random, 2));
        for (int step = 0; step < 60; step++) {
            struct client *client = &world.clients[random_below(&random, CLIENTS)];
            uint64_t choice = random_below(&random, 40);
            if (choice < 3)
                replace(&world, client, random_below(&random, 4) > 0);
            else if (choice < 4)
                restart_server(&world);
            else
                act(&world, client);
        }
        memory_fs_pause_syncs(world.rig->wal_fs, false);
        expect_to_settle(&world);
    }
}

static void a_member_is_answered_once_its_change_is_durable(void **state)
{
    struct world world = {.rig = *state};
    struct group_rig *rig = world.rig;
    world.topic = group_rig_create_topic(rig, "t", PARTITIONS).topic;
    memory_fs_pause_syncs(rig->wal_fs, true);
    struct group_wait *waits[2];
    for (size_t i = 0; i < 2; i++) {
        replace(&world, &world.clients[i], false);
        beat(&world, &world.clients[i]);
        waits[i] = group_rig_new_wait(rig);
        assert_true(groups_await_save(rig->groups, GROUP, waits[i]));
    }
    assert_false(groups_poll(rig->groups, waits[0], false));
    uint64_t syncs = memory_fs_sync_count(rig->wal_fs);
    memory_fs_pause_syncs(rig->wal_fs, false);
    assert_int_equal(group_rig_await(rig, waits[1]), GROUP_OK);
    assert_true(memory_fs_sync_count(rig->wal_fs) > syncs);
    beat(&world, &world.clients[1]);
    group_rig_drain(rig);
    beat(&world, &world.clients[1]);
    assert_false(groups_await_save(rig->groups, GROUP, group_rig_new_wait(rig)));
}

static void damaged_metadata_is_refused_or_read_within_its_bytes(void **state)
{
    struct group_rig *rig = *state;
    struct random random = test_random();
    struct slice whole = group_rig_subscription(rig, "topic", 0x15);
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + random_below(&random, whole.size);
        uint8_t *bytes = mem_copy(whole.data, size);
        bool is_changed = random_below(&random, 2);
        bytes[random_below(&random, size)] ^= is_changed ? (uint8_t)random_next(&random) : 0;
        struct arena arena = {0};
        struct consumer_subscription read;
        bool ok = CONSUMER_PROTOCOL.read_subscription(slice_of(bytes, size), &arena, &read);
        assert_true(is_changed || ok == (size == whole.size));
        assert_true(!ok || read.name_count * 2 + read.owned.count * 4 < size);
        arena_free(&arena);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GROUP_TEST(no_partition_has_two_workers_and_a_restart_changes_nothing),
        GROUP_TEST(a_member_is_answered_once_its_change_is_durable),
        GROUP_TEST(damaged_metadata_is_refused_or_read_within_its_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
