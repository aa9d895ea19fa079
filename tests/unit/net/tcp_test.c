/* Against a server that echoes each frame, and pauses until the echo has left. */
#include "support/test.h"

#include "base/budget.h"
#include "base/buf.h"
#include "net/loop.h"
#include "net/tcp.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_MS 60000

struct rig {
    struct tcp_options options;
    struct tcp_server *server;
    struct endpoint endpoint;
    struct budget incoming;
    struct budget outgoing;
    atomic_size_t peak;
};

struct echo {
    struct rig *rig;
    struct tcp_connection *connection;
    struct tcp_message message;
    struct slice frame;
    uint8_t size[4];
    struct slice parts[2];
    bool closed;
};

static void release_if_done(struct echo *echo)
{
    if (!echo->closed || echo->frame.data)
        return;
    tcp_release(echo->connection);
    free(echo);
}

static void on_echoed(struct tcp_message *message)
{
    struct echo *echo = CONTAINER_OF(message, struct echo, message);
    tcp_frame_free(echo->connection, echo->frame);
    echo->frame = SLICE_NULL;
    tcp_set_paused(echo->connection, false);
    release_if_done(echo);
}

static void on_received(void *owner, struct slice frame)
{
    struct echo *echo = owner;
    ASSERT(echo->frame.data == NULL);
    echo->rig->peak = MAX(echo->rig->peak, echo->rig->incoming.used);
    echo->frame = frame;
    store_be32(echo->size, (uint32_t)frame.size);
    echo->parts[0] = slice_of(echo->size, sizeof echo->size);
    echo->parts[1] = frame;
    echo->message = (struct tcp_message){echo->parts, 2, .done = on_echoed};
    tcp_set_paused(echo->connection, true);
    tcp_send(echo->connection, &echo->message);
}

static void on_closed(void *owner)
{
    struct echo *echo = owner;
    echo->closed = true;
    release_if_done(echo);
}

static void *on_opened(void *context, struct tcp_connection *connection)
{
    struct echo *echo = mem_alloc(sizeof *echo);
    *echo = (struct echo){.rig = context, .connection = connection};
    return echo;
}

static void start_server(void *argument)
{
    struct rig *rig = argument;
    rig->server = tcp_server_open(&rig->options);
}

static void stop_server(void *argument)
{
    struct rig *rig = argument;
    tcp_server_close(rig->server);
}

static void rig_start(struct rig *rig, size_t budget_bytes, uint64_t idle_ms, uint64_t stalled_ms)
{
    *rig = (struct rig){.options = {
                            .protocol = "echo",
                            .handler = {on_opened, on_received, on_closed},
                            .context = rig,
                            .incoming = &rig->incoming,
                            .outgoing = &rig->outgoing,
                            .frame_bytes_max = 64 * MIB,
                            .connections_max = 16,
                            .idle_ms = idle_ms,
                            .stalled_ms = stalled_ms,
                        }};
    budget_init(&rig->incoming, NULL, budget_bytes);
    struct address address;
    struct error err;
    assert_ok(address_parse("127.0.0.1:0", &address, &err), &err);
    assert_ok(address_listen(&address, &rig->options.listen_fd, &err), &err);
    assert_ok(loop_open("echo", &rig->options.loop, &err), &err);
    rig->endpoint = address_endpoint(&address);
    loop_call(rig->options.loop, start_server, rig);
}

/* Returns once the clients have closed. */
static void rig_stop(struct rig *rig)
{
    loop_call(rig->options.loop, stop_server, rig);
    loop_close(rig->options.loop);
    assert_int_equal(rig->incoming.used, 0);
}

static int dial(struct rig *rig)
{
    int fd = -1;
    struct error err;
    assert_ok(endpoint_connect(&rig->endpoint, PATIENCE_MS, &fd, &err), &err);
    return fd;
}

static void send_zeros(int fd, uint32_t claimed, size_t size)
{
    struct buf bytes = {0};
    buf_put_be32(&bytes, claimed);
    buf_put_zeros(&bytes, size);
    assert_int_equal(send(fd, bytes.data, bytes.size, MSG_NOSIGNAL), bytes.size);
    buf_free(&bytes);
}

static void assert_echoes(int fd, uint32_t size)
{
    send_zeros(fd, size, size);
    uint8_t *back = mem_alloc(size + 4);
    assert_int_equal(recv(fd, back, size + 4, MSG_WAITALL), size + 4);
    free(back);
}

static void assert_closed(int fd)
{
    uint8_t byte;
    ssize_t got = recv(fd, &byte, 1, 0);
    assert_true(got == 0 || (got < 0 && errno == ECONNRESET));
    close(fd);
}

static void wait_for_use(struct rig *rig, size_t at_least, size_t at_most)
{
    for (int waited_ms = 0; rig->incoming.used < at_least || rig->incoming.used > at_most;
         waited_ms++) {
        assert_true(waited_ms < PATIENCE_MS);
        poll(NULL, 0, 1);
    }
}

struct talker {
    int fd;
    struct buf stream;
    size_t sent;
    size_t echoed;
};

