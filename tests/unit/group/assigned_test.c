#include "group/assigned.h"
#include "support/test.h"

#include <stdio.h>

#define CLIENTS 7
#define TOPICS 4
#define PARTITIONS_MAX 12
#define SESSION_MS 1000

static const char *const NAMES[TOPICS] = {"a", "ab", "b", "c"};

struct client {
    char id[16];
    int32_t epoch;
    unsigned wanted;       /* a bit for each topic */
    partition_set told;    /* what it is to have */
    partition_set working; /* what it has */
};

struct world {
    struct assigned group;
    struct assigned_topic topics[TOPICS];
    struct assigned_catalog catalog;
    struct client clients[CLIENTS];
    struct slice assignor;
    struct random random;
    int64_t now_ms;
    unsigned ids;
};

static void copy_set(partition_set *to, const struct group_partition *items, size_t count)
{
    to->count = 0;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(to, items[i]);
}

static void lose_everything(struct client *client)
{
    client->epoch = ASSIGNED_EPOCH_JOIN;
    VEC_FREE(&client->told);
    VEC_FREE(&client->working);
}

static void restart(struct world *world, struct client *client)
{
    lose_everything(client);
    snprintf(client->id, sizeof client->id, "m%u", ++world->ids);
}

/* Topics "a" and "ab" together are asked for by a pattern. */
static void beat(struct world *world, struct client *client, bool answer_is_lost)
{
    static const struct group_partition none;
    bool by_pattern = (client->wanted & 3) == 3;
    struct slice names[TOPICS];
    struct assigned_beat beat = {
        .who.id = slice_of_text(client->id),
        .who.instance_id = client == world->clients ? SLICE_LITERAL("static") : SLICE_NULL,
        .who.epoch = client->epoch,
        .who.pattern = slice_of_text(by_pattern ? "a|ab" : ""),
        .who.names = names,
        .who.owned = client->working.count ? client->working.items : &none,
        .who.owned_count = client->working.count,
        .assignor = world->assignor,
        .rebalance_ms = 3 * SESSION_MS,
        .session_ms = SESSION_MS,
    };
    for (size_t t = by_pattern ? 2 : 0; t < TOPICS; t++)
        if (client->wanted >> t & 1)
            names[beat.who.name_count++] = slice_of_text(NAMES[t]);
    struct arena arena = {0};
    struct assigned_answer answer = {0};
    assert_int_equal(assigned_check(&beat, &answer.cause), GROUP_OK);
    enum group_outcome outcome =
        assigned_heartbeat(&world->group, &beat, &world->catalog, world->now_ms, &arena, &answer);
    if (!answer_is_lost && outcome == GROUP_OK && client->epoch >= 0) {
        assert_true(answer.epoch >= MAX(client->epoch, 1));
        client->epoch = answer.epoch;
        copy_set(&client->told, answer.partitions, answer.partition_count);
    } else if (!answer_is_lost) {
        lose_everything(client);
    }
    /* The broker takes its word for what it has, so without an answer it must not take more. */
    if (answer_is_lost)
        copy_set(&client->told, client->working.items, client->working.count);
    arena_free(&arena);
}

static void obey(struct client *client)
{
    copy_set(&client->working, client->told.items, client->told.count);
}

/* A client that the group has dropped is fenced when it commits, so it does not count. */
static size_t count_workers(const struct world *world, size_t topic, int32_t index)
{
    struct group_partition partition = {world->topics[topic].id, index};
    size_t count = 0;
    for (size_t i = 0; i < CLIENTS; i++) {
        const struct client *client = &world->clients[i];
        count += assigned_find(&world->group, slice_of_text(client->id)) &&
                 partition_set_has(&client->working, partition);
    }
    return count;
}

