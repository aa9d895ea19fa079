#include "group/assigned.h"

#include "base/text.h"

static enum group_outcome refuse(enum group_outcome outcome, struct error *cause, const char *why)
{
    error_set(cause, ERROR_INVALID, "%s", why);
    return outcome;
}

static bool is_blank(struct slice text)
{
    return text.data && text_trim(text).size == 0;
}

static const char *find_mistake(const struct assigned_beat *beat)
{
    const struct group_member *who = &beat->who;
    size_t bytes = who->rack.size;
    for (size_t i = 0; i < who->name_count; i++)
        bytes += who->names[i].size + 1;
    if (who->id.size == 0 || is_blank(who->id) || is_blank(who->instance_id) || is_blank(who->rack))
        return "a member's id, its instance id and its rack cannot be empty";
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
    if (beat->rebalance_ms == -1)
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
    if (beat->who.epoch >= 0 && beat->who.pattern.size > 0 &&
        !subscription_check_pattern(beat->who.pattern, cause))
        return GROUP_INVALID_PATTERN;
    return GROUP_OK;
}

/* ---- Who speaks ---- */

enum group_outcome assigned_admit(struct assigned *group, const struct group_member *who,
                                  bool is_classic, struct assigned_member **out)
{
    struct assigned_member *known = assigned_find(group, who->id);
    struct assigned_member *former = assigned_find_instance(group, who->instance_id);
    if (former && former != known &&
        (known ||
         !(is_classic || former->protocols.data || former->who.epoch == ASSIGNED_EPOCH_AWAY)))
        return GROUP_UNRELEASED_INSTANCE;
    *out = former ? former : known;
    if (*out == NULL) {
        if (group->members.count >= GROUP_MEMBERS_MAX)
            return GROUP_FULL;
        *out = assigned_add(group);
    }
    if (known == NULL || known->who.epoch == ASSIGNED_EPOCH_AWAY)
        (*out)->who.epoch = (*out)->previous_epoch = ASSIGNED_EPOCH_JOIN;
    group_keep(&(*out)->who.id, who->id);
    if (who->instance_id.data)
        group_keep(&(*out)->who.instance_id, who->instance_id);
    if (group->epoch == 0)
        group->epoch = group->target_epoch = ASSIGNED_EPOCH_FIRST;
    return GROUP_OK;
}

static bool claims_only_its_own(const struct assigned_member *member,
                                const struct group_member *who)
{
    for (size_t i = 0; i < who->owned_count; i++)
        if (!holding_set_find(&member->owned, who->owned[i]))
            return false;
    return who->owned != NULL;
}

static enum group_outcome identify(const struct assigned *group, const struct group_member *who,
                                   struct assigned_member **out)
{
    enum group_outcome outcome =
        assigned_identify(group, (struct group_caller){who->id, who->instance_id, -1}, out);
    if (outcome != GROUP_OK || who->epoch < 0 || who->epoch == (*out)->who.epoch)
        return outcome;
    /* The answer that told it of the new epoch may have been lost. */
    bool is_one_behind = who->epoch < (*out)->who.epoch && who->epoch == (*out)->previous_epoch;
    return is_one_behind && claims_only_its_own(*out, who) ? GROUP_OK : GROUP_FENCED_EPOCH;
}

/* ---- Leaving ---- */

static void note_departures(struct assigned *group)
{
    if (assigned_all_classic(group))
        group->outdated = true; /* their generation stays, so that they can commit and rejoin */
    else
        assigned_start_epoch(group);
    if (group->members.count == 0)
        group->target_epoch = group->epoch;
}

static void expel(struct assigned *group, struct assigned_member *member)
{
    assigned_remove(group, member);
    note_departures(group);
}

static void step_away(struct assigned *group, struct assigned_member *member)
{
    member->who.epoch = ASSIGNED_EPOCH_AWAY;
    member->deadline_ms = GROUP_NEVER;
    member->touched = true;
    assigned_release(group, &member->revoking);
    for (size_t i = 0; i < member->owned.count; i++)
        member->owned.items[i].since_epoch = ASSIGNED_EPOCH_JOIN;
}

void assigned_leave(struct assigned *group, struct group_leavers leavers)
{
    size_t before = group->members.count;
    for (size_t i = 0; i < leavers.count; i++) {
        struct assigned_member *member;
        leavers.outcomes[i] = assigned_identify(group, leavers.callers[i], &member);
        if (member && (leavers.outcomes[i] == GROUP_OK || leavers.callers[i].member_id.size == 0)) {
            assigned_remove(group, member);
            leavers.outcomes[i] = GROUP_OK;
        }
    }
    if (group->members.count < before)
        note_departures(group);
}

