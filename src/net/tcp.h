/* A TCP server of frames, each a 32-bit big-endian size and then that many bytes. Everything here
 * runs on the server's loop, and no function calls the handler before it has returned.
 *
 * A frame's memory grows with the bytes that arrive, not with the size that it claims. While the
 * budget is spent connections are not read, with two exceptions that rule out deadlock and
 * starvation: each may hold TCP_UNBUDGETED_BYTES, and one at a time may finish its frame. */
#pragma once

#include "base/list.h"
#include "base/slice.h"
#include "net/address.h"

#define TCP_UNBUDGETED_BYTES (4 * KIB)

/* Less than this is a trickle, which does not earn a client more time. */
#define TCP_PROGRESS_BYTES (64 * KIB)

/* Owners send less as their share fills, so it runs short without ever being exceeded. */
#define TCP_SHORT_BYTES(limit) ((limit) / 4 * 3)

struct budget;
struct loop;

struct tcp_server;
struct tcp_connection; /* valid from `opened` to tcp_release() */

struct tcp_handler {
    /* Returns the `owner` that the other two get. */
    void *(*opened)(void *context, struct tcp_connection *connection);

    /* The frame, without its size, is the owner's until tcp_frame_free(). */
    void (*received)(void *owner, struct slice frame);

    /* Whichever side closed it. The owner answers with tcp_release(), now or later. */
    void (*closed)(void *owner);
};

struct tcp_options {
    struct loop *loop;
    int listen_fd;        /* the server closes it */
    const char *protocol; /* for the log */
    struct tcp_handler handler;
    void *context;

    struct budget *incoming;       /* frames are counted here */
    const struct budget *outgoing; /* where the owners count their messages */
    size_t frame_bytes_max;
    size_t connections_max;

    /* How long a client may make no progress: usually, and while it holds memory that is short. */
    uint64_t idle_ms;
    uint64_t stalled_ms;
};

struct tcp_server *tcp_server_open(const struct tcp_options *options);

/* Stops accepting. The server frees itself once the owners have released every connection. */
void tcp_server_close(struct tcp_server *server);

const struct address *tcp_local_address(const struct tcp_connection *connection);
const struct address *tcp_remote_address(const struct tcp_connection *connection);

void tcp_frame_free(struct tcp_connection *connection, struct slice frame);

/* A paused connection delivers no frames. */
void tcp_set_paused(struct tcp_connection *connection, bool paused);

/* Borrowed until `done` is called. The parts include the frame's size; there may be none. */
struct tcp_message {
    struct slice *parts; /* used up as they are written */
    size_t part_count;
    void (*done)(struct tcp_message *message); /* it was written, or the connection has closed */
    struct list link;
};

/* All that is sent in one turn of the loop leaves in one system call. */
void tcp_send(struct tcp_connection *connection, struct tcp_message *message);

/* Writes what the socket takes at once, and closes it. A `cause` that is not NULL is logged. Does
 * nothing the second time. */
void tcp_close(struct tcp_connection *connection, const char *cause);

/* Once it has closed, its frames are freed and its messages are done. */
void tcp_release(struct tcp_connection *connection);
