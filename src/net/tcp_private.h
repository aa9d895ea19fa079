/* What the tcp_*.c files share. */
#pragma once

#include "base/buf.h"
#include "net/tcp.h"

#include <uv.h>

#define TCP_SCRATCH_BYTES (256 * KIB)
#define TCP_SIZE_BYTES 4

struct tcp_server {
    struct tcp_options options;
    uv_poll_t listener;
    uv_prepare_t before_sleep; /* serves `due` */
    uv_timer_t sweeper;
    int open_handles;
    bool closing;
    bool refusal_logged; /* since the last sweep */

    struct list connections;
    size_t connection_count;
    struct list due; /* connections with something to write or to deliver */

    struct list starved;             /* connections that wait for memory, oldest first */
    struct tcp_connection *favoured; /* may finish its frame although the budget is spent */
    size_t delivered_bytes;          /* in frames that owners hold */

    uint8_t *scratch; /* most reads land here, so that a quiet connection holds no buffer */
};

/* A frame that has begun to arrive. */
struct tcp_partial {
    uint8_t header[TCP_SIZE_BYTES];
    size_t header_filled;
    size_t size;
    uint8_t *data;
    size_t filled;
    size_t capacity;
};

enum tcp_state {
    TCP_OPEN,
    TCP_ENDING, /* the owner has not been told yet */
    TCP_ENDED,
    TCP_RELEASED,
};

struct tcp_connection {
    struct tcp_server *server;
    void *owner;
    int fd;
    struct address local;
    struct address remote;
    enum tcp_state state;
    uv_poll_t poll;
    int events; /* that `poll` watches */

    struct list link;
    struct list due_link;
    struct list starved_link;

    bool paused;
    struct tcp_partial partial;
    struct buf backlog; /* read, but not framed because of a pause */
    size_t backlog_used;
    size_t held_bytes; /* counted in the incoming budget */
    size_t frames_out; /* delivered and not yet freed */

    struct list output;
    uint64_t written_bytes;

    uint64_t progress_ms;
    size_t bytes_since_progress;
    uint64_t taken_bytes; /* by the client, of those written, when that last counted as progress */
};

/* tcp_server.c */
void tcp_make_due(struct tcp_connection *connection);
void tcp_note_progress(struct tcp_connection *connection);
void tcp_watch(struct tcp_connection *connection, int event, bool wanted);

/* tcp_input.c */
void tcp_read(struct tcp_connection *connection);
void tcp_resume_input(struct tcp_connection *connection);
void tcp_drop_input(struct tcp_connection *connection);
void tcp_feed_starved(struct tcp_server *server);

/* tcp_output.c */
void tcp_write(struct tcp_connection *connection);
void tcp_finish_messages(struct tcp_connection *connection);