/* ---- Heartbeats ---- */

static enum group_outcome advance(struct assigned *group, struct assigned_member *member,
                                  const struct assigned_beat *beat,
                                  const struct assigned_catalog *catalog, struct arena *arena,
                                  struct assigned_answer *out)
{
    const struct group_member *who = &beat->who;
    group_keep(&member->protocols, SLICE_NULL);
    bool subscribed_anew = assigned_update(group, member, beat, catalog);
    if (member->pattern_failed) {
        expel(group, member);
        return refuse(GROUP_INVALID_PATTERN, &out->cause,
                      "the pattern takes too many steps to match a topic's name");
    }
    assignor_run(group, catalog);
    /* A member says everything when it joins, and after an error that may have hidden an answer. */
    bool says_all = beat->rebalance_ms != -1 && (who->names || who->pattern.data) && who->owned;
    if (assigned_reconcile(group, member, who, catalog, subscribed_anew) || says_all) {
        out->partition_count = member->owned.count;
        out->partitions = holding_set_copy(&member->owned, arena);
    }
    out->epoch = member->who.epoch;
    return GROUP_OK;
}

enum group_outcome assigned_heartbeat(struct assigned *group, const struct assigned_beat *beat,
                                      const struct assigned_catalog *catalog, int64_t now_ms,
                                      struct arena *arena, struct assigned_answer *out)
{
    const struct group_member *who = &beat->who;
    struct assigned_member *member;
    enum group_outcome outcome = who->epoch == ASSIGNED_EPOCH_JOIN
                                     ? assigned_admit(group, who, false, &member)
                                     : identify(group, who, &member);
    if (outcome != GROUP_OK)
        return outcome;
    if (who->epoch < 0) {
        (who->epoch == ASSIGNED_EPOCH_AWAY ? step_away : expel)(group, member);
        out->epoch = who->epoch;
        return GROUP_OK;
    }
    member->expires_ms = now_ms + beat->session_ms;
    outcome = advance(group, member, beat, catalog, arena, out);
    if (outcome == GROUP_OK && member->revoking.count > 0)
        member->deadline_ms = MIN(member->deadline_ms, now_ms + member->rebalance_ms);
    return outcome;
}

/* ---- Offsets ---- */

static enum group_outcome stale(const struct assigned_member *member)
{
    return member->protocols.data ? GROUP_WRONG_GENERATION : GROUP_STALE_EPOCH;
}

static bool has_held_since(const struct assigned_member *member, struct group_partition partition,
                           int32_t epoch)
{
    const struct holding *holding = holding_set_find(&member->owned, partition);
    holding = holding ? holding : holding_set_find(&member->revoking, partition);
    return holding && holding->since_epoch <= epoch;
}

enum group_outcome assigned_check_commit(const struct assigned *group, struct group_caller caller,
                                         struct group_offsets offsets)
{
    const struct assigned_member *member = assigned_find(group, caller.member_id);
    if (member == NULL)
        return GROUP_UNKNOWN_MEMBER;
    if (caller.generation > member->who.epoch)
        return stale(member);
    /* A heartbeat may overtake a commit, which does no harm if the partitions have not moved. */
    for (size_t i = 0; caller.generation < member->who.epoch && i < offsets.count; i++)
        if (!has_held_since(member, offsets.items[i].partition, caller.generation))
            return stale(member);
    return GROUP_OK;
}

enum group_outcome assigned_check_fetch(const struct assigned *group, struct group_caller caller)
{
    if (caller.member_id.data == NULL && caller.generation < 0)
        return GROUP_OK;
    const struct assigned_member *member = assigned_find(group, caller.member_id);
    if (member == NULL)
        return GROUP_UNKNOWN_MEMBER;
    return caller.generation == member->who.epoch ? GROUP_OK : stale(member);
}

/* ---- Time ---- */

static int64_t member_due_ms(const struct assigned_member *member)
{
    return MIN(member->expires_ms, member->deadline_ms);
}

void assigned_tick(struct assigned *group, int64_t now_ms)
{
    size_t before = group->members.count;
    for (size_t i = before; i-- > 0;)
        if (member_due_ms(group->members.items[i]) <= now_ms)
            assigned_remove(group, group->members.items[i]);
    if (group->members.count < before)
        note_departures(group);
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
