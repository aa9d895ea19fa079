/* Committing, reading, deleting and expiring offsets. */
#include "group/state.h"

size_t group_offset_bytes(const struct group *group, struct slice metadata)
{
    return GROUP_OFFSET_BYTES + group->id.size + metadata.size;
}

struct kept_offset *group_keep_offset(struct group *group, struct group_partition partition)
{
    struct kept_offset *kept = map_get(&group->offsets, MAP_KEY(partition));
    if (kept == NULL) {
        kept = mem_zeroed(1, sizeof *kept);
        kept->value.partition = partition;
        map_put(&group->offsets, MAP_KEY(partition), kept);
        group->groups->offset_bytes += group_offset_bytes(group, SLICE_NULL);
    }
    return kept;
}

void group_set_offset(struct group *group, struct kept_offset *kept,
                      const struct kept_offset *value)
{
    group->groups->offset_bytes -= kept->value.metadata.size;
    group_keep(&kept->value.metadata, value ? value->value.metadata : SLICE_NULL);
    group->groups->offset_bytes += kept->value.metadata.size;
    kept->present = value != NULL;
    if (value == NULL)
        return;
    kept->value.offset = value->value.offset;
    kept->value.leader_epoch = value->value.leader_epoch;
    kept->committed_ms = value->committed_ms;
    kept->retention_ms = value->retention_ms;
}

void group_drop_unused_offset(struct group *group, struct kept_offset *kept)
{
    if (kept->present || kept->writes > 0)
        return;
    group->groups->offset_bytes -= group_offset_bytes(group, SLICE_NULL);
    free(map_remove(&group->offsets, MAP_KEY(kept->value.partition)));
}

/* An offset that takes no more room than the one it replaces is accepted even at the limit. */
static enum group_outcome check_room(const struct group *group, const struct group_offset *offset)
{
    if (offset->metadata.size > GROUP_OFFSET_METADATA_BYTES_MAX)
        return GROUP_METADATA_TOO_LARGE;
    const struct kept_offset *kept = map_get(&group->offsets, MAP_KEY(offset->partition));
    if (kept && offset->metadata.size <= kept->value.metadata.size)
        return GROUP_OK;
    size_t after = group->groups->offset_bytes + group_offset_bytes(group, offset->metadata);
    return after > GROUPS_OFFSET_BYTES_MAX ? GROUP_OFFSETS_FULL : GROUP_OK;
}

static enum group_outcome check_commit(struct groups *groups, struct slice id,
                                       struct group_caller caller, struct group **group)
{
    if (caller.generation >= 0 && map_get(&groups->by_id, id) == NULL)
        return GROUP_NOT_FOUND;
    enum group_outcome outcome = groups_use(groups, id, group);
    if (outcome != GROUP_OK)
        return outcome;
    if ((*group)->assigned.members.count > 0)
        return assigned_check_commit(&(*group)->assigned, caller);
    return classic_check_commit(&(*group)->classic, caller, groups_now_ms(groups));
}

void groups_commit(struct groups *groups, struct slice id, struct group_caller caller,
                   struct group_offsets offsets, int64_t retention_ms, struct group_wait *wait)
{
    struct kept_offset value = {.committed_ms = clock_wall_ms(groups->options.clock),
                                .retention_ms = retention_ms};
    pthread_mutex_lock(&groups->lock);
    struct group *group;
    enum group_outcome outcome = check_commit(groups, id, caller, &group);
    if (outcome == GROUP_OK) {
        if (group->save_failed)
            group_settle(group);
        struct group_write *write = group_write_new(group);
        for (size_t i = 0; i < offsets.count; i++) {
            value.value = offsets.items[i];
            offsets.items[i].outcome = check_room(group, &value.value);
            if (offsets.items[i].outcome == GROUP_OK)
                group_write_offset(write, value.value.partition, &value);
        }
        group_write_submit(write, wait);
    } else {
        group_wait_answer(wait, outcome);
    }
    pthread_mutex_unlock(&groups->lock);
}

static struct group_offset copy_offset(const struct kept_offset *kept, struct arena *arena)
{
    struct group_offset copy = kept->value;
    copy.metadata = arena_copy(arena, copy.metadata);
    return copy;
}

void groups_find_offset(struct groups *groups, struct slice id, struct arena *arena,
                        struct group_offset *offset)
{
    pthread_mutex_lock(&groups->lock);
    const struct group *group = map_get(&groups->by_id, id);
    const struct kept_offset *kept =
        group ? map_get(&group->offsets, MAP_KEY(offset->partition)) : NULL;
    if (kept && kept->present)
        *offset = copy_offset(kept, arena);
    else
        *offset = (struct group_offset){offset->partition, .offset = -1, .leader_epoch = -1};
    pthread_mutex_unlock(&groups->lock);
}

