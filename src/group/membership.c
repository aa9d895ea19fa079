/* Members' calls: the coordinator checks its limits, and passes them to the group's machine. */
#include "base/hash.h"
#include "base/utf8.h"
#include "group/state.h"

#define ID_PREFIX_BYTES_MAX 255

static struct slice new_member_id(const struct group_member *who, struct arena *arena)
{
    char uuid[UUID_TEXT_BYTES];
    uuid_format(uuid_random(), uuid);
    struct slice prefix = who->instance_id.data ? who->instance_id : who->client_id;
    prefix = utf8_valid(prefix) ? utf8_truncate(prefix, ID_PREFIX_BYTES_MAX) : SLICE_NULL;
    return slice_of_text(arena_format(arena, "%.*s-%s", SLICE_PRINT(prefix), uuid));
}

static size_t bytes_of(const struct classic_pair *pairs, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += pairs[i].name.size + pairs[i].bytes.size;
    return bytes;
}

/* A group may go on with as much as it has, so that those at work survive a full server. */
static bool has_room(const struct groups *groups, size_t had_bytes, size_t wanted_bytes)
{
    return wanted_bytes <= had_bytes ||
           groups->member_bytes + wanted_bytes - had_bytes <= GROUPS_MEMBER_BYTES_MAX;
}

static enum group_outcome check_join(struct groups *groups, struct slice id,
                                     const struct classic_join *join, struct group **group)
{
    if (id.size == 0)
        return GROUP_INVALID_ID;
    if (join->session_ms < groups->options.session_ms_min ||
        join->session_ms > GROUP_SESSION_MS_MAX)
        return GROUP_INVALID_SESSION_TIMEOUT;
    size_t bytes = bytes_of(join->protocols, join->protocol_count);
    if (join->protocol_count > GROUP_PROTOCOLS_MAX || bytes > GROUP_MEMBER_BYTES_MAX ||
        join->who.instance_id.size > GROUP_NAME_BYTES_MAX ||
        join->protocol_type.size > GROUP_NAME_BYTES_MAX)
        return GROUP_INVALID;
    *group = map_get(&groups->by_id, id);
    if (*group == NULL && join->who.id.size > 0)
        return GROUP_UNKNOWN_MEMBER;
    if (*group && (*group)->assigned.members.count > 0)
        return GROUP_INCONSISTENT_PROTOCOL;
    const struct classic_member *known =
        *group ? classic_find(&(*group)->classic, join->who.id) : NULL;
    if (!has_room(groups, known ? known->protocols.size : 0, MAX(bytes, 1)))
        return GROUP_FULL;
    return groups_use(groups, id, group);
}

void groups_join(struct groups *groups, struct slice id, struct classic_join join,
                 struct group_wait *wait)
{
    join.new_id = new_member_id(&join.who, &wait->arena);
    join.gather_ms = groups->options.gather_ms;
    pthread_mutex_lock(&groups->lock);
    struct group *group;
    enum group_outcome outcome = check_join(groups, id, &join, &group);
    if (outcome == GROUP_OK) {
        classic_join(&group->classic, &join, groups_now_ms(groups), wait);
        group->is_assigned &= classic_due_ms(&group->classic) == GROUP_NEVER; /* unless it got in */
        group_settle(group);
    } else {
        wait->member_id = arena_copy(&wait->arena, join.who.id);
        group_wait_answer(wait, outcome);
    }
    pthread_mutex_unlock(&groups->lock);
}

static enum group_outcome find_joined(struct groups *groups, struct slice id, struct group **out)
{
    *out = map_get(&groups->by_id, id);
    if (id.size == 0)
        return GROUP_INVALID_ID;
    return *out ? GROUP_OK : GROUP_UNKNOWN_MEMBER;
}

static enum group_outcome check_assignments(const struct groups *groups,
                                            const struct classic_sync *sync)
{
    if (sync->assignment_count > GROUP_MEMBERS_MAX)
        return GROUP_INVALID;
    for (size_t i = 0; i < sync->assignment_count; i++)
        if (sync->assignments[i].bytes.size > GROUP_MEMBER_BYTES_MAX)
            return GROUP_INVALID;
    return has_room(groups, 0, bytes_of(sync->assignments, sync->assignment_count)) ? GROUP_OK
                                                                                    : GROUP_FULL;
}

void groups_sync(struct groups *groups, struct slice id, const struct classic_sync *sync,
                 struct group_wait *wait)
{
    pthread_mutex_lock(&groups->lock);
    struct group *group;
    enum group_outcome outcome = find_joined(groups, id, &group);
    if (outcome == GROUP_OK)
        outcome = check_assignments(groups, sync);
    if (outcome == GROUP_OK) {
        classic_sync(&group->classic, sync, groups_now_ms(groups), wait);
        group_settle(group);
    } else {
        group_wait_answer(wait, outcome);
    }
    pthread_mutex_unlock(&groups->lock);
}

