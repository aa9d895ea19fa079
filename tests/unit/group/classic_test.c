#include "group/classic.h"
#include "support/test.h"

#include <stdio.h>

#define CLIENTS 6
#define SESSION_MS 1000
#define REBALANCE_MS 3000
#define GATHER_MS 200
#define GENERATIONS_MAX 4096

enum step {
    STEP_JOIN,
    STEP_SYNC,
    STEP_HEARTBEAT,
};

/* Does what Kafka's clients do, and remembers what it was told. */
struct client {
    char id[16];
    char instance[16]; /* empty unless it is static */
    int32_t generation;
    enum step step;
    bool asking;
    struct group_wait wait;
    struct classic_pair protocols[2];
    size_t protocol_count;
    char known[CLIENTS * 8][16]; /* as leader, the members */
    size_t known_count;
};

struct world {
    struct classic group;
    struct random random;
    int64_t now_ms;
    unsigned ids;
    struct client clients[CLIENTS];
    char protocol_of[GENERATIONS_MAX]; /* the first letter, as first told */
    size_t synced;
};

static void ignore_wake(struct group_wait *wait)
{
}

static struct group_caller caller_of(const struct client *client)
{
    return (struct group_caller){slice_of_text(client->id),
                                 client->instance[0] ? slice_of_text(client->instance) : SLICE_NULL,
                                 client->generation};
}

static struct group_wait *new_wait(struct client *client)
{
    arena_free(&client->wait.arena);
    client->wait = (struct group_wait){.wake = ignore_wake};
    client->asking = true;
    return &client->wait;
}

static void send_join(struct world *world, struct client *client)
{
    char new_id[16];
    snprintf(new_id, sizeof new_id, "m%u", ++world->ids);
    struct group_caller caller = caller_of(client);
    struct classic_join join = {
        .who = {.id = caller.member_id, .instance_id = caller.instance_id},
        .new_id = slice_of_text(new_id),
        .must_know_id = (client - world->clients) % 2,
        .can_skip_assignment = (client - world->clients) % 2,
        .session_ms = SESSION_MS,
        .rebalance_ms = REBALANCE_MS,
        .gather_ms = GATHER_MS,
        .protocol_type = SLICE_LITERAL("consumer"),
        .protocols = client->protocols,
        .protocol_count = client->protocol_count,
    };
    classic_join(&world->group, &join, world->now_ms, new_wait(client));
}

/* The leader gives each member the generation's number, so a stale assignment shows. */
static void send_sync(struct world *world, struct client *client)
{
    struct classic_pair assignments[ARRAY_COUNT(client->known)];
    for (size_t i = 0; i < client->known_count; i++)
        assignments[i] = (struct classic_pair){slice_of_text(client->known[i]),
                                               slice_of(&client->generation, sizeof(int32_t))};
    struct classic_sync sync = {caller_of(client), .assignments = assignments,
                                .assignment_count = client->known_count};
    classic_sync(&world->group, &sync, world->now_ms, new_wait(client));
}

static void note_joined(struct world *world, struct client *client)
{
    const struct group_wait *wait = &client->wait;
    assert_in_range(wait->generation, MAX(client->generation, 1), GENERATIONS_MAX - 1);
    client->generation = wait->generation;
    char *first = &world->protocol_of[wait->generation];
    assert_true(*first == 0 || *first == (char)wait->protocol.data[0]);
    *first = (char)wait->protocol.data[0];
    assert_true(slice_equal(wait->protocol, client->protocols[0].name) ||
                slice_equal(wait->protocol, client->protocols[client->protocol_count - 1].name));
    assert_int_equal(wait->member_count > 0, slice_equal(wait->leader_id, wait->member_id));
    assert_in_range(wait->member_count, 0, ARRAY_COUNT(client->known));
    client->known_count = wait->member_count;
    for (size_t i = 0; i < wait->member_count; i++) {
        assert_slice_equal(wait->members[i].metadata, wait->protocol);
        snprintf(client->known[i], sizeof client->known[i], "%.*s",
                 SLICE_PRINT(wait->members[i].id));
    }
}

