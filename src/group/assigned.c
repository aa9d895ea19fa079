#include "group/assigned.h"

static enum group_outcome refuse(enum group_outcome outcome, struct error *cause, const char *why)
{
    error_set(cause, ERROR_INVALID, "%s", why);
    return outcome;
}

static const char *find_mistake(const struct assigned_beat *beat)
{
    const struct group_member *who = &beat->who;
    size_t bytes = who->rack.size;
    for (size_t i = 0; i < who->name_count; i++)
        bytes += who->names[i].size + 1;
    if (who->id.size == 0 || (who->instance_id.data && who->instance_id.size == 0))
        return "a member's id and its instance id cannot be empty";
    if (MAX(who->id.size, who->instance_id.size) > GROUP_NAME_BYTES_MAX)
        return "the member's id or its instance id is too long";
    if (bytes > GROUP_MEMBER_BYTES_MAX)
        return "the subscription is too large";
    if (who->epoch < ASSIGNED_EPOCH_AWAY)
        return "the member's epoch is invalid";
    if (who->epoch == ASSIGNED_EPOCH_AWAY && who->instance_id.data == NULL)
        return "only a static member can leave for a while";
    if (who->epoch != ASSIGNED_EPOCH_JOIN)
        return NULL;
    if (beat->rebalance_ms < 0)
        return "a member that joins must give its rebalance timeout";
    if (who->owned == NULL || who->owned_count > 0)
        return "a member that joins must give an empty list of partitions";
    if (who->names == NULL && who->pattern.data == NULL)
        return "a member that joins must subscribe to names or to a pattern";
    return NULL;
}

enum group_outcome assigned_check(const struct assigned_beat *beat, struct error *cause)
{
    const char *mistake = find_mistake(beat);
    if (mistake)
        return refuse(GROUP_INVALID, cause, mistake);
    if (beat->assignor.data && assignor_find(beat->assignor) == NULL)
        return refuse(GROUP_UNKNOWN_ASSIGNOR, cause, "the assignors are uniform and range");
    if (beat->who.pattern.size > 0 && !subscription_check_pattern(beat->who.pattern, cause))
        return GROUP_INVALID_PATTERN;
    return GROUP_OK;
}

/* ---- Who speaks ---- */

static struct assigned_member *find_instance(const struct assigned *group, struct slice instance_id)
{
    for (size_t i = 0; instance_id.data && i < group->members.count; i++)
        if (slice_equal(group->members.items[i]->who.instance_id, instance_id))
            return group->members.items[i];
    return NULL;
}

static enum group_outcome admit(struct assigned *group, const struct group_member *who,
                                struct assigned_member **out)
{
    struct assigned_member *known = assigned_find(group, who->id);
    struct assigned_member *former = find_instance(group, who->instance_id);
    if (former && former != known && (known || former->who.epoch != ASSIGNED_EPOCH_AWAY))
        return GROUP_UNRELEASED_INSTANCE;
    *out = former ? former : known;
    if (*out == NULL) {
        if (group->members.count >= GROUP_MEMBERS_MAX)
            return GROUP_FULL;
        *out = mem_zeroed(1, sizeof **out);
        VEC_PUSH(&group->members, *out);
        group->epoch++;
    }
    group_keep(&(*out)->who.id, who->id);
    group_keep(&(*out)->who.instance_id, who->instance_id);
    (*out)->who.epoch = ASSIGNED_EPOCH_JOIN;
    return GROUP_OK;
}

static bool claims_only_its_own(const struct assigned_member *member,
                                const struct group_member *who)
{
    for (size_t i = 0; i < who->owned_count; i++)
        if (!partition_set_has(&member->owned, who->owned[i]))
            return false;
    return who->owned != NULL;
}

