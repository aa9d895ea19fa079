/* Looking at the members of a broker-assigned group, and removing them. */
#include "base/reader.h"
#include "group/assigned.h"

/* What a partition costs in the map of holders and in a member's sets. */
#define PARTITION_BYTES 128

struct assigned_member *assigned_find(const struct assigned *group, struct slice id)
{
    for (size_t i = 0; i < group->members.count; i++)
        if (slice_equal(group->members.items[i]->who.id, id))
            return group->members.items[i];
    return NULL;
}

bool partition_set_has(const partition_set *set, struct group_partition partition)
{
    return set->count > 0 &&
           bsearch(&partition, set->items, set->count, sizeof partition, group_partition_compare);
}

void assigned_release(struct assigned *group, partition_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        map_remove(&group->holders, MAP_KEY(set->items[i]));
    VEC_FREE(set);
}

void assigned_remove(struct assigned *group, struct assigned_member *member)
{
    size_t index = group->members.count - 1;
    while (group->members.items[index] != member)
        index--;
    VEC_REMOVE(&group->members, index, 1);
    group->epoch++;
    assigned_release(group, &member->owned);
    assigned_release(group, &member->revoking);
    VEC_FREE(&member->target);
    VEC_FREE(&member->topics);
    struct group_member *who = &member->who;
    struct slice *texts[] = {&who->id,   &who->instance_id, &who->client_id, &who->host,
                             &who->rack, &who->pattern,     &member->names};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        group_keep(texts[i], SLICE_NULL);
    free(member);
    if (group->members.count == 0) {
        map_free(&group->holders);
        map_free(&group->read);
    }
}

const char *assigned_state(const struct assigned *group)
{
    if (group->members.count == 0)
        return "Empty";
    if (group->epoch != group->target_epoch)
        return "Assigning";
    for (size_t i = 0; i < group->members.count; i++) {
        const struct assigned_member *member = group->members.items[i];
        if (member->who.epoch != group->epoch || member->owned.count != member->target.count)
            return "Reconciling";
    }
    return "Stable";
}

static void copy_names(struct slice names, struct arena *arena, struct group_member *out)
{
    size_t count = 0;
    for (struct reader r = reader_of(names); r.left > 0; count++)
        reader_sized(&r);
    struct slice *copies = arena_alloc(arena, count, sizeof *copies);
    struct reader r = reader_of(arena_copy(arena, names));
    for (size_t i = 0; i < count; i++)
        copies[i] = reader_sized(&r);
    out->names = copies;
    out->name_count = count;
}

struct group_member *assigned_describe(const struct assigned *group, struct arena *arena)
{
    struct group_member *members = arena_alloc(arena, group->members.count, sizeof *members);
    for (size_t i = 0; i < group->members.count; i++) {
        const struct assigned_member *member = group->members.items[i];
        struct group_member *out = &members[i];
        *out = group_copy_member(arena, &member->who);
        copy_names(member->names, arena, out);
        out->owned = group_copy_partitions(arena, member->owned.items, member->owned.count);
        out->owned_count = member->owned.count;
        out->target = group_copy_partitions(arena, member->target.items, member->target.count);
        out->target_count = member->target.count;
    }
    return members;
}

size_t assigned_bytes(const struct assigned *group)
{
    size_t bytes = 0;
    for (size_t i = 0; i < group->members.count; i++) {
        const struct assigned_member *member = group->members.items[i];
        const struct group_member *who = &member->who;
        bytes += sizeof *member + who->id.size + who->instance_id.size + who->client_id.size +
                 who->rack.size + who->pattern.size + member->names.size +
                 member->topics.count * sizeof(uint32_t) + member->target.count * PARTITION_BYTES;
    }
    return bytes;
}

void assigned_free(struct assigned *group)
{
    for (size_t i = group->members.count; i-- > 0;)
        assigned_remove(group, group->members.items[i]);
    VEC_FREE(&group->members);
    *group = (struct assigned){0};
}
