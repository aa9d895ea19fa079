#include "group/classic.h"

/* ---- Answering ---- */

static void release(struct classic_member *member, enum group_outcome outcome, int64_t now_ms)
{
    group_wait_answer(member->wait, outcome);
    member->waiting = false;
    member->expires_ms = now_ms + member->session_ms;
}

/* A member that asks twice has given up on its first request. */
static void hold(struct classic_member *member, struct group_wait *wait)
{
    group_wait_answer(member->wait, GROUP_REBALANCING);
    group_wait_park(wait, &member->wait);
    member->waiting = true;
}

static void tell_protocol(const struct classic *group, struct group_wait *wait)
{
    wait->protocol_type = arena_copy(&wait->arena, group->protocol_type);
    wait->protocol = arena_copy(&wait->arena, group->protocol);
}

static void tell_generation(const struct classic *group, const struct classic_member *member,
                            struct group_wait *wait)
{
    if (wait == NULL)
        return;
    tell_protocol(group, wait);
    wait->generation = group->generation;
    wait->leader_id = arena_copy(&wait->arena, group->leader->who.id);
    if (member == group->leader) {
        wait->members = classic_describe(group, &wait->arena);
        wait->member_count = group->members.count;
    }
}

static void tell_assignment(const struct classic *group, const struct classic_member *member,
                            struct group_wait *wait)
{
    if (wait == NULL)
        return;
    tell_protocol(group, wait);
    wait->assignment = arena_copy(&wait->arena, member->who.assignment);
}

/* ---- Rebalancing ---- */

static void remove_member(struct classic *group, size_t index)
{
    struct classic_member *member = group->members.items[index];
    group_wait_answer(member->wait, GROUP_UNKNOWN_MEMBER);
    if (group->leader == member)
        group->leader = NULL;
    VEC_REMOVE(&group->members, index, 1);
    classic_member_free(member);
}

static void remove_invitation(struct classic *group, size_t index)
{
    group_keep(&group->invitations.items[index].id, SLICE_NULL);
    VEC_REMOVE(&group->invitations, index, 1);
}

static bool take_invitation(struct classic *group, struct slice id)
{
    for (size_t i = 0; i < group->invitations.count; i++) {
        if (slice_equal(group->invitations.items[i].id, id)) {
            remove_invitation(group, i);
            return true;
        }
    }
    return false;
}

static void set_deadline(struct classic *group, int64_t now_ms)
{
    int32_t longest_ms = 1;
    for (size_t i = 0; i < group->members.count; i++)
        longest_ms = MAX(longest_ms, group->members.items[i]->rebalance_ms);
    group->deadline_ms = now_ms + longest_ms;
}

/* The leader must have joined, or nobody would assign. */
static bool elect_leader(struct classic *group)
{
    if (group->leader && group->leader->waiting)
        return true;
    for (size_t i = 0; i < group->members.count; i++) {
        if (group->members.items[i]->waiting) {
            group->leader = group->members.items[i];
            return true;
        }
    }
    return false;
}

static void end_joining(struct classic *group, int64_t now_ms)
{
    /* A static member that did not join keeps its place until its session ends. */
    for (size_t i = group->members.count; i-- > 0;)
        if (!group->members.items[i]->waiting && !group->members.items[i]->who.instance_id.data)
            remove_member(group, i);
    group->gather_until_ms = 0;
    set_deadline(group, now_ms);
    if (group->members.count > 0 && !elect_leader(group))
        return;

    group->generation = group->generation == INT32_MAX ? 1 : group->generation + 1;
    group_keep(&group->protocol, classic_vote(group));
    group->state = group->members.count > 0 ? CLASSIC_COMPLETING : CLASSIC_EMPTY;
    group->unsaved |= group->state == CLASSIC_EMPTY;
    for (size_t i = 0; i < group->members.count; i++) {
        struct classic_member *member = group->members.items[i];
        member->is_new = false;
        member->owes_sync = true;
        tell_generation(group, member, member->wait);
        release(member, GROUP_OK, now_ms);
    }
}

