/* How a broker-assigned group starts an epoch, and how a member moves to its target. */
#include "group/assigned.h"

void assigned_start_epoch(struct assigned *group)
{
    group->epoch = group->epoch == INT32_MAX ? ASSIGNED_EPOCH_FIRST : group->epoch + 1;
    group->outdated = false;
}

void assigned_follow(struct assigned *group, const struct assigned_catalog *catalog)
{
    if (group->catalog_version == catalog->version)
        return;
    group->catalog_version = catalog->version;
    for (size_t i = 0; i < group->members.count; i++) {
        struct assigned_member *member = group->members.items[i];
        uint64_t before = member->topics_hash;
        subscription_resolve(member, catalog, i > 0 ? group->members.items[i - 1] : NULL);
        member->touched |= member->topics_hash != before;
        group->outdated |= member->topics_hash != before;
    }
}

static void choose_assignor(struct assigned *group, struct assigned_member *member,
                            struct slice name)
{
    const struct assignor *before = assignor_elect(group);
    member->assignor = assignor_find(name);
    group->outdated |= assignor_elect(group) != before;
}

bool assigned_update(struct assigned *group, struct assigned_member *member,
                     const struct assigned_beat *beat, const struct assigned_catalog *catalog)
{
    member->touched = true;
    group_keep(&member->who.client_id, beat->who.client_id);
    group_keep(&member->who.host, beat->who.host);
    if (beat->who.rack.data)
        group_keep(&member->who.rack, beat->who.rack);
    if (beat->rebalance_ms != -1)
        member->rebalance_ms = beat->rebalance_ms;
    if (beat->assignor.data)
        choose_assignor(group, member, beat->assignor);
    assigned_follow(group, catalog);
    bool subscribed_anew = subscription_update(member, &beat->who);
    if (subscribed_anew) {
        const struct assigned_member *first = group->members.items[0];
        subscription_resolve(member, catalog, first == member ? NULL : first);
    }
    if (subscribed_anew || group->outdated)
        assigned_start_epoch(group);
    return subscribed_anew;
}

/* One that does not say what it has may have anything. */
static bool is_letting_go(const struct assigned_member *member, const struct group_member *who)
{
    for (size_t i = 0; member->revoking.count > 0 && i < who->owned_count; i++)
        if (holding_set_find(&member->revoking, who->owned[i]))
            return true;
    return member->revoking.count > 0 && who->owned == NULL;
}

/* Takes away what is not in its target or, given a catalog, not in its subscription. */
static bool revoke(struct assigned_member *member, const struct assigned_catalog *catalog)
{
    size_t kept = 0;
    for (size_t i = 0; i < member->owned.count; i++) {
        struct holding holding = member->owned.items[i];
        if (catalog ? subscription_selects(member, catalog, holding.partition.topic)
                    : partition_set_has(&member->target, holding.partition))
            member->owned.items[kept++] = holding;
        else
            VEC_PUSH(&member->revoking, holding);
    }
    bool changed = kept < member->owned.count;
    member->owned.count = kept;
    VEC_SORT(&member->revoking, group_partition_compare);
    return changed;
}

static bool take_free_partitions(struct assigned *group, struct assigned_member *member)
{
    size_t before = member->owned.count;
    for (size_t i = 0; i < member->target.count; i++)
        assigned_hold(group, member, &member->owned,
                      (struct holding){member->target.items[i], group->target_epoch});
    if (member->owned.count > before)
        VEC_SORT(&member->owned, group_partition_compare);
    return member->owned.count > before;
}

bool assigned_reconcile(struct assigned *group, struct assigned_member *member,
                        const struct group_member *who, const struct assigned_catalog *catalog,
                        bool subscribed_anew)
{
    if (is_letting_go(member, who)) {
        if (!subscribed_anew || !revoke(member, catalog))
            return false;
        member->previous_epoch = member->who.epoch;
        return true;
    }
    assigned_release(group, &member->revoking);
    member->deadline_ms = GROUP_NEVER;
    if (member->who.epoch == group->target_epoch && member->owned.count == member->target.count)
        return false;
    member->previous_epoch = member->who.epoch;
    bool lost_some = revoke(member, NULL);
    if (is_letting_go(member, who))
        return true;
    assigned_release(group, &member->revoking);
    member->who.epoch = group->target_epoch;
    return take_free_partitions(group, member) || lost_some;
}
