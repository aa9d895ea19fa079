/* From a socket to frames, within the budget. */
#include "net/tcp_private.h"

#include "base/budget.h"

#include <errno.h>
#include <stdlib.h>

/* A frame that lacks this much is read in place. For less, the copy from the scratch buffer is
 * cheaper than the system call that it saves. */
#define IN_PLACE_BYTES_MIN (64 * KIB)

/* A frame's buffer is at most this many times what has arrived. */
#define GROWTH 4

static void hold(struct tcp_connection *connection, size_t size)
{
    budget_take(connection->server->options.incoming, size);
    connection->held_bytes += size;
}

static void let_go(struct tcp_connection *connection, size_t size)
{
    budget_give(connection->server->options.incoming, size);
    connection->held_bytes -= size;
}

/* Delivered frames give their memory back by themselves; partial ones only if they are finished.
 * So when the former are not what spends the budget, waiting would be a deadlock. */
static bool may_favour(const struct tcp_server *server)
{
    return server->favoured == NULL &&
           server->delivered_bytes <= server->options.incoming->limit / 2;
}

static void feed(struct tcp_connection *connection)
{
    list_remove(&connection->starved_link);
    tcp_note_progress(connection);
    tcp_watch(connection, UV_READABLE, true);
}

void tcp_feed_starved(struct tcp_server *server)
{
    while (!list_empty(&server->starved)) {
        struct tcp_connection *oldest =
            CONTAINER_OF(server->starved.next, struct tcp_connection, starved_link);
        if (budget_exceeded(server->options.incoming)) {
            if (!may_favour(server))
                return;
            server->favoured = oldest;
        }
        feed(oldest);
    }
}

static void end_favour(struct tcp_connection *connection)
{
    if (connection->server->favoured == connection)
        connection->server->favoured = NULL;
    tcp_feed_starved(connection->server);
}

static size_t read_allowance(struct tcp_connection *connection)
{
    struct tcp_server *server = connection->server;
    if (!budget_exceeded(server->options.incoming))
        return SIZE_MAX;
    if (connection->held_bytes < TCP_UNBUDGETED_BYTES)
        return TCP_UNBUDGETED_BYTES - connection->held_bytes;
    if (may_favour(server) && list_empty(&server->starved))
        server->favoured = connection;
    if (server->favoured != connection)
        return 0;
    return MAX(connection->partial.size - connection->partial.filled, TCP_SIZE_BYTES);
}

/* Makes room for a frame of which `arrived` bytes are here. */
static void grow_partial(struct tcp_connection *connection, size_t arrived)
{
    struct tcp_partial *partial = &connection->partial;
    size_t capacity = MIN(partial->size, arrived * GROWTH);
    hold(connection, capacity - partial->capacity);
    partial->data = mem_resize(partial->data, capacity, 1);
    partial->capacity = capacity;
}

static void deliver_if_whole(struct tcp_connection *connection)
{
    if (connection->partial.filled < connection->partial.size)
        return;
    struct slice frame = slice_of(connection->partial.data, connection->partial.size);
    connection->partial = (struct tcp_partial){0};
    connection->frames_out++;
    connection->server->delivered_bytes += frame.size;
    tcp_note_progress(connection);
    end_favour(connection);
    connection->server->options.handler.received(connection->owner, frame);
}

/* The usual reason for an absurd size is a client that has the wrong port or setting. */
static const char *guess_protocol(const uint8_t header[TCP_SIZE_BYTES])
{
    static const char *const http_starts[] = {"GET ", "HEAD", "POST", "PUT "};
    for (size_t i = 0; i < ARRAY_COUNT(http_starts); i++) {
        if (memcmp(header, http_starts[i], TCP_SIZE_BYTES) == 0)
            return " (it looks like HTTP, which has another port)";
    }
    return header[0] == 0x16 && header[1] == 3 ? " (it looks like TLS, which is not on)" : "";
}

static void begin_frame(struct tcp_connection *connection)
{
    size_t size = load_be32(connection->partial.header);
    size_t size_max = connection->server->options.frame_bytes_max;
    if (size > 0 && size <= size_max) {
        connection->partial.size = size;
        return;
    }
    char *cause = mem_format("a frame's size is %zu, outside 1 to %zu%s", size, size_max,
                             guess_protocol(connection->partial.header));
    tcp_close(connection, cause);
    free(cause);
}

