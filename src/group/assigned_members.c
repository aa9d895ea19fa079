/* Looking at the members of a broker-assigned group, and adding and removing them. */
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

struct assigned_member *assigned_find_instance(const struct assigned *group,
                                               struct slice instance_id)
{
    for (size_t i = 0; instance_id.data && i < group->members.count; i++)
        if (group_is_instance(&group->members.items[i]->who, instance_id))
            return group->members.items[i];
    return NULL;
}

enum group_outcome assigned_identify(const struct assigned *group, struct group_caller caller,
                                     struct assigned_member **out)
{
    *out = caller.instance_id.data ? assigned_find_instance(group, caller.instance_id)
                                   : assigned_find(group, caller.member_id);
    if (*out == NULL)
        return GROUP_UNKNOWN_MEMBER;
    return slice_equal((*out)->who.id, caller.member_id) ? GROUP_OK : GROUP_FENCED_INSTANCE;
}

bool partition_set_has(const partition_set *set, struct group_partition partition)
{
    return set->count > 0 &&
           bsearch(&partition, set->items, set->count, sizeof partition, group_partition_compare);
}

const struct holding *holding_set_find(const holding_set *set, struct group_partition partition)
{
    if (set->count == 0)
        return NULL;
    return bsearch(&partition, set->items, set->count, sizeof *set->items, group_partition_compare);
}

struct group_partition *holding_set_copy(const holding_set *set, struct arena *arena)
{
    struct group_partition *copy = arena_alloc(arena, set->count, sizeof *copy);
    for (size_t i = 0; i < set->count; i++)
        copy[i] = set->items[i].partition;
    return copy;
}

bool assigned_hold(struct assigned *group, struct assigned_member *member, holding_set *set,
                   struct holding holding)
{
    if (map_get(&group->holders, MAP_KEY(holding.partition)))
        return false;
    map_put(&group->holders, MAP_KEY(holding.partition), member);
    VEC_PUSH(set, holding);
    return true;
}

void assigned_release(struct assigned *group, holding_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        map_remove(&group->holders, MAP_KEY(set->items[i].partition));
    VEC_FREE(set);
}

struct slice *assigned_text(struct assigned_member *member, size_t index)
{
    struct group_member *who = &member->who;
    struct slice *all[ASSIGNED_TEXT_COUNT] = {&who->id,       &who->instance_id, &who->client_id,
                                              &who->host,     &who->rack,        &who->pattern,
                                              &member->names, &member->protocols};
    return all[index];
}

struct assigned_member *assigned_add(struct assigned *group)
{
    struct assigned_member *member = mem_zeroed(1, sizeof *member);
    member->deadline_ms = GROUP_NEVER;
    member->touched = true;
    VEC_PUSH(&group->members, member);
    return member;
}

void assigned_remove(struct assigned *group, struct assigned_member *member)
{
    size_t index = --group->members.count;
    struct assigned_member *last = group->members.items[index];
    while (group->members.items[index] != member)
        index--;
    group->members.items[index] = last;
    last->touched = true;
    assigned_release(group, &member->owned);
    assigned_release(group, &member->revoking);
    VEC_FREE(&member->target);
    VEC_FREE(&member->topics);
    for (size_t i = 0; i < ASSIGNED_TEXT_COUNT; i++)
        group_keep(assigned_text(member, i), SLICE_NULL);
    free(member);
    if (group->members.count == 0)
        map_free(&group->holders);
}

bool assigned_all_classic(const struct assigned *group)
{
    for (size_t i = 0; i < group->members.count; i++)
        if (group->members.items[i]->protocols.data == NULL)
            return false;
    return group->members.count > 0;
}

bool assigned_reads(const struct assigned *group, const struct assigned_catalog *catalog,
                    struct uuid topic)
{
    for (size_t i = 0; i < group->members.count; i++)
        if (subscription_selects(group->members.items[i], catalog, topic))
            return true;
    return false;
}

bool assigned_is_stable(const struct assigned *group)
{
    for (size_t i = 0; i < group->members.count; i++) {
        const struct assigned_member *member = group->members.items[i];
        if (member->who.epoch != group->epoch || member->owned.count != member->target.count)
            return false;
    }
    return true;
}

const char *assigned_state(const struct assigned *group)
{
    if (group->members.count == 0)
        return "Empty";
    if (group->epoch != group->target_epoch)
        return "Assigning";
    return assigned_is_stable(group) ? "Stable" : "Reconciling";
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

/* What it is letting go of still counts as its own. */
static void copy_partitions(const struct assigned_member *member, struct arena *arena,
                            struct group_member *out)
{
    out->owned_count = member->owned.count + member->revoking.count;
    struct group_partition *owned = arena_alloc(arena, out->owned_count, sizeof *owned);
    for (size_t i = 0; i < member->owned.count; i++)
        owned[i] = member->owned.items[i].partition;
    for (size_t i = 0; i < member->revoking.count; i++)
        owned[member->owned.count + i] = member->revoking.items[i].partition;
    vec_sort(owned, out->owned_count, sizeof *owned, group_partition_compare);
    out->owned = owned;
    struct group_partition *target = arena_alloc(arena, member->target.count, sizeof *target);
    for (; out->target_count < member->target.count; out->target_count++)
        target[out->target_count] = member->target.items[out->target_count];
    out->target = target;
}

struct group_member *assigned_describe(const struct assigned *group, struct arena *arena)
{
    struct group_member *members = arena_alloc(arena, group->members.count, sizeof *members);
    for (size_t i = 0; i < group->members.count; i++) {
        const struct assigned_member *member = group->members.items[i];
        struct group_member *out = &members[i];
        *out = group_copy_member(arena, &member->who);
        copy_names(member->names, arena, out);
        copy_partitions(member, arena, out);
        out->is_classic = member->protocols.data != NULL;
    }
    return members;
}

size_t assigned_bytes(const struct assigned *group)
{
    size_t bytes = 0;
    for (size_t i = 0; i < group->members.count; i++) {
        struct assigned_member *member = group->members.items[i];
        size_t held = member->owned.count + member->revoking.count;
        bytes += sizeof *member + member->topics.count * sizeof(uint32_t) +
                 MAX(member->target.count, held) * PARTITION_BYTES;
        for (size_t k = 0; k < ASSIGNED_TEXT_COUNT; k++)
            bytes += assigned_text(member, k)->size;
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
