/* The topics that a member's names and its pattern select. */
#include "base/hash.h"
#include "base/pattern.h"
#include "group/assigned.h"

bool subscription_check_pattern(struct slice text, struct error *err)
{
    struct pattern *pattern;
    bool valid = pattern_open(text, &pattern, err);
    pattern_close(pattern);
    return valid;
}

static bool select_matching(struct slice text, const struct assigned_catalog *catalog,
                            bool *selected)
{
    struct error err;
    struct pattern *pattern;
    bool ok = pattern_open(text, &pattern, &err);
    if (ok)
        pattern_expect_names(pattern, catalog->count);
    for (size_t i = 0; ok && i < catalog->count; i++)
        ok = pattern_match(pattern, catalog->topics[i].name, &selected[i]);
    pattern_close(pattern);
    return ok;
}

static int compare_name(const void *name, const void *topic)
{
    return slice_compare(*(const struct slice *)name, ((const struct assigned_topic *)topic)->name);
}

const struct assigned_topic *assigned_catalog_find(const struct assigned_catalog *catalog,
                                                   struct slice name)
{
    if (catalog->count == 0)
        return NULL;
    return bsearch(&name, catalog->topics, catalog->count, sizeof *catalog->topics, compare_name);
}

static void select_named(struct slice names, const struct assigned_catalog *catalog, bool *selected)
{
    for (struct reader r = reader_of(names); r.left > 0 && !r.failed;) {
        const struct assigned_topic *topic = assigned_catalog_find(catalog, reader_sized(&r));
        if (topic)
            selected[topic - catalog->topics] = true;
    }
}

static int compare_indexes(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool subscription_selects(const struct assigned_member *member,
                          const struct assigned_catalog *catalog, struct uuid topic)
{
    const struct assigned_topic *found = map_get(&catalog->by_id, MAP_KEY(topic));
    if (found == NULL || member->topics.count == 0)
        return false;
    uint32_t index = (uint32_t)(found - catalog->topics);
    return bsearch(&index, member->topics.items, member->topics.count, sizeof index,
                   compare_indexes);
}

static int compare_slices(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

/* Names are a set, whatever order they come in. */
static void pack_names(const struct group_member *who, struct buf *out)
{
    VEC(struct slice) names = {0};
    for (size_t i = 0; i < who->name_count; i++)
        VEC_PUSH(&names, who->names[i]);
    VEC_SORT(&names, compare_slices);
    for (size_t i = 0; i < names.count; i++)
        if (i == 0 || !slice_equal(names.items[i], names.items[i - 1]))
            group_put(out, names.items[i]);
    VEC_FREE(&names);
}

bool subscription_update(struct assigned_member *member, const struct group_member *who)
{
    struct buf names = {0};
    pack_names(who, &names);
    bool new_names = who->names && !slice_equal(member->names, buf_slice(&names));
    bool new_pattern = who->pattern.data && !slice_equal(member->who.pattern, who->pattern);
    if (new_names)
        group_keep(&member->names, buf_slice(&names));
    if (new_pattern)
        group_keep(&member->who.pattern, who->pattern);
    buf_free(&names);
    return new_names || new_pattern;
}

void subscription_resolve(struct assigned_member *member, const struct assigned_catalog *catalog,
                          const struct assigned_member *alike)
{
    struct slice pattern = member->who.pattern;
    bool *selected = mem_zeroed(catalog->count + 1, sizeof *selected);
    if (alike && slice_equal(alike->names, member->names) &&
        slice_equal(alike->who.pattern, pattern)) {
        member->pattern_failed = alike->pattern_failed;
        for (size_t i = 0; i < alike->topics.count; i++)
            selected[alike->topics.items[i]] = true;
    } else {
        member->pattern_failed = pattern.size > 0 && !select_matching(pattern, catalog, selected);
        select_named(member->names, catalog, selected);
    }
    member->topics.count = 0;
    member->topics_hash = 0;
    for (uint32_t i = 0; i < catalog->count; i++) {
        if (!selected[i])
            continue;
        struct group_partition end = {catalog->topics[i].id, catalog->topics[i].partition_count};
        member->topics_hash = hash_bytes(member->topics_hash, MAP_KEY(end));
        VEC_PUSH(&member->topics, i);
    }
    free(selected);
}