void classic_start_rebalance(struct classic *group, int64_t now_ms)
{
    if (group->state == CLASSIC_PREPARING)
        return;
    for (size_t i = 0; i < group->members.count; i++) {
        struct classic_member *member = group->members.items[i];
        member->owes_sync = false;
        if (member->waiting)
            release(member, GROUP_REBALANCING, now_ms);
    }
    group->state = CLASSIC_PREPARING;
    set_deadline(group, now_ms);
}

static bool all_joined(const struct classic *group)
{
    for (size_t i = 0; i < group->members.count; i++)
        if (!group->members.items[i]->waiting)
            return false;
    return group->invitations.count == 0;
}

static void advance(struct classic *group, int64_t now_ms)
{
    if (group->state != CLASSIC_PREPARING)
        return;
    bool gathered = group->gather_until_ms ? now_ms >= group->gather_until_ms : all_joined(group);
    if (gathered || group->members.count == 0 || now_ms >= group->deadline_ms)
        end_joining(group, now_ms);
}

/* ---- Joining ---- */

static enum group_outcome identify_current(const struct classic *group, struct group_caller caller,
                                           struct classic_member **out)
{
    enum group_outcome outcome = classic_identify(group, caller, out);
    return outcome == GROUP_OK && caller.generation != group->generation ? GROUP_WRONG_GENERATION
                                                                         : outcome;
}

static bool shares_a_protocol(const struct classic *group, const struct classic_join *join)
{
    if (join->protocol_type.size == 0 ||
        (group->members.count > 0 && !slice_equal(group->protocol_type, join->protocol_type)))
        return false;
    for (size_t i = 0; i < join->protocol_count; i++)
        if (classic_all_offer(group, join->protocols[i].name))
            return true;
    return false;
}

/* True if its protocols changed. */
static bool update_member(struct classic_member *member, const struct classic_join *join)
{
    group_keep(&member->who.client_id, join->who.client_id);
    group_keep(&member->who.host, join->who.host);
    member->session_ms = join->session_ms;
    member->rebalance_ms = join->rebalance_ms;
    return classic_keep_offers(&member->protocols, join);
}

static void join_rebalance(struct classic *group, struct classic_member *member, int64_t now_ms,
                           struct group_wait *wait)
{
    classic_start_rebalance(group, now_ms);
    hold(member, wait);
    advance(group, now_ms);
}

static void add_member(struct classic *group, const struct classic_join *join, int64_t now_ms,
                       struct group_wait *wait)
{
    struct classic_member *member = mem_zeroed(1, sizeof *member);
    group_keep(&member->who.id, wait->member_id);
    group_keep(&member->who.instance_id, join->who.instance_id);
    update_member(member, join);
    member->is_new = true;
    member->expires_ms = now_ms + GROUP_NEW_MEMBER_MS_MAX;
    VEC_PUSH(&group->members, member);
    group_keep(&group->protocol_type, join->protocol_type);
    if (join->gather_ms > 0 && (group->state == CLASSIC_EMPTY || group->gather_until_ms))
        group->gather_until_ms = now_ms + join->gather_ms;
    join_rebalance(group, member, now_ms, wait);
}

/* A static member that restarts takes its old place, and its old self is fenced. */
static void replace_member(struct classic *group, struct classic_member *member,
                           const struct classic_join *join, int64_t now_ms, struct group_wait *wait)
{
    struct slice old_id = arena_copy(&wait->arena, member->who.id);
    release(member, GROUP_FENCED_INSTANCE, now_ms);
    group_keep(&member->who.id, wait->member_id);
    update_member(member, join);
    group->unsaved = true; /* or a restart would fence it */
    member->expires_ms = now_ms + (member->is_new ? GROUP_NEW_MEMBER_MS_MAX : member->session_ms);
    if (group->state != CLASSIC_STABLE || !slice_equal(classic_vote(group), group->protocol)) {
        join_rebalance(group, member, now_ms, wait);
        return;
    }
    tell_generation(group, member, wait);
    wait->skip_assignment = member == group->leader && join->can_skip_assignment;
    if (member == group->leader && !join->can_skip_assignment) {
        /* It would assign if it knew that it leads, and a stable group would ignore that. */
        wait->leader_id = old_id;
        wait->member_count = 0;
    }
    group_wait_answer(wait, GROUP_OK);
}

