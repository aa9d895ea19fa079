/* The server on a loopback port, driven by libcurl and by plain sockets. */
#include "net/http_server.h"

#include "base/thread.h"
#include "net/address.h"
#include "net/http_client.h"
#include "support/test.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define TIMEOUT_MS 60000
#define BODIES_MAX (HTTP_BODIES_BYTES_MAX / HTTP_BODY_BYTES_MAX)

struct site {
    struct pool *pool;
    struct http_server *server;
    struct address address;
    struct arena arena; /* of the test's thread */

    sem_t entered; /* posted by whatever is about to wait at the gate */
    sem_t gate;
    sem_t closed; /* posted for each source of a stream */
    uint64_t gate_from;
    uint64_t fail_from;
    atomic_int read_count;
    atomic_int open_count;
};

/* ---- Handlers ---- */

static void echo(void *context, struct http_request *request)
{
    const char *query = http_request_query(request, "q");
    const char *header = http_request_header(request, "x-word");
    struct buf out = {0};
    buf_printf(&out, "%s|%s|%s|%s|%s|%zu", http_request_parameter(request, "name"),
               query ? query : "-", header ? header : "-", http_request_target(request),
               http_request_base_url(request), http_request_body(request).size);
    http_respond(request, 200, "text/plain", &out);
}

static void echo_json(void *context, struct http_request *request)
{
    json_t *json;
    struct error err;
    if (http_request_json(request, &json, &err))
        http_respond_json(request, 201, json);
    else
        http_respond_error(request, http_status_of(err.code), &err);
}

static void wait_at_gate(struct site *site)
{
    sem_post(&site->entered);
    sem_wait(&site->gate);
}

static void block(void *context, struct http_request *request)
{
    wait_at_gate(context);
    http_respond_empty(request, 204);
}

static uint8_t byte_at(uint64_t offset)
{
    return (uint8_t)(offset % 251 + 1);
}

static bool read_source(void *source, uint64_t offset, size_t size, void *to, struct error *err)
{
    struct site *site = source;
    site->read_count++;
    if (offset >= site->gate_from)
        wait_at_gate(site);
    if (offset >= site->fail_from)
        return FAIL(err, ERROR_IO, "the test's disk is gone");
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = byte_at(offset + i);
    return true;
}

static void close_source(void *source)
{
    struct site *site = source;
    site->open_count--;
    sem_post(&site->closed);
}

static void stream(void *context, struct http_request *request)
{
    struct http_stream body = {strtoull(http_request_parameter(request, "offset"), NULL, 10),
                               strtoull(http_request_parameter(request, "size"), NULL, 10), context,
                               read_source, close_source};
    ((struct site *)context)->open_count++;
    http_response_header(request, "X-Streamed", "yes");
    struct error err;
    if (!http_respond_stream(request, 200, "application/octet-stream", &body, &err))
        http_respond_error(request, 500, &err);
}

static const struct http_route ROUTES[] = {
    {"GET", "/echo/{name}", echo},
    {"POST", "/echo/{name}", echo},
    {"POST", "/json", echo_json},
    {"GET", "/block", block},
    {"GET", "/stream/{offset}/{size}", stream},
    {HTTP_ANY_METHOD, "/any/{name...}", echo},
};

/* ---- Helpers ---- */

static bool site_open(struct site *site, const char *advertised_url, struct error *err)
{
    struct http_server_options options = {.pool = site->pool, .advertised_url = advertised_url};
    assert_ok(address_parse("127.0.0.1:0", &site->address, err), err);
    assert_ok(address_listen(&site->address, &options.listener, err), err);
    if (!http_server_open(&options, &site->server, err))
        return false;
    http_server_add_routes(site->server, ROUTES, ARRAY_COUNT(ROUTES), site);
    return http_server_start(site->server, err);
}

static void *site_close(void *argument)
{
    struct site *site = argument;
    http_server_close(site->server);
    site->server = NULL;
    return NULL;
}