static enum group_outcome identify(const struct assigned *group, const struct group_member *who,
                                   struct assigned_member **out)
{
    *out = who->instance_id.data ? find_instance(group, who->instance_id)
                                 : assigned_find(group, who->id);
    if (*out == NULL)
        return GROUP_UNKNOWN_MEMBER;
    if (!slice_equal((*out)->who.id, who->id))
        return GROUP_FENCED_INSTANCE;
    if (who->epoch < 0 || who->epoch == (*out)->who.epoch)
        return GROUP_OK;
    /* The answer that told it of the new epoch may have been lost. */
    bool is_one_behind = who->epoch < (*out)->who.epoch && who->epoch == (*out)->previous_epoch;
    return is_one_behind && claims_only_its_own(*out, who) ? GROUP_OK : GROUP_FENCED_EPOCH;
}

/* ---- The target ---- */

static void resolve(struct assigned_member *member, const struct assigned_catalog *catalog,
                    const struct assigned_member *alike, bool *changed)
{
    uint64_t before = member->topics_hash;
    subscription_resolve(member, catalog, alike);
    *changed |= member->topics_hash != before;
}

/* True if the member's subscription is another now. */
static bool update_subscription(struct assigned_member *member, const struct group_member *who)
{
    struct buf names = {0};
    for (size_t i = 0; i < who->name_count; i++)
        group_put(&names, who->names[i]);
    bool new_names = who->names && !slice_equal(member->names, buf_slice(&names));
    bool new_pattern = who->pattern.data && !slice_equal(member->who.pattern, who->pattern);
    if (new_names)
        group_keep(&member->names, buf_slice(&names));
    if (new_pattern)
        group_keep(&member->who.pattern, who->pattern);
    buf_free(&names);
    return new_names || new_pattern;
}

static void update(struct assigned *group, struct assigned_member *member,
                   const struct assigned_beat *beat, const struct assigned_catalog *catalog)
{
    group_keep(&member->who.client_id, beat->who.client_id);
    group_keep(&member->who.host, beat->who.host);
    if (beat->who.rack.data)
        group_keep(&member->who.rack, beat->who.rack);
    if (beat->rebalance_ms >= 0)
        member->rebalance_ms = beat->rebalance_ms;
    bool changed = beat->assignor.data && member->assignor != assignor_find(beat->assignor);
    if (changed)
        member->assignor = assignor_find(beat->assignor);
    bool subscribed_anew = update_subscription(member, &beat->who);
    if (group->catalog_version != catalog->version) {
        for (size_t i = 0; i < group->members.count; i++)
            resolve(group->members.items[i], catalog, i > 0 ? group->members.items[i - 1] : NULL,
                    &changed);
        group->catalog_version = catalog->version;
    } else if (subscribed_anew) {
        resolve(member, catalog, NULL, &changed);
    }
    if (changed && group->epoch == group->target_epoch)
        group->epoch++;
}

/* ---- Moving to the target ---- */

static bool has_let_go(const struct assigned_member *member, const struct group_member *who)
{
    for (size_t i = 0; i < who->owned_count; i++)
        if (partition_set_has(&member->revoking, who->owned[i]))
            return false;
    return who->owned != NULL;
}

static void revoke_surplus(struct assigned_member *member)
{
    size_t kept = 0;
    for (size_t i = 0; i < member->owned.count; i++) {
        struct group_partition partition = member->owned.items[i];
        if (partition_set_has(&member->target, partition))
            member->owned.items[kept++] = partition;
        else
            VEC_PUSH(&member->revoking, partition);
    }
    member->owned.count = kept;
}

static bool take_free_partitions(struct assigned *group, struct assigned_member *member)
{
    size_t before = member->owned.count;
    for (size_t i = 0; before < member->target.count && i < member->target.count; i++) {
        struct group_partition partition = member->target.items[i];
        if (map_get(&group->holders, MAP_KEY(partition)) == NULL) {
            map_put(&group->holders, MAP_KEY(partition), member);
            VEC_PUSH(&member->owned, partition);
        }
    }
    if (member->owned.count > before)
        VEC_SORT(&member->owned, group_partition_compare);
    return member->owned.count > before;
}