static void join_first(struct classic *group, const struct classic_join *join, int64_t now_ms,
                       struct group_wait *wait)
{
    struct classic_member *former = classic_find_instance(group, join->who.instance_id);
    if (!former && group->members.count + group->invitations.count >= GROUP_MEMBERS_MAX) {
        group_wait_answer(wait, GROUP_FULL);
        return;
    }
    wait->member_id = arena_copy(&wait->arena, join->new_id);
    if (former) {
        replace_member(group, former, join, now_ms, wait);
    } else if (join->must_know_id && join->who.instance_id.data == NULL) {
        struct classic_invitation invitation = {.expires_ms = now_ms + join->session_ms};
        group_keep(&invitation.id, join->new_id);
        VEC_PUSH(&group->invitations, invitation);
        group_wait_answer(wait, GROUP_MEMBER_ID_REQUIRED);
    } else {
        add_member(group, join, now_ms, wait);
    }
}

static void join_again(struct classic *group, const struct classic_join *join, int64_t now_ms,
                       struct group_wait *wait)
{
    struct classic_member *member;
    struct group_caller caller = {join->who.id, join->who.instance_id, -1};
    enum group_outcome outcome = classic_identify(group, caller, &member);
    if (outcome != GROUP_OK) {
        group_wait_answer(wait, outcome);
        return;
    }
    /* A leader joins a stable group to assign anew, as when a topic has gained partitions. */
    if (update_member(member, join) || group->state == CLASSIC_PREPARING ||
        (group->state == CLASSIC_STABLE && member == group->leader)) {
        join_rebalance(group, member, now_ms, wait);
        return;
    }
    tell_generation(group, member, wait);
    group_wait_answer(wait, GROUP_OK);
}

void classic_join(struct classic *group, const struct classic_join *join, int64_t now_ms,
                  struct group_wait *wait)
{
    wait->member_id = arena_copy(&wait->arena, join->who.id);
    if (!shares_a_protocol(group, join))
        group_wait_answer(wait, GROUP_INCONSISTENT_PROTOCOL);
    else if (join->who.id.size == 0)
        join_first(group, join, now_ms, wait);
    else if (join->who.instance_id.data == NULL && take_invitation(group, join->who.id))
        add_member(group, join, now_ms, wait);
    else
        join_again(group, join, now_ms, wait);
}

/* ---- Within a generation ---- */

static enum group_outcome check_sync(const struct classic *group, const struct classic_sync *sync,
                                     struct classic_member **member)
{
    enum group_outcome outcome = identify_current(group, sync->caller, member);
    if (outcome != GROUP_OK)
        return outcome;
    if (classic_contradicts(sync, group->protocol_type, group->protocol))
        return GROUP_INCONSISTENT_PROTOCOL;
    return group->state == CLASSIC_PREPARING ? GROUP_REBALANCING : GROUP_OK;
}

void classic_sync(struct classic *group, const struct classic_sync *sync, int64_t now_ms,
                  struct group_wait *wait)
{
    struct classic_member *member;
    enum group_outcome outcome = check_sync(group, sync, &member);
    if (outcome != GROUP_OK) {
        group_wait_answer(wait, outcome);
        return;
    }
    member->owes_sync = false;
    hold(member, wait);
    if (group->state == CLASSIC_COMPLETING && member == group->leader) {
        for (size_t i = 0; i < group->members.count; i++)
            group_keep(&group->members.items[i]->who.assignment, SLICE_NULL);
        for (size_t i = 0; i < sync->assignment_count; i++) {
            struct classic_member *assignee = classic_find(group, sync->assignments[i].name);
            if (assignee)
                group_keep(&assignee->who.assignment, sync->assignments[i].bytes);
        }
        group->state = CLASSIC_STABLE;
        group->unsaved = true;
    }
    for (size_t i = 0; group->state == CLASSIC_STABLE && i < group->members.count; i++) {
        member = group->members.items[i];
        if (member->waiting) {
            tell_assignment(group, member, member->wait);
            release(member, GROUP_OK, now_ms);
        }
    }
}