static void react(struct client *client, enum group_outcome outcome)
{
    if (outcome == GROUP_OK)
        client->step = client->step == STEP_JOIN ? STEP_SYNC : STEP_HEARTBEAT;
    else
        client->step = STEP_JOIN;
    if (outcome == GROUP_UNKNOWN_MEMBER)
        client->id[0] = 0;
}

static void hear_answer(struct world *world, struct client *client)
{
    const struct group_wait *wait = &client->wait;
    client->asking = false;
    if (client->step == STEP_JOIN)
        snprintf(client->id, sizeof client->id, "%.*s", SLICE_PRINT(wait->member_id));
    if (wait->outcome == GROUP_OK && client->step == STEP_JOIN) {
        note_joined(world, client);
    } else if (wait->outcome == GROUP_OK) {
        assert_slice_equal(wait->assignment, slice_of(&client->generation, sizeof(int32_t)));
        world->synced++;
    }
    react(client, wait->outcome);
}

static void act(struct world *world, struct client *client)
{
    if (client->asking) {
        if (client->wait.answered)
            hear_answer(world, client);
    } else if (client->step == STEP_JOIN) {
        send_join(world, client);
    } else if (client->step == STEP_SYNC) {
        send_sync(world, client);
    } else {
        struct classic *group = &world->group;
        if (classic_check_commit(group, caller_of(client), world->now_ms) == GROUP_OK)
            assert_int_equal(client->generation, group->generation);
        react(client, classic_heartbeat(group, caller_of(client), world->now_ms));
    }
}

static void hang_up(struct client *client)
{
    if (client->asking && !client->wait.answered)
        group_wait_answer(&client->wait, GROUP_UNAVAILABLE);
}

static void restart(struct world *world, struct client *client)
{
    static const char *const names[] = {"range", "sticky"};
    hang_up(client);
    arena_free(&client->wait.arena);
    *client = (struct client){.generation = -1};
    if (client - world->clients < 2)
        snprintf(client->instance, sizeof client->instance, "i%td", client - world->clients);
    size_t first = random_below(&world->random, 2);
    client->protocol_count = first == 1 ? 2 : 1 + random_below(&world->random, 2);
    for (size_t i = 0; i < client->protocol_count; i++) {
        struct slice name = slice_of_text(names[(first + i) % 2]);
        client->protocols[i] = (struct classic_pair){name, name};
    }
}

static void pass_time(struct world *world, int64_t elapsed_ms)
{
    struct classic *group = &world->group;
    struct classic before = *group;
    world->now_ms += elapsed_ms;
    bool due = classic_due_ms(group) <= world->now_ms;
    classic_tick(group, world->now_ms);
    assert_true(classic_due_ms(group) > world->now_ms);
    assert_true(due || (before.state == group->state && before.generation == group->generation &&
                        before.members.count == group->members.count));
    assert_int_equal(group->state == CLASSIC_EMPTY, group->members.count == 0);
}

static void save_and_load(struct world *world)
{
    if (world->group.state != CLASSIC_STABLE)
        return;
    struct buf saved = {0};
    classic_save(&world->group, &saved);
    size_t members = world->group.members.count;
    classic_free(&world->group);
    struct reader r = reader_of(buf_slice(&saved));
    classic_load(&world->group, &r, world->now_ms);
    assert_true(reader_finished(&r));
    assert_int_equal(world->group.members.count, members);
    buf_free(&saved);
}

static void leave(struct world *world, struct client *client)
{
    struct group_caller caller = caller_of(client);
    enum group_outcome outcome;
    classic_leave(&world->group, (struct group_leavers){&caller, &outcome, 1}, world->now_ms);
}

static void disturb(struct world *world)
{
    struct client *client = &world->clients[random_below(&world->random, CLIENTS)];
    switch (random_below(&world->random, 150)) {
    case 0:
        leave(world, client);
        restart(world, client);
        break;
    case 1:
        restart(world, client);
        break;
    case 2:
        hang_up(client);
        break;
    case 3:
        pass_time(world, (int64_t)random_below(&world->random, REBALANCE_MS));
        break;
    case 4:
        save_and_load(world);
        break;
    default:
        act(world, client);
        pass_time(world, (int64_t)random_below(&world->random, 40));
    }
}

