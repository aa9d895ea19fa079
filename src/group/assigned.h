/* One group in the broker-assigned protocol (KIP-848).
 *
 * Each change to the members, their subscriptions or their topics starts a new epoch of the group,
 * for which the assignor gives each member a target. A member moves there by its heartbeats: it is
 * first told to give up what it must, and reaches the epoch once it has; it gains a partition only
 * when nobody else holds it. Like the classic one, this is a pure state machine, and a zeroed
 * struct is an empty group. mixed.h lets classic members take part. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "group/call.h"

#define ASSIGNED_EPOCH_JOIN 0
#define ASSIGNED_EPOCH_LEAVE (-1)
#define ASSIGNED_EPOCH_AWAY (-2) /* a static member that means to come back */
#define ASSIGNED_EPOCH_FIRST 1   /* of a group that nobody has subscribed in yet */

struct assigned_topic {
    struct slice name;
    struct uuid id;
    int32_t partition_count;
};

/* All topics, in order of name. The version is not 0, and changes whenever they do. */
struct assigned_catalog {
    const struct assigned_topic *topics;
    size_t count;
    uint64_t version;
    struct map by_id;
};

struct holding {
    struct group_partition partition;
    int32_t since_epoch; /* a commit from that epoch on is the holder's own */
};

/* Both are in the order of group_partition_compare(). */
typedef VEC(struct group_partition) partition_set;
typedef VEC(struct holding) holding_set;

struct assigned_member {
    struct group_member who;         /* owns its texts; its partitions and names are unused */
    struct slice names;              /* that it subscribes to, in order, each with its size */
    struct slice protocols;          /* of a classic member, as in classic.h; otherwise null */
    const struct assignor *assignor; /* that it asks for, or NULL */
    VEC(uint32_t) topics;            /* what its subscription selects from the catalog, in order */
    uint64_t topics_hash;
    bool pattern_failed;
    bool touched; /* what assigned_save_member() writes at its index may have changed */

    int32_t previous_epoch;
    int32_t session_ms; /* of a classic member */
    int32_t rebalance_ms;
    int64_t expires_ms;
    int64_t deadline_ms; /* to let go of partitions, or for a classic member to join or to sync */
    partition_set target;
    holding_set owned;    /* as it was last told */
    holding_set revoking; /* taken from it, though it may still be at work on them */
};

struct assigned {
    int32_t epoch;
    int32_t target_epoch;
    bool outdated; /* the next heartbeat is to start a new epoch */
    uint64_t catalog_version;
    VEC(struct assigned_member *) members;
    struct map holders; /* of each partition that is owned or being revoked */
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
    struct error cause; /* of a refusal, in words; groups_beat() always gives one */
};

/* Whether the heartbeat makes sense, whatever the state of its group. */
enum group_outcome assigned_check(const struct assigned_beat *beat, struct error *cause);

/* `beat` has passed assigned_check(). */
enum group_outcome assigned_heartbeat(struct assigned *group, const struct assigned_beat *beat,
                                      const struct assigned_catalog *catalog, int64_t now_ms,
                                      struct arena *arena, struct assigned_answer *out);

/* Finds or makes the member that joins. A static one takes the place of its former self, which
 * must have left unless one of the two is classic. */
enum group_outcome assigned_admit(struct assigned *group, const struct group_member *who,
                                  bool is_classic, struct assigned_member **out);

/* Removes members of either protocol, on their own or an administrator's word. */
void assigned_leave(struct assigned *group, struct group_leavers leavers);

enum group_outcome assigned_check_commit(const struct assigned *group, struct group_caller caller,
                                         struct group_offsets offsets);
enum group_outcome assigned_check_fetch(const struct assigned *group, struct group_caller caller);

void assigned_tick(struct assigned *group, int64_t now_ms);
int64_t assigned_due_ms(const struct assigned *group);

/* ---- assigned_moves.c ---- */

/* Brings the members' `topics` up to date. */
void assigned_follow(struct assigned *group, const struct assigned_catalog *catalog);

/* Takes in what the member says of itself, and starts an epoch if that calls for one. True if its
 * subscription has changed. */
bool assigned_update(struct assigned *group, struct assigned_member *member,
                     const struct assigned_beat *beat, const struct assigned_catalog *catalog);