static int set_up(void **state)
{
    struct site *site = *state = mem_zeroed(1, sizeof *site);
    site->pool = pool_open("http", BODIES_MAX + 1, 0);
    site->gate_from = site->fail_from = UINT64_MAX;
    sem_init(&site->entered, 0, 0);
    sem_init(&site->gate, 0, 0);
    sem_init(&site->closed, 0, 0);
    struct error err;
    return !site_open(site, NULL, &err);
}

static int tear_down(void **state)
{
    struct site *site = *state;
    site_close(site);
    pool_close(site->pool);
    arena_free(&site->arena);
    free(site);
    return 0;
}

static void send_all(int fd, struct slice bytes)
{
    while (bytes.size > 0) {
        ssize_t sent = send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
        assert_true(sent > 0);
        bytes = slice_from(bytes, (size_t)sent);
    }
}

static int send_raw(struct site *site, const char *text)
{
    struct endpoint endpoint = address_endpoint(&site->address);
    int fd = -1;
    struct error err;
    assert_ok(endpoint_connect(&endpoint, TIMEOUT_MS, &fd, &err), &err);
    send_all(fd, slice_of_text(text));
    return fd;
}

/* `headers` are whole lines. */
static int send_head(struct site *site, const char *line, const char *headers)
{
    const char *host = strstr(headers, "Host:") ? "" : "Host: localhost:1\r\n";
    return send_raw(site, arena_format(&site->arena, "%s HTTP/1.1\r\nConnection: close\r\n%s%s\r\n",
                                       line, host, headers));
}

/* All that the server sends until it closes the connection. */
static const char *receive(struct site *site, int fd)
{
    struct buf reply = {0};
    for (ssize_t size; (size = read(fd, buf_reserve(&reply, 64 * KIB), 64 * KIB)) > 0;)
        reply.size += (size_t)size;
    close(fd);
    const char *text = arena_text(&site->arena, buf_slice(&reply));
    buf_free(&reply);
    return text;
}

static const char *ask(struct site *site, const char *line, const char *headers)
{
    return receive(site, send_head(site, line, headers));
}

static void check_reply(const char *reply, int status, const char *words)
{
    size_t start = strlen("HTTP/1.1 ");
    if (strlen(reply) < start || strtol(reply + start, NULL, 10) != status || !strstr(reply, words))
        fail_msg("wanted %d and %s in: %.600s", status, words, reply);
}

static const char *body_of(const char *reply)
{
    const char *end = strstr(reply, "\r\n\r\n");
    ASSERT(end != NULL);
    return end + 4;
}

static bool call(struct site *site, const char *method, const char *path, struct slice json,
                 struct http_reply *reply, struct error *err)
{
    char address[ADDRESS_TEXT_BYTES];
    address_format(&site->address, address);
    const char *url = arena_format(&site->arena, "http://%s%s", address, path);
    return http_client_call(&(struct http_call){method, url, json, .timeout_ms = TIMEOUT_MS}, reply,
                            err);
}

static void check_post(struct site *site, const char *path, struct slice json, int status,
                       const char *words)
{
    struct http_reply reply;
    struct error err;
    assert_ok(call(site, "POST", path, json, &reply, &err), &err);
    if (reply.status != status || strstr(buf_text(&reply.body), words) == NULL)
        fail_msg("%d: %s", reply.status, buf_text(&reply.body));
    buf_free(&reply.body);
}

static struct slice filler(struct site *site, size_t size)
{
    return slice_of(memset(arena_alloc(&site->arena, size + 1, 1), 'x', size), size);
}

/* ---- Requests ---- */

static void parameters_are_decoded_once_and_the_target_is_kept(void **state)
{
    check_reply(ask(*state, "GET /echo/a%2Fb+%2541?z&q=1+%26%3D", "X-WORD:  hi \r\n"), 200,
                "a/b+%41|1 &=|hi|/echo/a%2Fb+%2541?z&q=1+%26%3D|http://localhost:1|0");
    check_reply(ask(*state, "GET /echo/a?q", ""), 200, "a||-|");
    check_reply(ask(*state, "PATCH /any/a//../b/", ""), 200, "\na//../b/|-|");
    check_reply(ask(*state, "GET /any", ""), 200, "\n|-|");
}

