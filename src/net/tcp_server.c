/* The life of connections: accepting, serving, timing out and closing. */
#include "net/tcp_private.h"

#include "base/budget.h"
#include "base/logging.h"
#include "net/loop.h"

#include <errno.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SWEEP_MS_MAX 1000
#define ACCEPTS_PER_TURN 64

static uv_loop_t *uv_of(const struct tcp_server *server)
{
    return loop_uv(server->options.loop);
}

const struct address *tcp_local_address(const struct tcp_connection *connection)
{
    return &connection->local;
}

const struct address *tcp_remote_address(const struct tcp_connection *connection)
{
    return &connection->remote;
}

void tcp_note_progress(struct tcp_connection *connection)
{
    connection->progress_ms = uv_now(uv_of(connection->server));
    connection->bytes_since_progress = 0;
}

void tcp_make_due(struct tcp_connection *connection)
{
    if (list_empty(&connection->due_link))
        list_append(&connection->server->due, &connection->due_link);
}

static void on_socket_event(uv_poll_t *poll, int status, int events)
{
    struct tcp_connection *connection = poll->data;
    if (status < 0) {
        tcp_close(connection, NULL);
        return;
    }
    if (events & UV_WRITABLE)
        tcp_make_due(connection);
    if (events & UV_READABLE)
        tcp_read(connection);
}

void tcp_watch(struct tcp_connection *connection, int event, bool wanted)
{
    int events = wanted ? connection->events | event : connection->events & ~event;
    if (events == connection->events || connection->state != TCP_OPEN)
        return;
    connection->events = events;
    uv_poll_start(&connection->poll, events, on_socket_event);
}

/* ---- Closing ---- */

static void on_socket_closed(uv_handle_t *handle)
{
    struct tcp_connection *connection = handle->data;
    close(connection->fd);
    connection->state = TCP_ENDED;
    tcp_drop_input(connection);
    tcp_make_due(connection); /* to finish its messages */
    connection->server->options.handler.closed(connection->owner);
}

void tcp_close(struct tcp_connection *connection, const char *cause)
{
    if (connection->state != TCP_OPEN)
        return;
    connection->state = TCP_ENDING;
    if (cause) {
        char remote[ADDRESS_TEXT_BYTES];
        address_format(&connection->remote, remote);
        logging_warn("closed the %s connection from %s: %s", connection->server->options.protocol,
                     remote, cause);
    }
    tcp_write(connection);
    list_remove(&connection->starved_link);
    uv_close((uv_handle_t *)&connection->poll, on_socket_closed);
}

static void on_server_handle_closed(uv_handle_t *handle)
{
    struct tcp_server *server = handle->data;
    if (handle == (uv_handle_t *)&server->listener)
        close(server->options.listen_fd);
    if (--server->open_handles > 0)
        return;
    free(server->scratch);
    free(server);
}

static void end_if_unused(struct tcp_server *server)
{
    if (!server->closing || server->connection_count > 0)
        return;
    uv_close((uv_handle_t *)&server->before_sleep, on_server_handle_closed);
    uv_close((uv_handle_t *)&server->sweeper, on_server_handle_closed);
}

void tcp_server_close(struct tcp_server *server)
{
    server->closing = true;
    uv_close((uv_handle_t *)&server->listener, on_server_handle_closed);
    end_if_unused(server);
}

/* Freed later, since the owner may call this from inside a callback. */
void tcp_release(struct tcp_connection *connection)
{
    ASSERT(connection->state == TCP_ENDED && connection->held_bytes == 0 &&
           list_empty(&connection->output));
    connection->state = TCP_RELEASED;
    tcp_make_due(connection);
}

static void free_connection(struct tcp_connection *connection)
{
    struct tcp_server *server = connection->server;
    list_remove(&connection->link);
    free(connection);
    server->connection_count--;
    end_if_unused(server);
}

/* ---- Serving ---- */

static void serve_due(uv_prepare_t *handle)
{
    struct tcp_server *server = handle->data;
    while (!list_empty(&server->due)) {
        struct tcp_connection *connection =
            CONTAINER_OF(server->due.next, struct tcp_connection, due_link);
        list_remove(&connection->due_link);
        ASSERT(server->due.next != &connection->due_link); /* for the static analyzer */
        if (connection->state == TCP_RELEASED) {
            free_connection(connection);
            continue;
        }
        if (connection->state == TCP_OPEN)
            tcp_write(connection);
        tcp_finish_messages(connection);
        if (connection->state == TCP_OPEN)
            tcp_resume_input(connection);
    }
}

/* ---- Timing out ---- */

/* The kernel asks for more only when much of its buffer is free, which hides a slow reader's
 * progress, so this asks the kernel. */
