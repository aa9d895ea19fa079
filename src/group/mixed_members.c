/* What a classic member says and hears in a broker-assigned group. */
#include "group/mixed.h"

struct group_partition *mixed_resolve(struct named_partitions named,
                                      const struct assigned_catalog *catalog, struct arena *arena,
                                      size_t *count)
{
    struct group_partition *found = arena_alloc(arena, named.count, sizeof *found);
    *count = 0;
    for (size_t i = 0; i < named.count; i++) {
        const struct assigned_topic *topic = assigned_catalog_find(catalog, named.items[i].topic);
        int32_t index = named.items[i].index;
        if (topic && index >= 0 && index < topic->partition_count)
            found[(*count)++] = (struct group_partition){topic->id, index};
    }
    vec_sort(found, *count, sizeof *found, group_partition_compare);
    return found;
}

bool mixed_read_beat(struct slice metadata, struct mixed_context context, struct arena *arena,
                     struct assigned_beat *out)
{
    struct consumer_subscription subscription;
    if (!context.format->read_subscription(metadata, arena, &subscription))
        return false;
    struct group_member *who = &out->who;
    who->names = subscription.names;
    who->name_count = subscription.name_count;
    who->pattern = SLICE_LITERAL("");
    who->rack = subscription.rack.size > 0 ? subscription.rack : SLICE_NULL;
    who->owned = mixed_resolve(subscription.owned, context.catalog, arena, &who->owned_count);
    return true;
}

struct slice mixed_assignment(const struct assigned_member *member, struct mixed_context context,
                              struct arena *arena)
{
    struct consumer_subscription subscription;
    if (!context.format->read_subscription(classic_first_offer(member->protocols).bytes, arena,
                                           &subscription))
        subscription.version = 0;
    struct named_partitions named = {
        .items = arena_alloc(arena, member->owned.count, sizeof *named.items)};
    for (size_t i = 0; i < member->owned.count; i++) {
        struct group_partition partition = member->owned.items[i].partition;
        const struct assigned_topic *topic =
            map_get(&context.catalog->by_id, MAP_KEY(partition.topic));
        if (topic)
            named.items[named.count++] = (struct named_partition){topic->name, partition.index};
    }
    struct buf bytes = {0};
    context.format->write_assignment(subscription.version, named, &bytes);
    struct slice assignment = arena_copy(arena, buf_slice(&bytes));
    buf_free(&bytes);
    return assignment;
}

/* ---- Joining ---- */

static bool all_offer(const struct assigned *group, struct slice protocol)
{
    for (size_t i = 0; i < group->members.count; i++) {
        struct slice protocols = group->members.items[i]->protocols;
        if (protocols.data && classic_offer(protocols, protocol).data == NULL)
            return false;
    }
    return true;
}

/* They will need a protocol in common once the group is classic again. */
static bool shares_a_protocol(const struct assigned *group, const struct classic_join *join)
{
    for (size_t i = 0; i < join->protocol_count; i++)
        if (all_offer(group, join->protocols[i].name))
            return slice_equal(join->protocol_type, CONSUMER_PROTOCOL_TYPE);
    return false;
}

static enum group_outcome admit(struct assigned *group, const struct classic_join *join,
                                struct mixed_context context, struct arena *arena,
                                struct assigned_beat *beat, struct assigned_member **out)
{
    bool is_new = join->who.id.size == 0;
    bool is_static = join->who.instance_id.data != NULL;
    if (!shares_a_protocol(group, join))
        return GROUP_INCONSISTENT_PROTOCOL;
    if (is_new && !is_static && join->must_know_id)
        return GROUP_MEMBER_ID_REQUIRED;
    enum group_outcome outcome = GROUP_OK;
    if (is_static && !is_new)
        outcome = assigned_identify(
            group, (struct group_caller){join->who.id, join->who.instance_id, -1}, out);
    if (outcome != GROUP_OK)
        return outcome;
    if (!mixed_read_beat(join->protocols[0].bytes, context, arena, beat))
        return GROUP_INCONSISTENT_PROTOCOL;
    return assigned_admit(group, &beat->who, true, out);
}

