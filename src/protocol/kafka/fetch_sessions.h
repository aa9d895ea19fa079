/* Fetch sessions (KIP-227). A session remembers which partitions a client follows, so that requests
 * and answers name only those that changed. It is a cache: a client that gets none, or loses one,
 * sends whole requests. No I/O; one thread. */
#pragma once

#include "protocol/kafka/api_fetch.h"

#define FETCH_SESSIONS_MAX 1000
#define FETCH_SESSIONS_BYTES_MAX (32 * MIB) /* together; a partition takes about 170 bytes */

/* At either limit, a session that was unused for this long gives way. Others never do, so that too
 * many clients do not keep evicting each other. */
#define FETCH_SESSION_IDLE_MS 120000

struct fetch_sessions;

struct fetch_sessions *fetch_sessions_open(void);
void fetch_sessions_close(struct fetch_sessions *sessions);

struct fetch_call {
    const struct fetch_request *question;
    bool by_id; /* the request's version names topics by id */
    int64_t now_ms;

    /* A small request can stand for very many partitions. Past this many, its session ends. */
    size_t partitions_max;
};

/* All the partitions that a request is about. */
struct fetch_plan {
    const struct fetch_topic *topics;
    size_t topic_count;
    size_t partition_count;

    /* One for each of those partitions, which are to be read by rising turn, so that each comes
     * first some time. NULL to read them as they are listed. */
    const uint64_t *turns;
};

/* Applies the request to its session, if it has one. Returns Kafka's code for the whole request.
 * The plan borrows from the request and from `arena`. */
int16_t fetch_sessions_begin(struct fetch_sessions *sessions, struct fetch_call call,
                             struct arena *arena, struct fetch_plan *out);

/* `answer` has every partition of the plan, in its order. This opens the session that the request
 * asked for, or else takes out of the answer what the client knows already. */
void fetch_sessions_end(struct fetch_sessions *sessions, struct fetch_call call,
                        struct fetch_response *answer);

/* In place of that, if the client has gone. */
void fetch_sessions_abandon(struct fetch_sessions *sessions, struct fetch_call call);