/* Moves a piece of any size each way. Returns whether all has come back. */
static bool talk(struct talker *talker, struct random *random)
{
    size_t piece = 1 + random_below(random, (uint64_t)1 << random_below(random, 19));
    ssize_t sent = send(talker->fd, talker->stream.data + talker->sent,
                        MIN(piece, talker->stream.size - talker->sent), MSG_DONTWAIT);
    talker->sent += (size_t)MAX(sent, 0);

    static uint8_t back[256 * KIB];
    ssize_t got = recv(talker->fd, back, sizeof back, MSG_DONTWAIT);
    assert_true(got > 0 || (got < 0 && errno == EAGAIN));
    if (got > 0) {
        assert_true(memcmp(back, talker->stream.data + talker->echoed, (size_t)got) == 0);
        talker->echoed += (size_t)got;
    } else if (sent <= 0) {
        poll(NULL, 0, 1);
    }
    return talker->echoed == talker->stream.size;
}

/* Returns the most memory that the server held. */
static size_t echo_random_frames(size_t budget_bytes)
{
    struct random random = test_random();
    struct rig rig;
    rig_start(&rig, budget_bytes, PATIENCE_MS, PATIENCE_MS);
    struct talker talkers[12] = {0};
    for (size_t i = 0; i < ARRAY_COUNT(talkers); i++) {
        talkers[i].fd = dial(&rig);
        for (int frame = 0; frame < 30; frame++) {
            size_t size = frame == 0
                              ? MIB
                              : 1 + random_below(&random, (uint64_t)1 << random_below(&random, 19));
            buf_put_be32(&talkers[i].stream, (uint32_t)size);
            uint8_t *to = buf_extend(&talkers[i].stream, size);
            for (size_t at = 0; at < size; at += 8)
                store_le64(to + at, random_next(&random));
        }
    }
    for (size_t finished = 0; finished < ARRAY_COUNT(talkers);) {
        struct talker *talker = &talkers[random_below(&random, ARRAY_COUNT(talkers))];
        if (talker->stream.data == NULL || !talk(talker, &random))
            continue;
        close(talker->fd);
        buf_free(&talker->stream);
        finished++;
    }
    rig_stop(&rig);
    return rig.peak;
}

static void test_frames_arrive_whole_however_they_are_cut(void **state)
{
    assert_true(echo_random_frames(GIB) > 4 * MIB);
}

static void test_frames_larger_than_the_budget_pass_one_at_a_time(void **state)
{
    assert_true(echo_random_frames(64 * KIB) < 4 * MIB);
}

static void test_memory_follows_the_bytes_received_not_the_size_claimed(void **state)
{
    struct rig rig;
    rig_start(&rig, GIB, PATIENCE_MS, PATIENCE_MS);
    int fd = dial(&rig);
    send_zeros(fd, 64 * MIB, 1000);
    wait_for_use(&rig, 1000, SIZE_MAX);
    assert_true(rig.incoming.used <= 4000);
    close(fd);
    rig_stop(&rig);
}

static void test_small_frames_pass_while_a_stalled_sender_holds_the_budget(void **state)
{
    struct rig rig;
    rig_start(&rig, 64 * KIB, PATIENCE_MS * 2, PATIENCE_MS * 2);
    int stalled = dial(&rig);
    send_zeros(stalled, 8 * MIB, MIB);
    wait_for_use(&rig, MIB, SIZE_MAX);
    int other = dial(&rig);
    assert_echoes(other, 100);
    close(other);
    close(stalled);
    rig_stop(&rig);
}

static void test_stalled_clients_are_dropped_when_memory_is_short(void **state)
{
    struct rig rig;
    rig_start(&rig, 64 * KIB, PATIENCE_MS * 2, 500);
    int quiet = dial(&rig);
    int sender = dial(&rig);
    send_zeros(sender, 8 * MIB, MIB);
    assert_closed(sender);

    int reader = dial(&rig);
    send_zeros(reader, 32 * MIB, 32 * MIB);
    wait_for_use(&rig, 0, 0);
    close(reader);

    assert_echoes(quiet, 100);
    close(quiet);
    rig_stop(&rig);
}

static void test_an_idle_connection_is_closed(void **state)
{
    struct rig rig;
    rig_start(&rig, GIB, 50, 50);
    assert_closed(dial(&rig));
    rig_stop(&rig);
}

static void test_a_connection_past_the_limit_is_closed_and_the_others_go_on(void **state)
{
    struct rig rig;
    rig_start(&rig, GIB, PATIENCE_MS * 2, PATIENCE_MS * 2);
    int fds[16];
    for (size_t i = 0; i < ARRAY_COUNT(fds); i++) {
        fds[i] = dial(&rig);
        assert_echoes(fds[i], 1);
    }
    assert_closed(dial(&rig));
    for (size_t i = 0; i < ARRAY_COUNT(fds); i++) {
        assert_echoes(fds[i], 1);
        close(fds[i]);
    }
    rig_stop(&rig);
}

int main(void)
{
    alarm(300); /* a deadlock must fail, not hang */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_frames_arrive_whole_however_they_are_cut),
        cmocka_unit_test(test_frames_larger_than_the_budget_pass_one_at_a_time),
        cmocka_unit_test(test_memory_follows_the_bytes_received_not_the_size_claimed),
        cmocka_unit_test(test_small_frames_pass_while_a_stalled_sender_holds_the_budget),
        cmocka_unit_test(test_stalled_clients_are_dropped_when_memory_is_short),
        cmocka_unit_test(test_an_idle_connection_is_closed),
        cmocka_unit_test(test_a_connection_past_the_limit_is_closed_and_the_others_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