enum group_outcome classic_heartbeat(struct classic *group, struct group_caller caller,
                                     int64_t now_ms)
{
    struct classic_member *member;
    enum group_outcome outcome = identify_current(group, caller, &member);
    if (outcome != GROUP_OK)
        return outcome;
    member->expires_ms = MAX(member->expires_ms, now_ms + member->session_ms);
    return group->state == CLASSIC_PREPARING ? GROUP_REBALANCING : GROUP_OK;
}

enum group_outcome classic_check_commit(struct classic *group, struct group_caller caller,
                                        int64_t now_ms)
{
    if (caller.generation < 0 && group->state == CLASSIC_EMPTY)
        return GROUP_OK;
    /* Members commit while the group prepares, before they give their partitions up. */
    enum group_outcome outcome = classic_heartbeat(group, caller, now_ms);
    if (outcome != GROUP_OK && outcome != GROUP_REBALANCING)
        return outcome;
    return group->state == CLASSIC_COMPLETING ? GROUP_REBALANCING : GROUP_OK;
}

enum group_outcome classic_check_staging(const struct classic *group, struct group_caller caller)
{
    if (caller.generation < 0 && group->state == CLASSIC_EMPTY)
        return GROUP_OK;
    struct classic_member *member;
    return identify_current(group, caller, &member);
}

static enum group_outcome let_leave(struct classic *group, struct group_caller caller)
{
    if (take_invitation(group, caller.member_id))
        return GROUP_OK;
    struct classic_member *member;
    enum group_outcome outcome = classic_identify(group, caller, &member);
    if (member == NULL || (outcome != GROUP_OK && caller.member_id.size > 0))
        return outcome;
    size_t index = 0;
    while (group->members.items[index] != member)
        index++;
    remove_member(group, index);
    return GROUP_OK;
}

void classic_leave(struct classic *group, struct group_leavers leavers, int64_t now_ms)
{
    bool some_left = false;
    for (size_t i = 0; i < leavers.count; i++) {
        leavers.outcomes[i] = let_leave(group, leavers.callers[i]);
        some_left |= leavers.outcomes[i] == GROUP_OK;
    }
    if (some_left && group->state != CLASSIC_EMPTY)
        classic_start_rebalance(group, now_ms);
    advance(group, now_ms);
}

/* ---- Time ---- */

static int64_t member_due_ms(const struct classic *group, const struct classic_member *member)
{
    int64_t due_ms = member->waiting && !member->is_new ? GROUP_NEVER : member->expires_ms;
    return member->owes_sync ? MIN(due_ms, group->deadline_ms) : due_ms;
}

void classic_tick(struct classic *group, int64_t now_ms)
{
    for (size_t i = group->invitations.count; i-- > 0;)
        if (group->invitations.items[i].expires_ms <= now_ms)
            remove_invitation(group, i);
    size_t before = group->members.count;
    for (size_t i = before; i-- > 0;)
        if (member_due_ms(group, group->members.items[i]) <= now_ms)
            remove_member(group, i);
    if (group->members.count < before)
        classic_start_rebalance(group, now_ms);
    advance(group, now_ms);
}

int64_t classic_due_ms(const struct classic *group)
{
    int64_t due_ms = group->state == CLASSIC_PREPARING ? group->deadline_ms : GROUP_NEVER;
    if (group->gather_until_ms)
        due_ms = MIN(due_ms, group->gather_until_ms);
    for (size_t i = 0; i < group->invitations.count; i++)
        due_ms = MIN(due_ms, group->invitations.items[i].expires_ms);
    for (size_t i = 0; i < group->members.count; i++) {
        int64_t member_ms = member_due_ms(group, group->members.items[i]);
        due_ms = MIN(due_ms, member_ms);
    }
    return due_ms;
}