static void note_bytes_taken(struct tcp_connection *connection)
{
    int queued = 0;
    ioctl(connection->fd, SIOCOUTQ, &queued);
    uint64_t taken = connection->written_bytes - (uint64_t)queued;
    if (taken - connection->taken_bytes < TCP_PROGRESS_BYTES)
        return;
    tcp_note_progress(connection);
    connection->taken_bytes = taken;
}

static void close_if_late(struct tcp_connection *connection, bool memory_short)
{
    const struct tcp_options *options = &connection->server->options;
    bool writing = !list_empty(&connection->output);
    bool reading = !connection->paused && list_empty(&connection->starved_link);
    bool in_frame = reading && connection->partial.header_filled > 0;
    if (writing)
        note_bytes_taken(connection);
    else if (!reading || (connection->frames_out > 0 && !in_frame))
        return; /* it waits for us */

    bool holds_memory = writing || connection->partial.capacity > TCP_UNBUDGETED_BYTES ||
                        connection->server->favoured == connection;
    uint64_t limit_ms = memory_short && holds_memory ? options->stalled_ms : options->idle_ms;
    if (uv_now(uv_of(connection->server)) - connection->progress_ms < limit_ms)
        return;
    if (writing)
        tcp_close(connection, "it does not read its answers");
    else
        tcp_close(connection, in_frame ? "it stalled in the middle of a request" : NULL);
}

static void accept_connections(uv_poll_t *listener, int status, int events);

static void sweep(uv_timer_t *timer)
{
    struct tcp_server *server = timer->data;
    const struct budget *outgoing = server->options.outgoing;
    bool memory_short = budget_exceeded(server->options.incoming) ||
                        atomic_load(&outgoing->used) > TCP_SHORT_BYTES(outgoing->limit);
    struct list *head = &server->connections;
    for (struct list *link = head->next; link != head; link = link->next) {
        struct tcp_connection *connection = CONTAINER_OF(link, struct tcp_connection, link);
        if (connection->state == TCP_OPEN)
            close_if_late(connection, memory_short);
    }
    tcp_feed_starved(server); /* others may have given memory back */

    server->refusal_logged = false;
    if (!server->closing && !uv_is_active((uv_handle_t *)&server->listener))
        uv_poll_start(&server->listener, UV_READABLE, accept_connections);
}

/* ---- Opening ---- */

static void log_refusal(struct tcp_server *server, const char *cause)
{
    if (!server->refusal_logged)
        logging_warn("refusing %s connections beyond the %zu that are open: %s",
                     server->options.protocol, server->connection_count, cause);
    server->refusal_logged = true;
}

static bool adopt(struct tcp_server *server, int fd)
{
    if (server->connection_count >= server->options.connections_max) {
        log_refusal(server, "that is the limit");
        return false;
    }
    struct tcp_connection *connection = mem_zeroed(1, sizeof *connection);
    if (!address_of_local_end(fd, &connection->local) ||
        !address_of_remote_end(fd, &connection->remote) ||
        uv_poll_init(uv_of(server), &connection->poll, fd) != 0) {
        free(connection);
        return false;
    }
    connection->server = server;
    connection->fd = fd;
    connection->poll.data = connection;
    list_init(&connection->due_link);
    list_init(&connection->starved_link);
    list_init(&connection->output);
    list_append(&server->connections, &connection->link);
    server->connection_count++;
    tcp_note_progress(connection);
    tcp_watch(connection, UV_READABLE, true);
    connection->owner = server->options.handler.opened(server->options.context, connection);
    return true;
}

static void accept_connections(uv_poll_t *listener, int status, int events)
{
    struct tcp_server *server = listener->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(server->options.listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            if (!adopt(server, fd))
                close(fd);
            continue;
        }
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            log_refusal(server, uv_strerror(-errno));
            uv_poll_stop(listener); /* until the next sweep, or the loop would spin */
        }
        return;
    }
}

struct tcp_server *tcp_server_open(const struct tcp_options *options)
{
    struct tcp_server *server = mem_zeroed(1, sizeof *server);
    server->options = *options;
    server->scratch = mem_alloc(TCP_SCRATCH_BYTES);
    list_init(&server->connections);
    list_init(&server->due);
    list_init(&server->starved);

    int failure = uv_poll_init(uv_of(server), &server->listener, options->listen_fd);
    ASSERT(failure == 0);
    uv_prepare_init(uv_of(server), &server->before_sleep);
    uv_timer_init(uv_of(server), &server->sweeper);
    server->open_handles = 3;
    server->listener.data = server;
    server->before_sleep.data = server;
    server->sweeper.data = server;

    uint64_t sweep_ms = MIN(options->stalled_ms / 4 + 1, SWEEP_MS_MAX);
    uv_poll_start(&server->listener, UV_READABLE, accept_connections);
    uv_prepare_start(&server->before_sleep, serve_due);
    uv_timer_start(&server->sweeper, sweep, sweep_ms, sweep_ms);
    return server;
}
