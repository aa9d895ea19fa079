/* One group in the broker-assigned protocol (KIP-848).
 *
 * Each change to the members, their subscriptions or their topics starts a new epoch of the group,
 * for which the assignor gives each member a target. A member moves there by its heartbeats: it is
 * first told to give up what it must, and reaches the epoch once it has; it gains a partition only
 * when nobody else holds it. Like the classic one, this is a pure state machine, and a zeroed
 * struct is an empty group. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "group/call.h"

#define ASSIGNED_EPOCH_JOIN 0
#define ASSIGNED_EPOCH_LEAVE (-1)
#define ASSIGNED_EPOCH_AWAY (-2) /* a static member that means to come back */

struct assigned_topic {
    struct slice name;
    struct uuid id;
    int32_t partition_count;
};

/* All topics, in order of name. The version changes whenever they do. */
struct assigned_catalog {
    const struct assigned_topic *topics;
    size_t count;
    uint64_t version;
};

/* In the order of group_partition_compare(). */
typedef VEC(struct group_partition) partition_set;

struct assigned_member {
    struct group_member who;         /* owns its texts; its partitions and names are unused */
    struct slice names;              /* of the topics that it subscribes to, each with its size */
    const struct assignor *assignor; /* that it asks for, or NULL */
    VEC(uint32_t) topics;            /* what its subscription selects from the catalog, in order */
    uint64_t topics_hash;
    bool pattern_failed;

    int32_t previous_epoch;
    int32_t rebalance_ms;
    int64_t expires_ms;
    int64_t revoke_by_ms;
    partition_set target;
    partition_set owned;    /* as it was last told */
    partition_set revoking; /* taken from it, though it may still be at work on them */
};

struct assigned {
    int32_t epoch;
    int32_t target_epoch;
    uint64_t catalog_version;
    VEC(struct assigned_member *) members;
    struct map holders; /* of each partition that is owned or being revoked */
    struct map read;    /* the ids of the topics that the target covers */
};

/* What is null, or -1, has not changed since the member's last heartbeat. */
struct assigned_beat {
    struct group_member who; /* with its epoch, subscription, and the partitions that it owns */
    struct slice assignor;
    int32_t rebalance_ms;
    int64_t session_ms;
};

struct assigned_answer {
    int32_t epoch;
    struct group_partition *partitions; /* NULL if they have not changed */
    size_t partition_count;
    struct error cause; /* of some refusals, in words; otherwise the message is empty */
};

/* Whether the heartbeat makes sense, whatever the state of its group. */
enum group_outcome assigned_check(const struct assigned_beat *beat, struct error *cause);

/* `beat` has passed assigned_check(). */
enum group_outcome assigned_heartbeat(struct assigned *group, const struct assigned_beat *beat,
                                      const struct assigned_catalog *catalog, int64_t now_ms,
                                      struct arena *arena, struct assigned_answer *out);

enum group_outcome assigned_check_commit(const struct assigned *group, struct group_caller caller);

void assigned_tick(struct assigned *group, int64_t now_ms);
int64_t assigned_due_ms(const struct assigned *group);

/* ---- assigned_members.c ---- */

struct assigned_member *assigned_find(const struct assigned *group, struct slice id);
bool partition_set_has(const partition_set *set, struct group_partition partition);

/* Takes the member out of the group, and frees it. */
void assigned_remove(struct assigned *group, struct assigned_member *member);

/* Lets others have these partitions. */
void assigned_release(struct assigned *group, partition_set *set);

/* "Empty", "Assigning", "Reconciling" or "Stable". */
const char *assigned_state(const struct assigned *group);
struct group_member *assigned_describe(const struct assigned *group, struct arena *arena);
size_t assigned_bytes(const struct assigned *group);
void assigned_free(struct assigned *group);

/* ---- subscription.c ---- */

/* A pattern is PCRE2's, and must match a whole name. */
MUST_USE bool subscription_check_pattern(struct slice pattern, struct error *err);

/* Sets the member's `topics`, `topics_hash` and `pattern_failed`. `alike` is NULL, or a member that
 * is up to date, whose work is copied if it has the same subscription. */
void subscription_resolve(struct assigned_member *member, const struct assigned_catalog *catalog,
                          const struct assigned_member *alike);

/* ---- assignors.c ---- */

/* NULL if there is none. */
const struct assignor *assignor_find(struct slice name);

/* The one that most members ask for. */
const char *assignor_name(const struct assigned *group);

/* Gives every member a new target. Their `topics` are up to date with the catalog. */
void assignor_run(struct assigned *group, const struct assigned_catalog *catalog);