struct group_offsets groups_list_offsets(struct groups *groups, struct slice id,
                                         struct arena *arena)
{
    struct group_offsets all = {0};
    pthread_mutex_lock(&groups->lock);
    const struct group *group = map_get(&groups->by_id, id);
    if (group) {
        all.items = arena_alloc(arena, group->offsets.count, sizeof *all.items);
        size_t cursor = 0;
        for (const struct kept_offset *kept; (kept = map_next(&group->offsets, &cursor));)
            if (kept->present)
                all.items[all.count++] = copy_offset(kept, arena);
    }
    pthread_mutex_unlock(&groups->lock);
    vec_sort(all.items, all.count, sizeof *all.items, group_partition_compare);
    return all;
}

/* Other kinds of groups, such as Kafka Connect's, do not say what they read. */
static bool tells_subscriptions(const struct group *group)
{
    return group->is_assigned ||
           slice_equal(group->classic.protocol_type, SLICE_LITERAL("consumer"));
}

static bool members_read(const struct group *group, const struct topic *topic)
{
    const struct classic *classic = &group->classic;
    struct slice name = slice_of_text(topic_identity(topic)->name);
    for (size_t i = 0; i < classic->members.count; i++) {
        struct slice metadata = classic_metadata(classic->members.items[i], classic->protocol);
        if (!tells_subscriptions(group) || group->groups->options.subscribes(metadata, name))
            return true;
    }
    return map_get(&group->assigned.read, MAP_KEY(topic_identity(topic)->uuid)) != NULL;
}

enum topic_use {
    TOPIC_DELETED,
    TOPIC_UNREAD,
    TOPIC_READ,
};

/* `known` remembers the answers, since a topic has many partitions and a group many members. */
static enum topic_use use_of(const struct group *group, struct uuid id, struct map *known)
{
    static const enum topic_use uses[] = {TOPIC_DELETED, TOPIC_UNREAD, TOPIC_READ};
    const enum topic_use *use = map_get(known, MAP_KEY(id));
    if (use)
        return *use;
    use = &uses[TOPIC_DELETED];
    struct topic *topic = topics_find_by_uuid(group->groups->options.topics, id);
    if (topic) {
        use = &uses[members_read(group, topic) ? TOPIC_READ : TOPIC_UNREAD];
        topic_release(topic);
    }
    map_put(known, MAP_KEY(id), (void *)use);
    return *use;
}

void groups_delete_offsets(struct groups *groups, struct slice id, struct group_offsets offsets,
                           struct group_wait *wait)
{
    pthread_mutex_lock(&groups->lock);
    struct group *group = map_get(&groups->by_id, id);
    if (group == NULL) {
        group_wait_answer(wait, id.size > 0 ? GROUP_NOT_FOUND : GROUP_INVALID_ID);
    } else if (group_has_members(group) && !tells_subscriptions(group)) {
        group_wait_answer(wait, GROUP_NOT_EMPTY);
    } else {
        struct group_write *write = group_write_new(group);
        struct map known = {0};
        for (size_t i = 0; i < offsets.count; i++) {
            struct group_offset *offset = &offsets.items[i];
            bool is_read = use_of(group, offset->partition.topic, &known) == TOPIC_READ;
            offset->outcome = is_read ? GROUP_SUBSCRIBED : GROUP_OK;
            if (!is_read && map_get(&group->offsets, MAP_KEY(offset->partition)))
                group_write_offset(write, offset->partition, NULL);
        }
        map_free(&known);
        group_write_submit(write, wait);
    }
    pthread_mutex_unlock(&groups->lock);
}

void groups_delete(struct groups *groups, struct slice id, struct group_wait *wait)
{
    pthread_mutex_lock(&groups->lock);
    struct group *group = map_get(&groups->by_id, id);
    if (group == NULL || group_has_members(group)) {
        group_wait_answer(wait, group ? GROUP_NOT_EMPTY : GROUP_NOT_FOUND);
    } else {
        struct group_write *write = group_write_new(group);
        size_t cursor = 0;
        for (const struct kept_offset *kept; (kept = map_next(&group->offsets, &cursor));)
            group_write_offset(write, kept->value.partition, NULL);
        group_write_deletion(write);
        group_write_submit(write, wait);
    }
    pthread_mutex_unlock(&groups->lock);
}

static bool has_expired(const struct group *group, const struct kept_offset *kept, int64_t now_ms)
{
    if (kept->retention_ms >= 0)
        return now_ms - kept->committed_ms >= kept->retention_ms;
    return now_ms - MAX(kept->committed_ms, group->empty_since_ms) >=
           group->groups->options.retention_ms;
}

void group_sweep(struct group *group)
{
    int64_t now_ms = clock_wall_ms(group->groups->options.clock);
    struct group_write *write = group_write_new(group);
    struct map known = {0};
    size_t left = 0;
    size_t cursor = 0;
    for (const struct kept_offset *kept; (kept = map_next(&group->offsets, &cursor));) {
        enum topic_use use = use_of(group, kept->value.partition.topic, &known);
        if (kept->writes == 0 &&
            (use == TOPIC_DELETED || (use == TOPIC_UNREAD && has_expired(group, kept, now_ms))))
            group_write_offset(write, kept->value.partition, NULL);
        else
            left++;
    }
    map_free(&known);
    if (left == 0 && !group_has_members(group) && group->classic.invitations.count == 0)
        group_write_deletion(write);
    group_write_submit(write, NULL);
}
