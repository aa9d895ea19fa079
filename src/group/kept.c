/* The offsets that are in memory, found by group and partition, and the staged ones by producer. */
#include "group/state.h"

size_t group_offset_bytes(const struct group *group, struct slice metadata)
{
    return GROUP_OFFSET_BYTES + group->id.size + metadata.size;
}

struct kept_offset *kept_offset_find(const struct group *group, struct group_partition partition,
                                     int64_t producer_id)
{
    struct kept_offset *kept = map_get(&group->offsets, MAP_KEY(partition));
    while (kept && kept->producer_id != producer_id)
        kept = kept->next_staged;
    return kept;
}

static struct stager *stager_of(struct groups *groups, int64_t producer_id)
{
    struct stager *stager = map_get(&groups->stagers, MAP_KEY(producer_id));
    if (stager == NULL) {
        stager = mem_alloc(sizeof *stager);
        stager->producer_id = producer_id;
        list_init(&stager->offsets);
        map_put(&groups->stagers, MAP_KEY(producer_id), stager);
    }
    return stager;
}

static struct kept_offset *new_offset(struct group *group, struct group_partition partition,
                                      int64_t producer_id)
{
    struct kept_offset *kept = mem_alloc(sizeof *kept);
    *kept =
        (struct kept_offset){.group = group, .partition = partition, .producer_id = producer_id};
    group->groups->offset_bytes += group_offset_bytes(group, SLICE_NULL);
    return kept;
}

struct kept_offset *kept_offset_of(struct group *group, struct group_partition partition,
                                   int64_t producer_id)
{
    struct kept_offset *own = kept_offset_find(group, partition, NO_PRODUCER);
    if (own == NULL) {
        own = new_offset(group, partition, NO_PRODUCER);
        map_put(&group->offsets, MAP_KEY(partition), own);
    }
    struct kept_offset *kept = kept_offset_find(group, partition, producer_id);
    if (kept == NULL) {
        kept = new_offset(group, partition, producer_id);
        kept->next_staged = own->next_staged;
        own->next_staged = kept;
        list_append(&stager_of(group->groups, producer_id)->offsets, &kept->of_stager);
    }
    return kept;
}

const struct offset_value *kept_offset_latest(const struct kept_offset *kept)
{
    return kept->queued ? kept->queued : &kept->durable;
}

void kept_offset_set(struct kept_offset *kept, const struct offset_value *durable)
{
    struct group *group = kept->group;
    struct groups *groups = group->groups;
    struct slice metadata = kept->durable.metadata;
    groups->offset_bytes -= metadata.size;
    group->metadata_bytes -= metadata.size;
    group_keep(&metadata, durable->metadata);
    groups->offset_bytes += metadata.size;
    group->metadata_bytes += metadata.size;
    group->longest_metadata = MAX(group->longest_metadata, metadata.size);
    kept->durable = *durable;
    kept->durable.metadata = metadata;
}

static void free_offset(struct kept_offset *kept)
{
    struct groups *groups = kept->group->groups;
    if (kept->producer_id != NO_PRODUCER) {
        list_remove(&kept->of_stager);
        if (list_empty(&stager_of(groups, kept->producer_id)->offsets))
            free(map_remove(&groups->stagers, MAP_KEY(kept->producer_id)));
    }
    groups->offset_bytes -= group_offset_bytes(kept->group, kept->durable.metadata);
    group_keep(&kept->durable.metadata, SLICE_NULL);
    free(kept);
}

static bool is_unused(const struct kept_offset *kept)
{
    return !kept->durable.present && kept->writes == 0;
}

void kept_offset_release(struct kept_offset *kept)
{
    struct kept_offset *own = kept_offset_find(kept->group, kept->partition, NO_PRODUCER);
    if (kept != own && is_unused(kept)) {
        struct kept_offset *before = own;
        while (before->next_staged != kept)
            before = before->next_staged;
        before->next_staged = kept->next_staged;
        free_offset(kept);
    }
    if (is_unused(own) && own->next_staged == NULL)
        free_offset(map_remove(&own->group->offsets, MAP_KEY(own->partition)));
}

void group_free_offsets(struct group *group)
{
    size_t cursor = 0;
    for (struct kept_offset *kept; (kept = map_next(&group->offsets, &cursor));) {
        while (kept) {
            struct kept_offset *next = kept->next_staged;
            free_offset(kept);
            kept = next;
        }
    }
    map_free(&group->offsets);
}