static void pass_time(struct world *world, int64_t elapsed_ms)
{
    world->now_ms += elapsed_ms;
    assigned_tick(&world->group, world->now_ms);
    assert_true(assigned_due_ms(&world->group) > world->now_ms);
    for (size_t t = 0; t < TOPICS; t++)
        for (int32_t p = 0; p < world->topics[t].partition_count; p++)
            assert_in_range(count_workers(world, t, p), 0, 1);
}

static void create_topic(struct world *world, size_t index)
{
    struct assigned_topic *topic = &world->topics[index];
    map_remove(&world->catalog.by_id, MAP_KEY(topic->id));
    uint64_t id = random_next(&world->random);
    *topic = (struct assigned_topic){.name = slice_of_text(NAMES[index]),
                                     .partition_count =
                                         1 + (int32_t)random_below(&world->random, PARTITIONS_MAX)};
    memcpy(topic->id.bytes, &id, sizeof id);
    map_put(&world->catalog.by_id, MAP_KEY(topic->id), topic);
    world->catalog.version++;
}

static void disturb(struct world *world)
{
    struct client *client = &world->clients[random_below(&world->random, CLIENTS)];
    uint64_t choice = random_below(&world->random, 100);
    if (choice == 0) {
        restart(world, client);
    } else if (choice == 1) {
        client->epoch = client == world->clients ? ASSIGNED_EPOCH_AWAY : ASSIGNED_EPOCH_LEAVE;
        beat(world, client, false);
        restart(world, client);
    } else if (choice == 2) {
        client->wanted = (unsigned)random_below(&world->random, 1 << TOPICS);
    } else if (choice == 3) {
        create_topic(world, random_below(&world->random, TOPICS));
    } else if (choice < 35) {
        obey(client);
    } else {
        beat(world, client, choice < 40);
    }
    pass_time(world, (int64_t)random_below(&world->random, 50));
}

static void run_calmly(struct world *world, size_t clients)
{
    for (int round = 0; round < 15; round++) {
        for (size_t i = 0; i < clients; i++) {
            beat(world, &world->clients[i], false);
            obey(&world->clients[i]);
        }
        pass_time(world, SESSION_MS / 10);
    }
    assert_string_equal(assigned_state(&world->group), "Stable");
    assert_int_equal(world->group.members.count, clients);
}

static struct world *world_new(struct random *random, const char *assignor)
{
    struct world *world = mem_zeroed(1, sizeof *world);
    world->random.state = random_next(random);
    world->assignor = slice_of_text(assignor);
    world->catalog = (struct assigned_catalog){.topics = world->topics, .count = TOPICS};
    for (size_t t = 0; t < TOPICS; t++)
        create_topic(world, t);
    for (size_t i = 0; i < CLIENTS; i++) {
        restart(world, &world->clients[i]);
        world->clients[i].wanted = (1 << TOPICS) - 1;
    }
    return world;
}

static void world_free(struct world *world)
{
    for (size_t i = 0; i < CLIENTS; i++)
        lose_everything(&world->clients[i]);
    assigned_free(&world->group);
    map_free(&world->catalog.by_id);
    free(world);
}

static size_t count_held(const struct world *world, const struct client *client, size_t topic)
{
    size_t count = 0;
    for (int32_t p = 0; p < world->topics[topic].partition_count; p++)
        count += partition_set_has(&client->working,
                                   (struct group_partition){world->topics[topic].id, p});
    return count;
}

static void check_topic_is_shared_fairly(const struct world *world, size_t topic, bool by_range)
{
    size_t total = 0;
    bool wanted = false;
    for (const struct client *one = world->clients; one < world->clients + CLIENTS; one++) {
        size_t held = count_held(world, one, topic);
        assert_true(held == 0 || one->wanted >> topic & 1);
        wanted |= one->wanted >> topic & 1;
        total += held;
        for (const struct client *other = world->clients; other < world->clients + CLIENTS; other++)
            if (held > 0 && other->wanted >> topic & 1)
                assert_true(by_range ? held <= count_held(world, other, topic) + 1
                                     : one->working.count <= other->working.count + 1);
    }
    assert_int_equal(total, wanted ? world->topics[topic].partition_count : 0);
}