static void what_has_no_route_is_refused_in_json(void **state)
{
    static const char *const absent[] = {"GET /",         "GET /echo",     "GET /echo/",
                                         "GET /echo/a/b", "GET /anything", "OPTIONS *"};
    for (size_t i = 0; i < ARRAY_COUNT(absent); i++)
        check_reply(ask(*state, absent[i], ""), 404,
                    "{\"code\":404,\"message\":\"there is nothing");
    check_reply(ask(*state, "DELETE /echo/a", ""), 405, "Allow: GET, POST\r\n");
}

static void a_target_that_is_not_text_is_refused(void **state)
{
    static const char *const lines[] = {"GET /echo/a%00b", "GET /echo/%ff", "GET /echo/\xff",
                                        "GET /echo/%4", "GET /echo/a?q=%00"};
    for (size_t i = 0; i < ARRAY_COUNT(lines); i++)
        check_reply(ask(*state, lines[i], ""), 400, "not percent-encoded UTF-8");
}

static void json_bodies_are_checked(void **state)
{
    check_post(*state, "/json", SLICE_LITERAL("{\"a\": [1]}"), 201, "{\"a\":[1]}");
    check_post(*state, "/json", SLICE_LITERAL("[1]"), 400, "not a JSON object");
    check_post(*state, "/json", SLICE_LITERAL("{\"a\":1,\"a\":2}"), 400, "duplicate");
    check_post(*state, "/json", SLICE_LITERAL("{\"\xff"), 400, "not JSON");
    check_post(*state, "/json", SLICE_NULL, 400, "not JSON");
}

static void a_body_past_the_limit_is_refused_with_the_reason(void **state)
{
    struct site *site = *state;
    struct slice large = filler(site, HTTP_BODY_BYTES_MAX + 1);
    check_post(site, "/echo/a", slice_from(large, 1), 200, "|4194304");
    check_post(site, "/echo/a", large, 413, "larger than 4 MiB");
    check_post(site, "/any/a", large, 200, "|0");

    int fd = send_head(site, "POST /echo/a", "Transfer-Encoding: chunked\r\n");
    send_all(fd, slice_of_text(arena_format(&site->arena, "%zx\r\n%s\r\n0\r\n\r\n", large.size,
                                            (const char *)large.data)));
    check_reply(receive(site, fd), 413, "larger than 4 MiB");
}

static void bodies_in_progress_share_one_limit(void **state)
{
    struct site *site = *state;
    struct slice body = filler(site, HTTP_BODY_BYTES_MAX);
    const char *length = arena_format(&site->arena, "Content-Length: %zu\r\n", body.size);
    int fds[BODIES_MAX];
    for (size_t i = 0; i < BODIES_MAX; i++) {
        fds[i] = send_head(site, "GET /block", length);
        send_all(fds[i], body);
        sem_wait(&site->entered);
    }
    check_post(site, "/echo/a", SLICE_LITERAL("x"), 503, "too many request bodies");
    for (size_t i = 0; i < BODIES_MAX; i++)
        sem_post(&site->gate);
    for (size_t i = 0; i < BODIES_MAX; i++)
        check_reply(receive(site, fds[i]), 204, "");
    check_post(site, "/echo/a", body, 200, "|4194304");
}

static void oversized_and_malformed_heads_end_one_connection(void **state)
{
    struct site *site = *state;
    const char *word = (const char *)filler(site, HTTP_HEADER_BYTES_MAX / 2).data;
    check_reply(ask(site, "GET /echo/a", arena_format(&site->arena, "X-Word: %s\r\n", word)), 200,
                word);
    const char *twice = arena_format(&site->arena, "A: %s\r\nB: %s\r\n", word, word);
    assert_null(strstr(ask(site, "GET /echo/a", twice), " 200 "));
    assert_null(strstr(ask(site, "GET /echo/a", "no colon\r\n"), " 200 "));
    assert_null(strstr(ask(site, "POST /echo/a", "Content-Length: -1\r\n"), " 200 "));
    close(send_raw(site, "GET /echo/a HTTP/1.1\r\nHo"));
    close(send_head(site, "POST /echo/a", "Content-Length: 9\r\n"));
    check_reply(ask(site, "GET /echo/a", ""), 200, "a|");
}

