/* Classic consumers in a broker-assigned group, so that an application can change its protocol one
 * member at a time. A classic group turns into a broker-assigned one when the first member of that
 * protocol joins, and back when the last has gone.
 *
 * Meanwhile a classic member's join stands for a heartbeat, its sync fetches what it owns, and its
 * heartbeat tells it to join whenever it has something to give up or to gain. Its generation is its
 * epoch, and nobody leads. All of this is as pure as the two state machines. */
#pragma once

#include "group/assigned.h"
#include "group/classic.h"
#include "group/consumer_format.h"

struct mixed_context {
    const struct assigned_catalog *catalog;
    const struct consumer_format *format;
    int64_t now_ms;
};

/* These answer `wait` at once. */
void mixed_join(struct assigned *group, const struct classic_join *join,
                struct mixed_context context, struct group_wait *wait);
void mixed_sync(struct assigned *group, const struct classic_sync *sync,
                struct mixed_context context, struct group_wait *wait);

enum group_outcome mixed_heartbeat(struct assigned *group, struct group_caller caller,
                                   int64_t now_ms);

/* Moves the members of `from`, with what they own, into the empty `to`. Those that wait are told to
 * join again. If that would lose something it fails, and changes nothing. */
MUST_USE bool mixed_upgrade(struct classic *from, struct assigned *to, struct mixed_context context,
                            struct error *err);

/* The reverse, once assigned_all_classic(). They rebalance unless all is as it should be. */
void mixed_downgrade(struct assigned *from, struct classic *to, struct mixed_context context);

/* ---- For the two files ---- */

/* What a classic member's metadata says, as a heartbeat would. False if it is malformed. */
MUST_USE bool mixed_read_beat(struct slice metadata, struct mixed_context context,
                              struct arena *arena, struct assigned_beat *out);

/* Those that exist, in order. Never NULL. */
struct group_partition *mixed_resolve(struct named_partitions named,
                                      const struct assigned_catalog *catalog, struct arena *arena,
                                      size_t *count);

/* What a classic member owns, in the bytes that it reads. */
struct slice mixed_assignment(const struct assigned_member *member, struct mixed_context context,
                              struct arena *arena);