static void run_calmly(struct world *world, size_t clients, int64_t duration_ms)
{
    for (int64_t end_ms = world->now_ms + duration_ms; world->now_ms < end_ms;) {
        for (size_t i = 0; i < clients; i++)
            act(world, &world->clients[i]);
        pass_time(world, 10);
    }
}

static struct world *world_new(struct random random)
{
    struct world *world = mem_zeroed(1, sizeof *world);
    world->random = random;
    for (size_t i = 0; i < CLIENTS; i++)
        restart(world, &world->clients[i]);
    return world;
}

static void world_free(struct world *world)
{
    for (size_t i = 0; i < CLIENTS; i++)
        restart(world, &world->clients[i]);
    classic_free(&world->group);
    free(world);
}

static void a_group_settles_on_its_survivors_after_any_trouble(void **state)
{
    struct random random = test_random();
    for (int round = 0; round < 150; round++) {
        struct world *world = world_new((struct random){random_next(&random)});
        for (int step = 0; step < 2000; step++)
            disturb(world);
        assert_true(world->synced > 0);
        size_t survivors = random_below(&random, CLIENTS + 1);
        run_calmly(world, survivors, 4 * REBALANCE_MS);
        assert_int_equal(world->group.state, survivors ? CLASSIC_STABLE : CLASSIC_EMPTY);
        assert_int_equal(world->group.members.count, survivors);
        for (size_t i = 0; i < survivors; i++)
            assert_int_equal(world->clients[i].generation, world->group.generation);
        world_free(world);
    }
}

static void members_that_start_together_share_the_first_generation(void **state)
{
    struct world *world = world_new(test_random());
    for (size_t clients = 1; clients <= CLIENTS; clients++)
        run_calmly(world, clients, GATHER_MS / 2);
    assert_int_equal(world->group.generation, 0);
    run_calmly(world, CLIENTS, GATHER_MS);
    assert_int_equal(world->group.state, CLASSIC_STABLE);
    assert_int_equal(world->group.generation, 1);
    world_free(world);
}

static void the_protocol_that_most_prefer_wins(void **state)
{
    struct classic_pair a = {SLICE_LITERAL("a"), SLICE_LITERAL("a")};
    struct classic_pair b = {SLICE_LITERAL("b"), SLICE_LITERAL("b")};
    struct world *world = world_new(test_random());
    for (size_t i = 0; i < CLIENTS; i++) {
        world->clients[i].protocols[0] = i < 2 ? a : b;
        world->clients[i].protocols[1] = i < 2 ? b : a;
        world->clients[i].protocol_count = 2;
    }
    run_calmly(world, CLIENTS, 2 * GATHER_MS);
    assert_slice_equal(world->group.protocol, b.name);
    world_free(world);
}

static void heartbeats_alone_do_not_outlast_the_rebalance_timeout(void **state)
{
    struct world *world = world_new(test_random());
    run_calmly(world, 3, 2 * GATHER_MS);
    struct group_caller stuck = caller_of(&world->clients[2]);
    send_join(world, &world->clients[4]);
    for (int64_t waited_ms = 0; waited_ms < REBALANCE_MS; waited_ms += 100) {
        assert_int_equal(classic_heartbeat(&world->group, stuck, world->now_ms), GROUP_REBALANCING);
        run_calmly(world, 2, 100);
    }
    assert_int_equal(classic_heartbeat(&world->group, stuck, world->now_ms), GROUP_UNKNOWN_MEMBER);
    assert_int_equal(world->group.members.count, 3);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_settles_on_its_survivors_after_any_trouble),
        cmocka_unit_test(members_that_start_together_share_the_first_generation),
        cmocka_unit_test(the_protocol_that_most_prefer_wins),
        cmocka_unit_test(heartbeats_alone_do_not_outlast_the_rebalance_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