void mixed_join(struct assigned *group, const struct classic_join *join,
                struct mixed_context context, struct group_wait *wait)
{
    struct assigned_beat beat = {.who = join->who, .rebalance_ms = join->rebalance_ms};
    beat.who.id = join->who.id.size > 0 ? join->who.id : join->new_id;
    struct assigned_member *member;
    enum group_outcome outcome = admit(group, join, context, &wait->arena, &beat, &member);
    if (outcome == GROUP_OK || outcome == GROUP_MEMBER_ID_REQUIRED)
        wait->member_id = arena_copy(&wait->arena, beat.who.id);
    if (outcome != GROUP_OK) {
        group_wait_answer(wait, outcome);
        return;
    }
    classic_keep_offers(&member->protocols, join);
    member->session_ms = join->session_ms;
    bool subscribed_anew = assigned_update(group, member, &beat, context.catalog);
    /* If it has replaced the last of the others, a leader is about to assign. */
    if (!assigned_all_classic(group))
        assignor_run(group, context.catalog);
    if (group->target_epoch == group->epoch)
        assigned_reconcile(group, member, &beat.who, context.catalog, subscribed_anew);
    member->expires_ms = context.now_ms + member->session_ms;
    member->deadline_ms = context.now_ms + member->rebalance_ms;
    wait->generation = member->who.epoch;
    wait->protocol_type = CONSUMER_PROTOCOL_TYPE;
    wait->protocol = arena_copy(&wait->arena, join->protocols[0].name);
    group_wait_answer(wait, GROUP_OK);
}

/* ---- Within an epoch ---- */

static enum group_outcome identify(const struct assigned *group, struct group_caller caller,
                                   struct assigned_member **out)
{
    enum group_outcome outcome = assigned_identify(group, caller, out);
    if (outcome != GROUP_OK)
        return outcome;
    if ((*out)->protocols.data == NULL)
        return GROUP_UNKNOWN_MEMBER;
    return caller.generation == (*out)->who.epoch ? GROUP_OK : GROUP_WRONG_GENERATION;
}

static enum group_outcome call_back(struct assigned_member *member, int64_t now_ms)
{
    member->deadline_ms = MIN(member->deadline_ms, now_ms + member->rebalance_ms);
    return GROUP_REBALANCING;
}

static enum group_outcome check_sync(const struct assigned *group, const struct classic_sync *sync,
                                     int64_t now_ms, struct assigned_member **out)
{
    enum group_outcome outcome = identify(group, sync->caller, out);
    if (outcome != GROUP_OK)
        return outcome;
    if (classic_contradicts(sync, CONSUMER_PROTOCOL_TYPE,
                            classic_first_offer((*out)->protocols).name))
        return GROUP_INCONSISTENT_PROTOCOL;
    /* One that is behind because it must let go has yet to hear of what. */
    if ((*out)->who.epoch != group->target_epoch && (*out)->revoking.count == 0)
        return call_back(*out, now_ms);
    return GROUP_OK;
}

void mixed_sync(struct assigned *group, const struct classic_sync *sync,
                struct mixed_context context, struct group_wait *wait)
{
    struct assigned_member *member;
    enum group_outcome outcome = check_sync(group, sync, context.now_ms, &member);
    if (outcome == GROUP_OK) {
        member->deadline_ms = GROUP_NEVER;
        member->expires_ms = context.now_ms + member->session_ms;
        wait->protocol_type = arena_copy(&wait->arena, sync->protocol_type);
        wait->protocol = arena_copy(&wait->arena, sync->protocol);
        wait->assignment = mixed_assignment(member, context, &wait->arena);
    }
    group_wait_answer(wait, outcome);
}

/* A join may cost it all that it has, so it is not called until it can have all that it lacks. */
static bool can_complete(const struct assigned *group, const struct assigned_member *member)
{
    for (size_t i = 0; member->owned.count < member->target.count && i < member->target.count;
         i++) {
        const struct assigned_member *holder =
            map_get(&group->holders, MAP_KEY(member->target.items[i]));
        if (holder && holder != member)
            return false;
    }
    return member->owned.count < member->target.count;
}

enum group_outcome mixed_heartbeat(struct assigned *group, struct group_caller caller,
                                   int64_t now_ms)
{
    struct assigned_member *member;
    enum group_outcome outcome = identify(group, caller, &member);
    if (outcome != GROUP_OK)
        return outcome;
    member->expires_ms = now_ms + member->session_ms;
    if (member->who.epoch != group->target_epoch || can_complete(group, member))
        return call_back(member, now_ms);
    return GROUP_OK;
}
