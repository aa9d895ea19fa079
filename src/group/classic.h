/* One group in the classic protocol, in which a member that leads assigns the work.
 *
 *   Empty -> Preparing (members join) -> Completing (the leader assigns) -> Stable -> Preparing ...
 *
 * Eager and cooperative rebalancing differ only in what clients put in their metadata. This is a
 * pure state machine: it has no lock, I/O or randomness, and is told the time. A zeroed struct is
 * an empty group. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"
#include "base/vec.h"
#include "group/call.h"

enum classic_state {
    CLASSIC_EMPTY,
    CLASSIC_PREPARING,
    CLASSIC_COMPLETING,
    CLASSIC_STABLE,
};

/* A protocol with its metadata, or a member's id with its assignment. */
struct classic_pair {
    struct slice name;
    struct slice bytes;
};

struct classic_member {
    struct group_member who; /* owned; its `metadata` is unused */
    struct slice protocols;  /* names and metadata in order of preference, each with its size */
    int32_t session_ms;
    int32_t rebalance_ms;
    int64_t expires_ms;
    bool is_new;  /* it has been in no generation */
    bool waiting; /* for its join or sync to be answered, even if the connection has gone */
    bool owes_sync;
    struct group_wait *wait;
};

/* Somebody who was given an id to join with. */
struct classic_invitation {
    struct slice id;
    int64_t expires_ms;
};

struct classic {
    enum classic_state state;
    int32_t generation;
    struct slice protocol_type;
    struct slice protocol;
    struct classic_member *leader;
    VEC(struct classic_member *) members;
    VEC(struct classic_invitation) invitations;
    int64_t deadline_ms;     /* for all to join, or to sync */
    int64_t gather_until_ms; /* a group that was empty waits for more members; otherwise 0 */
    bool unsaved;            /* it has changed in a way that a restart must not undo */
};

struct classic_join {
    struct group_member who; /* the id is empty on a first attempt */
    struct slice new_id;     /* for such a member */
    bool must_know_id;       /* it is to be told its id, and to join again with that */
    bool can_skip_assignment;
    int32_t session_ms;
    int32_t rebalance_ms;
    int64_t gather_ms; /* the initial rebalance delay */
    struct slice protocol_type;
    const struct classic_pair *protocols;
    size_t protocol_count;
};

struct classic_sync {
    struct group_caller caller;
    struct slice protocol_type; /* each is checked unless it is null */
    struct slice protocol;
    const struct classic_pair *assignments;
    size_t assignment_count;
};

/* These answer `wait` now or during a later call. */
void classic_join(struct classic *group, const struct classic_join *join, int64_t now_ms,
                  struct group_wait *wait);
void classic_sync(struct classic *group, const struct classic_sync *sync, int64_t now_ms,
                  struct group_wait *wait);

enum group_outcome classic_heartbeat(struct classic *group, struct group_caller caller,
                                     int64_t now_ms);
void classic_leave(struct classic *group, struct group_leavers leavers, int64_t now_ms);

/* Has all members join again. */
void classic_start_rebalance(struct classic *group, int64_t now_ms);

/* Whether the caller may commit offsets. It counts as a heartbeat. */
enum group_outcome classic_check_commit(struct classic *group, struct group_caller caller,
                                        int64_t now_ms);

/* Likewise inside a transaction, which may commit at any stage of a rebalance. */
enum group_outcome classic_check_staging(const struct classic *group, struct group_caller caller);

/* Acts on the timeouts that have passed. */
void classic_tick(struct classic *group, int64_t now_ms);

/* When classic_tick() next has work, or GROUP_NEVER. */
int64_t classic_due_ms(const struct classic *group);

/* ---- classic_members.c ---- */

struct classic_member *classic_find(const struct classic *group, struct slice id);
struct classic_member *classic_find_instance(const struct classic *group, struct slice instance_id);

/* By its instance id if the caller has one. `*out` is also set for a caller that is fenced. */
enum group_outcome classic_identify(const struct classic *group, struct group_caller caller,
                                    struct classic_member **out);

/* Sets a member's `protocols`. True if they have changed. */
bool classic_keep_offers(struct slice *protocols, const struct classic_join *join);

/* The metadata for one of a member's `protocols`. Null if it does not offer that one. */
struct slice classic_offer(struct slice protocols, struct slice protocol);
struct classic_pair classic_first_offer(struct slice protocols);

bool classic_contradicts(const struct classic_sync *sync, struct slice protocol_type,
                         struct slice protocol);

/* Whether all members offer it. */
bool classic_all_offer(const struct classic *group, struct slice protocol);

/* Among the protocols that all offer, the one that most prefer. */
struct slice classic_vote(const struct classic *group);

/* Copies of all members, with their metadata for the group's protocol. */
struct group_member *classic_describe(const struct classic *group, struct arena *arena);

size_t classic_bytes(const struct classic *group);

/* Loading starts each member's session anew, and a rebalance that was under way. */
void classic_save(const struct classic *group, struct buf *out);
void classic_load(struct classic *group, struct reader *r, int64_t now_ms);

void classic_member_free(struct classic_member *member);

/* Nobody may be waiting. Leaves an empty group. */
void classic_free(struct classic *group);