static void no_partition_has_two_workers_and_the_group_settles_fairly(void **state)
{
    struct random random = test_random();
    for (int round = 0; round < 40; round++) {
        struct world *world = world_new(&random, round % 2 ? "range" : "uniform");
        for (int step = 0; step < 1000; step++)
            disturb(world);
        run_calmly(world, CLIENTS);
        for (size_t t = 0; t < TOPICS; t++)
            check_topic_is_shared_fairly(world, t, round % 2);
        world_free(world);
    }
}

static void a_newcomer_takes_its_share_and_nothing_else_moves(void **state)
{
    struct random random = test_random();
    for (int round = 0; round < 20; round++) {
        struct world *world = world_new(&random, "uniform");
        for (size_t present = 1; present < CLIENTS; present++) {
            run_calmly(world, present);
            partition_set before[CLIENTS] = {0};
            for (size_t i = 0; i < present; i++)
                copy_set(&before[i], world->clients[i].told.items, world->clients[i].told.count);
            run_calmly(world, present + 1);
            for (size_t i = 0; i < present; i++) {
                const partition_set *after = &world->clients[i].told;
                for (size_t p = 0; p < after->count; p++)
                    assert_true(partition_set_has(&before[i], after->items[p]));
                VEC_FREE(&before[i]);
            }
        }
        world_free(world);
    }
}

static enum group_outcome check_commit(const struct world *world, struct group_caller caller,
                                       int32_t index)
{
    struct group_offset offset = {.partition = {world->topics[0].id, index}};
    return assigned_check_commit(&world->group, caller, (struct group_offsets){&offset, 1});
}

static void an_earlier_epoch_may_commit_what_has_not_moved_since(void **state)
{
    struct random random = test_random();
    struct world *world = world_new(&random, "uniform");
    run_calmly(world, 1);
    struct client *client = &world->clients[0];
    struct group_caller caller = {slice_of_text(client->id), SLICE_NULL, client->epoch};
    int32_t added = world->topics[0].partition_count++;
    world->catalog.version++;
    run_calmly(world, 1);
    assert_int_equal(client->epoch, caller.generation + 1);
    assert_int_equal(check_commit(world, caller, 0), GROUP_OK);
    assert_int_equal(check_commit(world, caller, added), GROUP_STALE_EPOCH);
    world_free(world);
}

static void a_member_that_does_not_let_go_is_dropped(void **state)
{
    struct random random = test_random();
    struct world *world = world_new(&random, "uniform");
    struct client *stuck = &world->clients[0];
    run_calmly(world, 1);
    struct group_caller caller = {slice_of_text(stuck->id), SLICE_NULL, stuck->epoch};
    for (int step = 0; step < 30; step++) {
        beat(world, &world->clients[1], false);
        beat(world, stuck, false);
        assert_int_equal(world->clients[1].told.count, 0);
        assert_int_equal(check_commit(world, caller, 0), GROUP_OK);
        pass_time(world, SESSION_MS / 10);
    }
    assert_int_equal(check_commit(world, caller, 0), GROUP_UNKNOWN_MEMBER);
    beat(world, &world->clients[1], false);
    assert_int_equal(world->clients[1].told.count, stuck->working.count);
    caller = (struct group_caller){slice_of_text(world->clients[1].id), SLICE_NULL,
                                   world->clients[1].epoch - 1};
    assert_int_equal(check_commit(world, caller, 0), GROUP_STALE_EPOCH);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_partition_has_two_workers_and_the_group_settles_fairly),
        cmocka_unit_test(a_newcomer_takes_its_share_and_nothing_else_moves),
        cmocka_unit_test(an_earlier_epoch_may_commit_what_has_not_moved_since),
        cmocka_unit_test(a_member_that_does_not_let_go_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