static void a_request_that_is_cut_short_frees_its_connection(void **state)
{
    static const char *const starts[] = {"GET /ec",
                                         "POST /json HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"};
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
        /* MSG_MORE holds the bytes back, so that they arrive together with the end. */
        int fd = send_raw(*state, "");
        assert_int_equal(send(fd, starts[i], strlen(starts[i]), MSG_MORE), strlen(starts[i]));
        shutdown(fd, SHUT_WR);
        char byte;
        assert_int_equal(read(fd, &byte, 1), 0);
        close(fd);
    }
}

static void one_connection_serves_pipelined_requests_in_order(void **state)
{
    const char *reply = receive(*state, send_raw(*state, "GET /echo/one HTTP/1.1\r\n\r\n"
                                                         "GET /absent HTTP/1.1\r\n\r\n"
                                                         "HEAD /stream/0/999999 HTTP/1.1\r\n\r\n"
                                                         "GET /echo/two HTTP/1.0\r\n\r\n"));
    static const char *const parts[] = {"one|", " 404 ", "Content-Length: 999999", "two|",
                                        "|http://127.0.0.1:"};
    for (size_t i = 0; i < ARRAY_COUNT(parts) && reply; i++)
        reply = strstr(reply, parts[i]);
    assert_non_null(reply);
}

/* ---- Web pages ---- */

static void a_foreign_page_cannot_write_or_rebind(void **state)
{
    check_reply(ask(*state, "POST /echo/a", "Origin: http://localhost:1\r\n"), 200, "a|");
    check_reply(ask(*state, "GET /echo/a", "Origin: http://page.example\r\n"), 200, "a|");
    static const char *const origins[] = {"Origin: http://page.example\r\n", "Origin: null\r\n",
                                          "Origin: http://localhost:12\r\n",
                                          "Origin: http://localhost\r\n"};
    for (size_t i = 0; i < ARRAY_COUNT(origins); i++)
        check_reply(ask(*state, "POST /echo/a", origins[i]), 403, "may not change");
    check_reply(ask(*state, "GET /echo/a", "Host: page.example:1\r\n"), 403, "--advertise-http");
    check_reply(ask(*state, "GET /echo/a", "Host: localhost/x\r\n"), 400, "Host header");
    check_reply(ask(*state, "GET /echo/a", "Host: [::1]:5\r\n"), 200, "|http://[::1]:5|");
}

static void an_advertised_url_is_the_base_and_an_origin(void **state)
{
    struct error err;
    site_close(*state);
    static const char *const bad[] = {"tarn.example", "ftp://a", "http://", "http://a/b?c"};
    for (size_t i = 0; i < ARRAY_COUNT(bad); i++)
        assert_refused(site_open(*state, bad[i], &err), &err, ERROR_INVALID, bad[i]);
    assert_ok(site_open(*state, "https://tarn.example/lake/", &err), &err);
    check_reply(ask(*state, "POST /echo/a", "Host: inner\r\nOrigin: https://tarn.example\r\n"), 200,
                "|https://tarn.example/lake|");
    check_reply(ask(*state, "POST /echo/a", "Origin: http://localhost:1\r\n"), 200, "a|");
    check_reply(
        ask(*state, "POST /echo/a", "Host: page.example\r\nOrigin: http://page.example\r\n"), 403,
        "may not change");
}

/* ---- Streams ---- */

