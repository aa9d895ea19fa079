/* The limits on sessions. The differential test has their protocol. */
#include "protocol/kafka/codes.h"
#include "protocol/kafka/fetch_sessions.h"
#include "support/test.h"

struct client {
    int32_t id;
    int32_t epoch;
    int32_t partition_count; /* that it follows */
    size_t partitions_max;   /* that there is memory for; 0 for any number */
};

struct exchange {
    struct arena arena;
    struct fetch_topic topic;
    struct fetch_request question;
    struct fetch_call call;
    struct fetch_plan plan;
};

/* Asks to follow `more` further partitions. */
static int16_t begin(struct fetch_sessions *sessions, struct client *client, int32_t more,
                     int64_t now_ms, struct exchange *out)
{
    *out = (struct exchange){.topic.topic = SLICE_LITERAL("t")};
    KAFKA_ARRAY_INIT(&out->topic.partitions, &out->arena, (size_t)more);
    for (int32_t i = 0; i < more; i++)
        out->topic.partitions.items[i].partition = client->partition_count++;
    out->question = (struct fetch_request){
        .session_id = client->id, .session_epoch = client->epoch++, .topics = {&out->topic, 1}};
    out->call = (struct fetch_call){&out->question, false, now_ms,
                                    client->partitions_max ? client->partitions_max : SIZE_MAX};
    return fetch_sessions_begin(sessions, out->call, &out->arena, &out->plan);
}

static int16_t end(struct fetch_sessions *sessions, struct client *client,
                   struct exchange *exchange)
{
    struct fetched_topic topic = {.topic = SLICE_LITERAL("t")};
    KAFKA_ARRAY_INIT(&topic.partitions, &exchange->arena, exchange->plan.partition_count);
    for (size_t i = 0; i < topic.partitions.count; i++)
        topic.partitions.items[i].partition_index =
            exchange->plan.topics[0].partitions.items[i].partition;
    struct fetch_response answer = {.responses = {&topic, 1}};
    fetch_sessions_end(sessions, exchange->call, &answer);
    client->id = answer.session_id;
    arena_free(&exchange->arena);
    return answer.error_code;
}

static int16_t fetch(struct fetch_sessions *sessions, struct client *client, int32_t more,
                     int64_t now_ms)
{
    struct exchange exchange;
    int16_t code = begin(sessions, client, more, now_ms, &exchange);
    if (code == KAFKA_NONE)
        return end(sessions, client, &exchange);
    arena_free(&exchange.arena);
    return code;
}

/* Its id is 0 if it got no session. */
static struct client new_client(struct fetch_sessions *sessions, int32_t partition_count,
                                int64_t now_ms)
{
    struct client client = {0};
    assert_int_equal(fetch(sessions, &client, partition_count, now_ms), KAFKA_NONE);
    return client;
}

static void only_idle_sessions_give_way_and_the_longest_idle_first(void **state)
{
    struct fetch_sessions *sessions = fetch_sessions_open();
    struct client clients[FETCH_SESSIONS_MAX];
    for (size_t i = 0; i < ARRAY_COUNT(clients); i++) {
        clients[i] = new_client(sessions, 1, 0);
        assert_true(clients[i].id > 0);
    }
    assert_int_equal(fetch(sessions, &clients[0], 0, 1), KAFKA_NONE);
    assert_int_equal(new_client(sessions, 1, FETCH_SESSION_IDLE_MS - 1).id, 0);
    assert_true(new_client(sessions, 1, FETCH_SESSION_IDLE_MS).id > 0);
    for (size_t i = 0; i < ARRAY_COUNT(clients); i++)
        assert_int_equal(fetch(sessions, &clients[i], 0, FETCH_SESSION_IDLE_MS),
                         i == 1 ? KAFKA_FETCH_SESSION_ID_NOT_FOUND : KAFKA_NONE);
    fetch_sessions_close(sessions);
}

static void a_session_that_outgrows_the_memory_goes_and_frees_it(void **state)
{
    struct fetch_sessions *sessions = fetch_sessions_open();
    struct client modest = new_client(sessions, 1, 0);
    struct client greedy = new_client(sessions, 100000, 0);
    assert_true(greedy.id > 0);
    assert_int_equal(new_client(sessions, 150000, 0).id, 0);
    assert_int_equal(fetch(sessions, &greedy, 150000, 0), KAFKA_FETCH_SESSION_ID_NOT_FOUND);
    assert_true(new_client(sessions, 150000, 0).id > 0);
    assert_int_equal(fetch(sessions, &modest, 0, 0), KAFKA_NONE);
    fetch_sessions_close(sessions);
}

static void a_session_ends_when_there_is_no_memory_to_answer_it(void **state)
{
    struct fetch_sessions *sessions = fetch_sessions_open();
    struct client client = new_client(sessions, 5, 0);
    client.partitions_max = 5;
    assert_int_equal(fetch(sessions, &client, 0, 0), KAFKA_NONE);
    client.partitions_max = 4;
    assert_int_equal(fetch(sessions, &client, 0, 0), KAFKA_FETCH_SESSION_ID_NOT_FOUND);
    fetch_sessions_close(sessions);
}

static void a_waiting_request_outlives_changes_to_its_session(void **state)
{
    struct fetch_sessions *sessions = fetch_sessions_open();
    struct client client = new_client(sessions, 2, 0);
    struct exchange waiting;
    assert_int_equal(begin(sessions, &client, 0, 0, &waiting), KAFKA_NONE);
    assert_int_equal(fetch(sessions, &client, 1, 0), KAFKA_NONE);
    fetch_sessions_abandon(sessions, waiting.call); /* the session has moved on, and stays */
    assert_int_equal(end(sessions, &client, &waiting), KAFKA_INVALID_FETCH_SESSION_EPOCH);

    assert_int_equal(begin(sessions, &client, 0, 0, &waiting), KAFKA_NONE);
    fetch_sessions_abandon(sessions, waiting.call);
    assert_int_equal(waiting.plan.partition_count, 3);
    assert_int_equal(end(sessions, &client, &waiting), KAFKA_NONE);
    assert_int_equal(client.id, 0);
    fetch_sessions_close(sessions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_idle_sessions_give_way_and_the_longest_idle_first),
        cmocka_unit_test(a_session_that_outgrows_the_memory_goes_and_frees_it),
        cmocka_unit_test(a_session_ends_when_there_is_no_memory_to_answer_it),
        cmocka_unit_test(a_waiting_request_outlives_changes_to_its_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