/* It only puts a timeout off, so the group needs no settling. */
enum group_outcome groups_heartbeat(struct groups *groups, struct slice id,
                                    struct group_caller caller)
{
    pthread_mutex_lock(&groups->lock);
    struct group *group;
    enum group_outcome outcome = find_joined(groups, id, &group);
    if (outcome == GROUP_OK)
        outcome = classic_heartbeat(&group->classic, caller, groups_now_ms(groups));
    pthread_mutex_unlock(&groups->lock);
    return outcome;
}

enum group_outcome groups_leave(struct groups *groups, struct slice id, struct group_caller caller)
{
    pthread_mutex_lock(&groups->lock);
    struct group *group;
    enum group_outcome outcome = find_joined(groups, id, &group);
    if (outcome == GROUP_OK)
        outcome = classic_leave(&group->classic, caller, groups_now_ms(groups));
    if (outcome == GROUP_OK)
        group_settle(group);
    pthread_mutex_unlock(&groups->lock);
    return outcome;
}

static int compare_topics(const void *a, const void *b)
{
    return slice_compare(((const struct assigned_topic *)a)->name,
                         ((const struct assigned_topic *)b)->name);
}

static void refresh_catalog(struct groups *groups)
{
    struct topic_list all = topics_list(groups->options.topics);
    struct arena *arena = &groups->catalog_arena;
    arena_free(arena);
    struct assigned_topic *topics = arena_alloc(arena, all.count, sizeof *topics);
    uint64_t version = 1;
    for (size_t i = 0; i < all.count; i++) {
        const struct topic_identity *identity = topic_identity(all.items[i]);
        struct group_partition end = {identity->uuid, topic_partition_count(all.items[i])};
        topics[i] = (struct assigned_topic){arena_copy(arena, slice_of_text(identity->name)),
                                            end.topic, end.index};
        version = hash_bytes(version, MAP_KEY(end));
    }
    vec_sort(topics, all.count, sizeof *topics, compare_topics);
    groups->catalog = (struct assigned_catalog){topics, all.count, version};
    groups->catalog_ms = groups_now_ms(groups);
    topic_list_free(&all);
}

static enum group_outcome find_assigned(struct groups *groups, struct slice id,
                                        const struct group_member *who, struct group **group,
                                        struct error *cause)
{
    *group = map_get(&groups->by_id, id);
    if (*group && (*group)->classic.state != CLASSIC_EMPTY) {
        error_set(cause, ERROR_CONFLICT,
                  "the group's members use the classic protocol; stop them all before changing it");
        return GROUP_NOT_FOUND;
    }
    struct assigned_member *known = *group ? assigned_find(&(*group)->assigned, who->id) : NULL;
    size_t bytes = who->pattern.size + (known == NULL);
    for (size_t i = 0; i < who->name_count; i++)
        bytes += who->names[i].size;
    if (who->epoch >= 0 &&
        !has_room(groups, known ? known->names.size + known->who.pattern.size : 0, bytes))
        return GROUP_FULL;
    if (who->epoch != ASSIGNED_EPOCH_JOIN)
        return *group ? GROUP_OK : GROUP_UNKNOWN_MEMBER;
    enum group_outcome outcome = groups_use(groups, id, group);
    if (outcome == GROUP_OK) {
        classic_free(&(*group)->classic);
        (*group)->is_assigned = true;
    }
    return outcome;
}

enum group_outcome groups_beat(struct groups *groups, struct slice id, struct assigned_beat beat,
                               struct arena *arena, struct assigned_answer *out)
{
    *out = (struct assigned_answer){0};
    beat.session_ms = groups->options.assigned_session_ms;
    if (id.size == 0) {
        error_set(&out->cause, ERROR_INVALID, "a group's id cannot be empty");
        return GROUP_INVALID;
    }
    enum group_outcome outcome = assigned_check(&beat, &out->cause);
    if (outcome != GROUP_OK)
        return outcome;
    pthread_mutex_lock(&groups->lock);
    struct group *group;
    outcome = find_assigned(groups, id, &beat.who, &group, &out->cause);
    if (outcome == GROUP_OK) {
        int64_t now_ms = groups_now_ms(groups);
        if (beat.who.epoch == ASSIGNED_EPOCH_JOIN ||
            now_ms - groups->catalog_ms >= GROUPS_CATALOG_MS)
            refresh_catalog(groups);
        outcome = assigned_heartbeat(&group->assigned, &beat, &groups->catalog, now_ms, arena, out);
        group_settle(group);
    }
    pthread_mutex_unlock(&groups->lock);
    return outcome;
}

int32_t groups_heartbeat_ms(const struct groups *groups)
{
    return groups->options.assigned_heartbeat_ms;
}