/* Returns how many of the bytes it used: all, unless the connection pauses or closes. */
static size_t cut_frames(struct tcp_connection *connection, struct slice bytes)
{
    struct tcp_partial *partial = &connection->partial;
    size_t used = 0;
    while (used < bytes.size && !connection->paused && connection->state == TCP_OPEN) {
        if (partial->header_filled < TCP_SIZE_BYTES) {
            partial->header[partial->header_filled++] = bytes.data[used++];
            if (partial->header_filled == TCP_SIZE_BYTES)
                begin_frame(connection);
            continue;
        }
        size_t size = MIN(bytes.size - used, partial->size - partial->filled);
        if (size > partial->capacity - partial->filled)
            grow_partial(connection, partial->filled + size);
        memcpy(partial->data + partial->filled, bytes.data + used, size);
        partial->filled += size;
        used += size;
        deliver_if_whole(connection);
    }
    return used;
}

/* Returns 0 if there is nothing just now, or the connection has closed. */
static size_t receive(struct tcp_connection *connection, uint8_t *to, size_t size)
{
    ssize_t got = recv(connection->fd, to, size, 0);
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            tcp_close(connection, NULL);
        return 0;
    }
    connection->bytes_since_progress += (size_t)got;
    if (connection->bytes_since_progress >= TCP_PROGRESS_BYTES)
        tcp_note_progress(connection);
    return (size_t)got;
}

static void read_in_place(struct tcp_connection *connection, size_t allowance)
{
    struct tcp_partial *partial = &connection->partial;
    if (partial->filled == partial->capacity)
        grow_partial(connection, partial->filled);
    partial->filled += receive(connection, partial->data + partial->filled,
                               MIN(partial->capacity - partial->filled, allowance));
    deliver_if_whole(connection);
}

static void read_through_scratch(struct tcp_connection *connection, size_t allowance)
{
    uint8_t *scratch = connection->server->scratch;
    struct slice bytes =
        slice_of(scratch, receive(connection, scratch, MIN(TCP_SCRATCH_BYTES, allowance)));
    struct slice rest = slice_from(bytes, cut_frames(connection, bytes));
    buf_put_slice(&connection->backlog, rest);
    hold(connection, rest.size);
}

void tcp_read(struct tcp_connection *connection)
{
    /* Most pauses end before more bytes come, so the socket is watched until some do. */
    if (connection->paused || connection->backlog.size > 0) {
        tcp_watch(connection, UV_READABLE, false);
        return;
    }
    const struct tcp_partial *partial = &connection->partial;
    size_t allowance = read_allowance(connection);
    if (allowance == 0) {
        list_remove(&connection->starved_link);
        list_append(&connection->server->starved, &connection->starved_link);
        tcp_watch(connection, UV_READABLE, false);
    } else if (partial->filled >= IN_PLACE_BYTES_MIN / GROWTH &&
               partial->size - partial->filled >= IN_PLACE_BYTES_MIN) {
        read_in_place(connection, allowance);
    } else {
        read_through_scratch(connection, allowance);
    }
}

static void drop_backlog(struct tcp_connection *connection)
{
    let_go(connection, connection->backlog.size);
    buf_free(&connection->backlog);
    connection->backlog_used = 0;
}

void tcp_resume_input(struct tcp_connection *connection)
{
    if (connection->backlog.size > 0) {
        struct slice rest = slice_from(buf_slice(&connection->backlog), connection->backlog_used);
        connection->backlog_used += cut_frames(connection, rest);
        if (connection->backlog_used < connection->backlog.size)
            return;
        drop_backlog(connection);
        tcp_feed_starved(connection->server);
    }
    if (!connection->paused && list_empty(&connection->starved_link))
        tcp_watch(connection, UV_READABLE, true);
}

void tcp_drop_input(struct tcp_connection *connection)
{
    drop_backlog(connection);
    let_go(connection, connection->partial.capacity);
    free(connection->partial.data);
    connection->partial = (struct tcp_partial){0};
    end_favour(connection);
}

void tcp_frame_free(struct tcp_connection *connection, struct slice frame)
{
    free((void *)frame.data);
    let_go(connection, frame.size);
    connection->frames_out--;
    connection->server->delivered_bytes -= frame.size;
    tcp_note_progress(connection);
    if (!list_empty(&connection->starved_link) && connection->held_bytes < TCP_UNBUDGETED_BYTES)
        feed(connection);
    tcp_feed_starved(connection->server);
}

void tcp_set_paused(struct tcp_connection *connection, bool paused)
{
    if (connection->paused && !paused)
        tcp_make_due(connection);
    connection->paused = paused;
}