/* Moves the member towards its target, as far as `who`'s partitions allow. True if what it owns
 * has changed. */
bool assigned_reconcile(struct assigned *group, struct assigned_member *member,
                        const struct group_member *who, const struct assigned_catalog *catalog,
                        bool subscribed_anew);

void assigned_start_epoch(struct assigned *group);

/* ---- assigned_members.c ---- */

struct assigned_member *assigned_find(const struct assigned *group, struct slice id);
struct assigned_member *assigned_find_instance(const struct assigned *group,
                                               struct slice instance_id);

/* By its instance id if the caller has one. `*out` is also set for a caller that is fenced. */
enum group_outcome assigned_identify(const struct assigned *group, struct group_caller caller,
                                     struct assigned_member **out);

bool partition_set_has(const partition_set *set, struct group_partition partition);
const struct holding *holding_set_find(const holding_set *set, struct group_partition partition);

/* Never NULL. */
struct group_partition *holding_set_copy(const holding_set *set, struct arena *arena);

/* All the bytes that a member owns, in the order in which they are saved. */
#define ASSIGNED_TEXT_COUNT 8
struct slice *assigned_text(struct assigned_member *member, size_t index);

struct assigned_member *assigned_add(struct assigned *group);

/* Takes the member out of the group, and frees it. The last member takes its index. */
void assigned_remove(struct assigned *group, struct assigned_member *member);

/* Adds the partition at the end of `set`, one of the member's own. False if somebody holds it. */
bool assigned_hold(struct assigned *group, struct assigned_member *member, holding_set *set,
                   struct holding holding);

/* Lets others have these partitions. */
void assigned_release(struct assigned *group, holding_set *set);

/* Whether it has members, and all are classic. */
bool assigned_all_classic(const struct assigned *group);

/* Whether all members own their targets. */
bool assigned_is_stable(const struct assigned *group);

/* Whether a member subscribes to the topic. Call assigned_follow() first. */
bool assigned_reads(const struct assigned *group, const struct assigned_catalog *catalog,
                    struct uuid topic);

/* "Empty", "Assigning", "Reconciling" or "Stable". */
const char *assigned_state(const struct assigned *group);
struct group_member *assigned_describe(const struct assigned *group, struct arena *arena);
size_t assigned_bytes(const struct assigned *group);
void assigned_free(struct assigned *group);

/* ---- assigned_stored.c ---- */

/* The group and each member are saved apart, and may be loaded in any order. Loading starts the
 * member's session anew, for `session_ms` unless it is classic. */
void assigned_save(const struct assigned *group, struct buf *out);
void assigned_load(struct assigned *group, struct reader *r);
void assigned_save_member(const struct assigned_member *member, struct buf *out);
void assigned_load_member(struct assigned *group, struct reader *r, int64_t now_ms,
                          int64_t session_ms);

/* ---- subscription.c ---- */

/* See base/pattern.h. */
MUST_USE bool subscription_check_pattern(struct slice text, struct error *err);

/* Keeps what `who` gives of names and pattern. True if that is another subscription. */
bool subscription_update(struct assigned_member *member, const struct group_member *who);

/* Sets the member's `topics`, `topics_hash` and `pattern_failed`. `alike` is NULL, or a member that
 * is up to date, whose work is copied if it has the same subscription. */
void subscription_resolve(struct assigned_member *member, const struct assigned_catalog *catalog,
                          const struct assigned_member *alike);

/* Whether the member's `topics` hold this one. */
bool subscription_selects(const struct assigned_member *member,
                          const struct assigned_catalog *catalog, struct uuid topic);

/* NULL if there is none. */
const struct assigned_topic *assigned_catalog_find(const struct assigned_catalog *catalog,
                                                   struct slice name);

/* ---- assignors.c ---- */

/* NULL if there is none. */
const struct assignor *assignor_find(struct slice name);
const char *assignor_name(const struct assignor *assignor);

/* The one that most members ask for. */
const struct assignor *assignor_elect(const struct assigned *group);

/* Gives every member its target for the group's epoch, unless that is done. Their `topics` are up
 * to date with the catalog. */
void assignor_run(struct assigned *group, const struct assigned_catalog *catalog);