static void streams_of_any_size_arrive_whole(void **state)
{
    struct site *site = *state;
    struct random random = test_random();
    for (size_t round = 0; round < 30; round++) {
        size_t offset = random_below(&random, GIB);
        size_t edge = round / 3 * HTTP_STREAM_PIECE_BYTES + round % 3;
        size_t size = round < 12 ? MAX(edge, 1) - 1 : random_below(&random, 2 * MIB);
        struct http_reply reply;
        struct error err;
        const char *path = arena_format(&site->arena, "/stream/%zu/%zu", offset, size);
        assert_ok(call(site, "GET", path, SLICE_NULL, &reply, &err), &err);
        assert_int_equal(reply.body.size, size);
        for (size_t i = 0; i < size; i++) {
            if (reply.body.data[i] != byte_at(offset + i))
                fail_msg("byte %zu of %s", i, path);
        }
        buf_free(&reply.body);
        assert_int_equal(sem_trywait(&site->closed), 0);
        assert_int_not_equal(sem_trywait(&site->closed), 0);
    }
}

static void head_gives_the_size_and_reads_nothing(void **state)
{
    struct site *site = *state;
    const char *reply = ask(site, "HEAD /stream/0/5000000000", "");
    check_reply(reply, 200, "Content-Length: 5000000000\r\n");
    assert_string_equal(body_of(reply), "");
    assert_int_equal(site->read_count, 0);
    assert_int_equal(sem_trywait(&site->closed), 0);
}

static void a_failed_read_is_an_error_or_a_short_body(void **state)
{
    struct site *site = *state;
    site->fail_from = 1;
    const char *reply = ask(site, "GET /stream/1/10", "");
    check_reply(reply, 500, "disk is gone");
    assert_null(strstr(reply, "X-Streamed"));
    assert_int_equal(sem_trywait(&site->closed), 0);

    reply = ask(site, "GET /stream/0/1000000", "");
    check_reply(reply, 200, "Content-Length: 1000000\r\n");
    assert_int_equal(strlen(body_of(reply)), HTTP_STREAM_PIECE_BYTES);
    assert_int_equal(sem_trywait(&site->closed), 0);
}

static void a_client_that_leaves_frees_its_stream(void **state)
{
    struct site *site = *state;
    int fd = send_head(site, "GET /stream/0/999999999999", "");
    char first;
    assert_int_equal(read(fd, &first, 1), 1);
    close(fd);
    assert_int_equal(sem_wait(&site->closed), 0);
}

/* ---- Blocking and closing ---- */

static void blocked_handlers_and_reads_hold_up_nobody(void **state)
{
    struct site *site = *state;
    site->gate_from = 1;
    int blocked = send_head(site, "GET /block", "");
    int reading = send_head(site, "GET /stream/0/300000", "");
    sem_wait(&site->entered);
    sem_wait(&site->entered);
    check_reply(ask(site, "GET /echo/a", ""), 200, "a|");
    sem_post(&site->gate);
    sem_post(&site->gate);
    check_reply(receive(site, blocked), 204, "");
    assert_int_equal(strlen(body_of(receive(site, reading))), 300000);
}

static void closing_finishes_handlers_and_cuts_stalled_streams(void **state)
{
    struct site *site = *state;
    int idle = send_raw(site, "");
    int stalled = send_head(site, "GET /stream/0/999999999999", "");
    char first;
    assert_int_equal(read(stalled, &first, 1), 1);
    int blocked = send_head(site, "GET /block", "");
    sem_wait(&site->entered);

    pthread_t closer = thread_start("closer", site_close, site);
    const char *reply;
    do {
        reply = ask(site, "GET /echo/a", "");
    } while (strstr(reply, " 200 "));
    check_reply(reply, 503, "stopping");
    sem_post(&site->gate);
    pthread_join(closer, NULL);

    check_reply(receive(site, blocked), 204, "");
    assert_string_equal(receive(site, idle), "");
    assert_int_equal(sem_trywait(&site->closed), 0);
    close(stalled);
}