/* True if what the member owns has changed. */
static bool reconcile(struct assigned *group, struct assigned_member *member,
                      const struct group_member *who, int64_t now_ms)
{
    if (member->revoking.count > 0 && !has_let_go(member, who))
        return false;
    assigned_release(group, &member->revoking);
    if (member->who.epoch != group->target_epoch) {
        revoke_surplus(member);
        if (member->revoking.count > 0 && who->epoch != ASSIGNED_EPOCH_JOIN) {
            member->revoke_by_ms = now_ms + member->rebalance_ms;
            return true;
        }
        assigned_release(group, &member->revoking); /* one that joins is at work on nothing */
        member->previous_epoch = member->who.epoch;
        member->who.epoch = group->target_epoch;
    }
    return take_free_partitions(group, member);
}

static void leave(struct assigned *group, struct assigned_member *member, int32_t epoch)
{
    if (epoch == ASSIGNED_EPOCH_AWAY) {
        member->who.epoch = epoch;
        assigned_release(group, &member->revoking);
    } else {
        assigned_remove(group, member);
    }
}

enum group_outcome assigned_heartbeat(struct assigned *group, const struct assigned_beat *beat,
                                      const struct assigned_catalog *catalog, int64_t now_ms,
                                      struct arena *arena, struct assigned_answer *out)
{
    const struct group_member *who = &beat->who;
    struct assigned_member *member;
    enum group_outcome outcome = who->epoch == ASSIGNED_EPOCH_JOIN ? admit(group, who, &member)
                                                                   : identify(group, who, &member);
    if (outcome != GROUP_OK)
        return outcome;
    if (who->epoch < 0) {
        leave(group, member, who->epoch);
        out->epoch = who->epoch;
        return GROUP_OK;
    }
    member->expires_ms = now_ms + beat->session_ms;
    update(group, member, beat, catalog);
    if (member->pattern_failed) {
        assigned_remove(group, member);
        return refuse(GROUP_INVALID_PATTERN, &out->cause,
                      "the pattern takes too many steps to match a topic's name");
    }
    if (group->target_epoch != group->epoch) {
        assignor_run(group, catalog);
        group->target_epoch = group->epoch;
    }
    /* A member says everything again after an error, when it may have missed an answer. */
    bool says_all = beat->rebalance_ms >= 0 && (who->names || who->pattern.data) && who->owned;
    if (reconcile(group, member, who, now_ms) || says_all || who->epoch != member->who.epoch) {
        out->partition_count = member->owned.count;
        out->partitions = group_copy_partitions(arena, member->owned.items, member->owned.count);
    }
    out->epoch = member->who.epoch;
    return GROUP_OK;
}

enum group_outcome assigned_check_commit(const struct assigned *group, struct group_caller caller)
{
    const struct assigned_member *member = assigned_find(group, caller.member_id);
    if (member == NULL)
        return GROUP_UNKNOWN_MEMBER;
    return caller.generation > 0 && caller.generation == member->who.epoch ? GROUP_OK
                                                                           : GROUP_STALE_EPOCH;
}

static int64_t member_due_ms(const struct assigned_member *member)
{
    return member->revoking.count > 0 ? MIN(member->expires_ms, member->revoke_by_ms)
                                      : member->expires_ms;
}

void assigned_tick(struct assigned *group, int64_t now_ms)
{
    for (size_t i = group->members.count; i-- > 0;)
        if (member_due_ms(group->members.items[i]) <= now_ms)
            assigned_remove(group, group->members.items[i]);
}

int64_t assigned_due_ms(const struct assigned *group)
{
    int64_t due_ms = GROUP_NEVER;
    for (size_t i = 0; i < group->members.count; i++) {
        int64_t member_ms = member_due_ms(group->members.items[i]);
        due_ms = MIN(due_ms, member_ms);
    }
    return due_ms;
}
