/* The insides of the coordinator, for the files of this folder. All of it needs the lock. */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "base/thread.h"
#include "group/groups.h"
#include "topic/topic.h"

struct groups {
    struct groups_options options;
    pthread_t timer;

    /* Held while writes are queued, so that they take effect in the order of their checks. It is
     * recursive since a log that has stopped answers on the caller's thread. */
    pthread_mutex_t lock;
    pthread_cond_t wake; /* of the timer, and of closing */
    struct map by_id;
    size_t member_bytes;
    size_t offset_bytes;
    size_t writes; /* that are not answered */
    int64_t due_ms;
    bool stopping;

    struct assigned_catalog catalog;
    struct arena catalog_arena;
    int64_t catalog_ms; /* when it was made */
};

/* It exists from the moment that a commit is queued, so that a later deletion finds it. */
struct kept_offset {
    struct group_offset value; /* owns its metadata */
    bool present;              /* `value` is durable */
    int64_t committed_ms;
    int64_t retention_ms;
    size_t writes;
};

struct group {
    struct groups *groups;
    struct slice id;

    /* At most one of the two has members. */
    struct classic classic;
    struct assigned assigned;
    bool is_assigned;    /* its present or last members speak that protocol */
    bool saved_occupied; /* as such a group, it was last saved with members */

    struct map offsets;     /* by partition */
    int64_t empty_since_ms; /* wall time; 0 while it has members, or if it never had any */
    int64_t due_ms;
    size_t member_bytes;
    size_t writes;
    bool save_failed; /* so the members are saved again before the next commit */
    bool deleting;    /* it goes once its writes are durable, unless it is used again */
};

static inline int64_t groups_now_ms(const struct groups *groups)
{
    return clock_steady_ms(groups->options.clock);
}

/* ---- groups.c ---- */

struct group *group_new(struct groups *groups, struct slice id);
void group_free(struct group *group);

/* Finds or makes a group that is about to gain a member or an offset. */
enum group_outcome groups_use(struct groups *groups, struct slice id, struct group **out);

bool group_has_members(const struct group *group);

/* After a change to the members: counts them, saves them, and sets the timer. */
void group_settle(struct group *group);

/* ---- offsets.c ---- */

struct kept_offset *group_keep_offset(struct group *group, struct group_partition partition);

/* Takes `value` as durable, or its absence if it is NULL. */
void group_set_offset(struct group *group, struct kept_offset *kept,
                      const struct kept_offset *value);

/* Frees it if it has no value and awaits none. */
void group_drop_unused_offset(struct group *group, struct kept_offset *kept);

size_t group_offset_bytes(const struct group *group, struct slice metadata);

/* Removes the offsets that have expired, and the group if it then holds nothing. */
void group_sweep(struct group *group);

/* ---- stored.c ---- */

/* Changes to one group that become durable together. */
struct group_write;

struct group_write *group_write_new(struct group *group);

/* A NULL value deletes. */
void group_write_offset(struct group_write *write, struct group_partition partition,
                        const struct kept_offset *value);
void group_write_members(struct group_write *write);
void group_write_deletion(struct group_write *write);

/* Takes the write. `wait` may be NULL. */
void group_write_submit(struct group_write *write, struct group_wait *wait);

MUST_USE bool groups_load(struct groups *groups, struct error *err);