/* Downloads until the server is gone. cmocka's assertions work on the main thread only. */
static void *download(void *url)
{
    for (bool served = true; served;) {
        struct http_reply reply;
        struct error err;
        served = http_client_call(&(struct http_call){"GET", url, .timeout_ms = TIMEOUT_MS}, &reply,
                                  &err) &&
                 reply.status == 200;
        ASSERT(!served || reply.body.size == 600000);
        buf_free(&reply.body);
    }
    return NULL;
}

/* libmicrohttpd aborts if it is stopped with a connection suspended. */
static void closing_under_load_is_clean(void **state)
{
    struct site *site = *state;
    struct random random = test_random();
    for (int round = 0; round < 10; round++) {
        char address[ADDRESS_TEXT_BYTES];
        address_format(&site->address, address);
        char *url = arena_format(&site->arena, "http://%s/stream/0/600000", address);
        pthread_t clients[4];
        for (size_t i = 0; i < ARRAY_COUNT(clients); i++)
            clients[i] = thread_start("client", download, url);
        for (uint64_t left = 1 + random_below(&random, 10); left > 0; left--)
            sem_wait(&site->closed);
        site_close(site);
        for (size_t i = 0; i < ARRAY_COUNT(clients); i++)
            pthread_join(clients[i], NULL);
        while (sem_trywait(&site->closed) == 0)
            continue;
        assert_int_equal(site->open_count, 0);
        struct error err;
        assert_ok(site_open(site, NULL, &err), &err);
    }
}

/* ---- The client ---- */

static void the_client_names_what_went_wrong(void **state)
{
    struct site *site = *state;
    struct http_reply reply;
    struct error err;
    struct http_call bad = {"GET", "no url", .timeout_ms = TIMEOUT_MS};
    assert_refused(http_client_call(&bad, &reply, &err), &err, ERROR_INVALID, "not a URL");

    site->fail_from = 1;
    assert_refused(call(site, "GET", "/stream/0/1000000", SLICE_NULL, &reply, &err), &err,
                   ERROR_UNAVAILABLE, "/stream/0/1000000");
    buf_free(&reply.body);
}

static void the_client_uses_no_proxy_for_loopback(void **state)
{
    /* Through itself as a proxy, the server would get a whole URL as the target, and no route. */
    struct site *site = *state;
    char address[ADDRESS_TEXT_BYTES];
    address_format(&site->address, address);
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    setenv("http_proxy", address, 1);
    check_post(site, "/echo/..", SLICE_LITERAL("{}"), 200, "|/echo/..|");
    unsetenv("http_proxy");
}

#define SITE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    alarm(300); /* the semaphores wait for ever */
    const struct CMUnitTest tests[] = {
        SITE_TEST(parameters_are_decoded_once_and_the_target_is_kept),
        SITE_TEST(what_has_no_route_is_refused_in_json),
        SITE_TEST(a_target_that_is_not_text_is_refused),
        SITE_TEST(json_bodies_are_checked),
        SITE_TEST(a_body_past_the_limit_is_refused_with_the_reason),
        SITE_TEST(bodies_in_progress_share_one_limit),
        SITE_TEST(oversized_and_malformed_heads_end_one_connection),
        SITE_TEST(a_request_that_is_cut_short_frees_its_connection),
        SITE_TEST(one_connection_serves_pipelined_requests_in_order),
        SITE_TEST(a_foreign_page_cannot_write_or_rebind),
        SITE_TEST(an_advertised_url_is_the_base_and_an_origin),
        SITE_TEST(streams_of_any_size_arrive_whole),
        SITE_TEST(head_gives_the_size_and_reads_nothing),
        SITE_TEST(a_failed_read_is_an_error_or_a_short_body),
        SITE_TEST(a_client_that_leaves_frees_its_stream),
        SITE_TEST(blocked_handlers_and_reads_hold_up_nobody),
        SITE_TEST(closing_finishes_handlers_and_cuts_stalled_streams),
        SITE_TEST(closing_under_load_is_clean),
        SITE_TEST(the_client_names_what_went_wrong),
        SITE_TEST(the_client_uses_no_proxy_for_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
