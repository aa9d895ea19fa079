/* Turning a group from one protocol to the other while its members are at work. */
#include "group/mixed.h"

static bool read_assignment(struct slice bytes, struct mixed_context context, struct arena *arena,
                            struct consumer_assignment *out, struct error *err)
{
    *out = (struct consumer_assignment){0};
    if (bytes.size > 0 && !context.format->read_assignment(bytes, arena, out))
        return FAIL(err, ERROR_INVALID, "a classic member's assignment is malformed");
    return !out->has_user_data ||
           FAIL(err, ERROR_INVALID,
                "the classic members' assignor sends them data of its own, which would be lost");
}

/* A partition that the leader gave to two members stays with the first. */
static void take_over(struct assigned *group, struct assigned_member *member,
                      struct named_partitions named, struct mixed_context context,
                      struct arena *arena)
{
    size_t count;
    const struct group_partition *partitions = mixed_resolve(named, context.catalog, arena, &count);
    for (size_t i = 0; i < count; i++)
        if (assigned_hold(group, member, &member->owned,
                          (struct holding){partitions[i], group->epoch}))
            VEC_PUSH(&member->target, partitions[i]);
}

static void copy_identity(struct group_member *to, const struct group_member *from)
{
    group_keep(&to->id, from->id);
    group_keep(&to->instance_id, from->instance_id);
    group_keep(&to->client_id, from->client_id);
    group_keep(&to->host, from->host);
}

/* A newcomer need not offer the protocol of the last generation, if there was one. */
static bool read_beat(const struct classic_member *old, struct slice protocol,
                      struct mixed_context context, struct arena *arena, struct assigned_beat *out)
{
    struct slice metadata = classic_offer(old->protocols, protocol);
    *out = (struct assigned_beat){0};
    return mixed_read_beat(metadata.data ? metadata : classic_first_offer(old->protocols).bytes,
                           context, arena, out);
}

static bool upgrade_member(const struct classic_member *old, struct slice protocol,
                           struct assigned *to, struct mixed_context context, struct arena *arena,
                           struct error *err)
{
    struct assigned_beat beat;
    if (!read_beat(old, protocol, context, arena, &beat))
        return FAIL(err, ERROR_INVALID, "a classic member's subscription is malformed");
    struct consumer_assignment assignment;
    if (!read_assignment(old->who.assignment, context, arena, &assignment, err))
        return false;
    struct assigned_member *member = assigned_add(to);
    copy_identity(&member->who, &old->who);
    group_keep(&member->who.rack, beat.who.rack);
    group_keep(&member->protocols, old->protocols);
    member->who.epoch = member->previous_epoch = to->epoch;
    member->session_ms = old->session_ms;
    member->rebalance_ms = old->rebalance_ms;
    member->expires_ms = context.now_ms + old->session_ms;
    subscription_update(member, &beat.who);
    subscription_resolve(member, context.catalog, NULL);
    take_over(to, member, assignment.partitions, context, arena);
    return true;
}

/* A cooperative member may not have heard yet that the leader has taken partitions from it, so what
 * it last claimed and nobody was given stays its own until it joins again. */
static void note_claims(const struct classic *from, struct assigned *to,
                        struct mixed_context context)
{
    for (size_t i = 0; i < from->members.count; i++) {
        struct assigned_member *member = to->members.items[i];
        struct arena arena = {0};
        struct assigned_beat beat;
        if (read_beat(from->members.items[i], from->protocol, context, &arena, &beat))
            for (size_t p = 0; p < beat.who.owned_count; p++)
                assigned_hold(to, member, &member->revoking,
                              (struct holding){beat.who.owned[p], to->epoch});
        to->outdated |= member->revoking.count > 0;
        arena_free(&arena);
    }
}

bool mixed_upgrade(struct classic *from, struct assigned *to, struct mixed_context context,
                   struct error *err)
{
    bool ok = slice_equal(from->protocol_type, CONSUMER_PROTOCOL_TYPE) ||
              FAIL(err, ERROR_INVALID, "its members are not consumers");
    to->epoch = to->target_epoch = MAX(from->generation, ASSIGNED_EPOCH_FIRST);
    to->catalog_version = context.catalog->version;
    to->outdated = from->state != CLASSIC_STABLE;
    for (size_t i = 0; ok && i < from->members.count; i++) {
        struct arena arena = {0};
        ok = upgrade_member(from->members.items[i], from->protocol, to, context, &arena, err);
        arena_free(&arena);
    }
    if (!ok) {
        assigned_free(to);
        error_wrap(err, "the group cannot leave the classic protocol");
        return false;
    }
    note_claims(from, to, context);
    for (size_t i = 0; i < from->members.count; i++)
        group_wait_answer(from->members.items[i]->wait, GROUP_REBALANCING);
    classic_free(from);
    return true;
}

static struct classic_member *downgrade_member(const struct assigned_member *old,
                                               struct mixed_context context)
{
    struct classic_member *member = mem_zeroed(1, sizeof *member);
    struct arena arena = {0};
    copy_identity(&member->who, &old->who);
    group_keep(&member->who.assignment, mixed_assignment(old, context, &arena));
    group_keep(&member->protocols, old->protocols);
    member->session_ms = old->session_ms;
    member->rebalance_ms = old->rebalance_ms;
    member->expires_ms = context.now_ms + old->session_ms;
    arena_free(&arena);
    return member;
}

void mixed_downgrade(struct assigned *from, struct classic *to, struct mixed_context context)
{
    for (size_t i = 0; i < from->members.count; i++)
        VEC_PUSH(&to->members, downgrade_member(from->members.items[i], context));
    to->state = CLASSIC_STABLE;
    to->generation = from->epoch;
    to->leader = to->members.items[0];
    to->unsaved = true;
    group_keep(&to->protocol_type, CONSUMER_PROTOCOL_TYPE);
    group_keep(&to->protocol, classic_vote(to));
    if (from->outdated || !assigned_is_stable(from))
        classic_start_rebalance(to, context.now_ms);
    assigned_free(from);
}
