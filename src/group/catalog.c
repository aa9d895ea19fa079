/* The coordinator's copy of the list of topics, from which the broker assigns. */
#include "base/hash.h"
#include "group/state.h"

static int compare_topics(const void *a, const void *b)
{
    return slice_compare(((const struct assigned_topic *)a)->name,
                         ((const struct assigned_topic *)b)->name);
}

void groups_free_catalog(struct groups *groups)
{
    map_free(&groups->catalog.by_id);
    arena_free(&groups->catalog_arena);
}

static void refresh_catalog(struct groups *groups)
{
    struct topic_list all = topics_list(groups->options.topics);
    struct arena *arena = &groups->catalog_arena;
    groups_free_catalog(groups);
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
    groups->catalog = (struct assigned_catalog){topics, all.count, .version = version | 1};
    for (size_t i = 0; i < all.count; i++)
        map_put(&groups->catalog.by_id, MAP_KEY(topics[i].id), &topics[i]);
    groups->catalog_ms = groups_now_ms(groups);
    topic_list_free(&all);
}

struct mixed_context groups_context(struct groups *groups, int64_t age_ms)
{
    int64_t now_ms = groups_now_ms(groups);
    if (now_ms - groups->catalog_ms >= age_ms)
        refresh_catalog(groups);
    return (struct mixed_context){&groups->catalog, groups->options.format, now_ms};
}
