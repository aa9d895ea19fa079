/* A client's connection and its requests. Shared by broker.c, session.c, request.c and
 * large_answer.c; all on the loop. */
#pragma once

#include "net/loop.h"
#include "net/tcp.h"
#include "protocol/kafka/request.h"

#include <uv.h>

/* Large answers of one size class: see large_answer.c. */
struct lane {
    struct list waiting;
    size_t bytes; /* of those that are being built or sent */
};

struct broker {
    struct services services;
    struct broker_counts *counts;
    struct loop *loop;
    struct tcp_server *server;
    int listen_fd;
    struct endpoint advertised; /* no host if there is none */
    struct budget requests;
    struct budget answers;
    struct lane lanes[2]; /* for medium answers, and for the rest */
    struct list sessions;
};

struct session {
    struct broker *broker;
    struct tcp_connection *connection;
    struct endpoint self;
    struct list link;
    uv_timer_t timer; /* of the parked request */

    struct flight *waiting; /* received, but it may not start yet */
    struct list started;    /* and not yet handed to the connection, oldest first */
    struct list unordered;  /* pipelined, and yet to have their turn */
    size_t flight_count;    /* from starting until the answer has left */
    size_t flight_bytes;
    bool exclusive; /* the one in flight is not pipelined */

    bool stopping; /* no more requests start */
    bool closed;
};

enum parking {
    PARKING_AWAKE,
    PARKING_WOKEN, /* since it last parked */
    PARKING_ASLEEP,
};

/* A request, with what its handler does not see. */
struct flight {
    struct request request;
    struct session *session;
    struct slice frame;
    struct reader body;
    struct kafka_header header;
    const struct kafka_api *api; /* NULL if the header names none */
    VEC(struct topic *) held;

    struct list link;
    struct list unordered_link;
    struct job job;
    struct mail mail;
    request_step *work;
    request_step *next;
    request_step *in_turn;
    _Atomic(enum parking) parking;
    atomic_bool hurried;

    struct lane *lane; /* or NULL */
    struct list lane_link;
    size_t lane_bytes;
    size_t expected_bytes;
    size_t partition_bytes;
    request_step *build;
    struct pool *build_pool;

    bool finished;
    char *encoding_fault;
    struct kafka_frame output;
    struct tcp_message message;
    size_t decoded_bytes; /* counted in the budget for requests */
    size_t output_bytes;  /* in that for answers */
};

static inline struct flight *flight_of(const struct request *request)
{
    return CONTAINER_OF(request, struct flight, request);
}

/* Its context is the broker. */
extern const struct tcp_handler SESSION_HANDLER;

/* Starts no more requests, hurries those in flight, and closes after their answers. */
void session_stop(struct session *session);

/* Brings `decoded_bytes` up to what the request's arena has grown to. */
void session_count_memory(struct flight *flight);

/* The two halves of request_answer(). Any thread may run the first. */
void session_encode(struct flight *flight);
void session_send_encoded(struct flight *flight);

/* Sets what the flight counts for in its lane, if it has one. */
void lane_count(struct flight *flight, size_t bytes);

/* Sends `message`, which may be empty, after the answers to earlier requests. */
void session_finish(struct flight *flight);
