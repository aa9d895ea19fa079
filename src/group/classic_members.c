/* Looking at a classic group's members, and saving them.
 *
 * Saved: the generation, the protocol type, the protocol, a byte that is 1 during a rebalance, and
 * the number of members; then for each its five texts, its protocols, its two timeouts, and a byte
 * that is 1 for the leader. Numbers are zigzag varints, and bytes follow their size. */
#include "group/classic.h"

struct classic_member *classic_find(const struct classic *group, struct slice id)
{
    for (size_t i = 0; i < group->members.count; i++)
        if (slice_equal(group->members.items[i]->who.id, id))
            return group->members.items[i];
    return NULL;
}

struct classic_member *classic_find_instance(const struct classic *group, struct slice instance_id)
{
    for (size_t i = 0; instance_id.data && i < group->members.count; i++)
        if (group_is_instance(&group->members.items[i]->who, instance_id))
            return group->members.items[i];
    return NULL;
}

enum group_outcome classic_identify(const struct classic *group, struct group_caller caller,
                                    struct classic_member **out)
{
    *out = caller.instance_id.data ? classic_find_instance(group, caller.instance_id)
                                   : classic_find(group, caller.member_id);
    if (*out == NULL)
        return GROUP_UNKNOWN_MEMBER;
    return slice_equal((*out)->who.id, caller.member_id) ? GROUP_OK : GROUP_FENCED_INSTANCE;
}

static bool next_protocol(struct reader *r, struct classic_pair *out)
{
    out->name = reader_sized(r);
    out->bytes = reader_sized(r);
    return !r->failed;
}

bool classic_keep_offers(struct slice *protocols, const struct classic_join *join)
{
    struct buf packed = {0};
    for (size_t i = 0; i < join->protocol_count; i++) {
        group_put(&packed, join->protocols[i].name);
        group_put(&packed, join->protocols[i].bytes);
    }
    bool changed = !slice_equal(*protocols, buf_slice(&packed));
    group_keep(protocols, buf_slice(&packed));
    buf_free(&packed);
    return changed;
}

struct classic_pair classic_first_offer(struct slice protocols)
{
    struct reader r = reader_of(protocols);
    struct classic_pair offer;
    next_protocol(&r, &offer);
    return offer;
}

bool classic_contradicts(const struct classic_sync *sync, struct slice protocol_type,
                         struct slice protocol)
{
    return (sync->protocol_type.data && !slice_equal(sync->protocol_type, protocol_type)) ||
           (sync->protocol.data && !slice_equal(sync->protocol, protocol));
}

struct slice classic_offer(struct slice protocols, struct slice protocol)
{
    struct reader r = reader_of(protocols);
    for (struct classic_pair offer; next_protocol(&r, &offer);)
        if (slice_equal(offer.name, protocol))
            return offer.bytes.data ? offer.bytes : SLICE_LITERAL("");
    return SLICE_NULL;
}

bool classic_all_offer(const struct classic *group, struct slice protocol)
{
    for (size_t i = 0; i < group->members.count; i++)
        if (classic_offer(group->members.items[i]->protocols, protocol).data == NULL)
            return false;
    return true;
}

struct ballot {
    struct slice protocols[GROUP_PROTOCOLS_MAX];
    size_t votes[GROUP_PROTOCOLS_MAX];
    size_t count;
};

static void cast_vote(struct ballot *ballot, const struct classic_member *member)
{
    struct reader r = reader_of(member->protocols);
    for (struct classic_pair offer; next_protocol(&r, &offer);) {
        for (size_t i = 0; i < ballot->count; i++) {
            if (slice_equal(ballot->protocols[i], offer.name)) {
                ballot->votes[i]++;
                return;
            }
        }
    }
}

struct slice classic_vote(const struct classic *group)
{
    if (group->members.count == 0)
        return SLICE_NULL;
    struct ballot ballot = {0};
    struct reader r = reader_of(group->members.items[0]->protocols);
    for (struct classic_pair offer;
         ballot.count < GROUP_PROTOCOLS_MAX && next_protocol(&r, &offer);)
        if (classic_all_offer(group, offer.name))
            ballot.protocols[ballot.count++] = offer.name;
    for (size_t i = 0; i < group->members.count; i++)
        cast_vote(&ballot, group->members.items[i]);
    size_t best = 0;
    for (size_t i = 1; i < ballot.count; i++)
        if (ballot.votes[i] > ballot.votes[best])
            best = i;
    return ballot.protocols[best];
}

struct group_member *classic_describe(const struct classic *group, struct arena *arena)
{
    struct group_member *members = arena_alloc(arena, group->members.count, sizeof *members);
    for (size_t i = 0; i < group->members.count; i++) {
        const struct classic_member *member = group->members.items[i];
        members[i] = group_copy_member(arena, &member->who);
        members[i].metadata = arena_copy(arena, classic_offer(member->protocols, group->protocol));
    }
    return members;
}

#define KEPT_COUNT 6

/* All the bytes that a member owns, in the order in which they are saved. */
static struct slice *kept(struct classic_member *member, size_t index)
{
    struct group_member *who = &member->who;
    struct slice *all[KEPT_COUNT] = {&who->id,   &who->instance_id, &who->client_id,
                                     &who->host, &who->assignment,  &member->protocols};
    return all[index];
}

size_t classic_bytes(const struct classic *group)
{
    size_t bytes = 0;
    for (size_t i = 0; i < group->invitations.count; i++)
        bytes += sizeof *group->invitations.items + group->invitations.items[i].id.size;
    for (size_t i = 0; i < group->members.count; i++) {
        bytes += sizeof(struct classic_member);
        for (size_t k = 0; k < KEPT_COUNT; k++)
            bytes += kept(group->members.items[i], k)->size;
    }
    return bytes;
}

void classic_save(const struct classic *group, struct buf *out)
{
    buf_put_zigzag(out, group->generation);
    group_put(out, group->protocol_type);
    group_put(out, group->protocol);
    buf_put_byte(out, group->state == CLASSIC_PREPARING || group->state == CLASSIC_COMPLETING);
    buf_put_zigzag(out, (int64_t)group->members.count);
    for (size_t i = 0; i < group->members.count; i++) {
        struct classic_member *member = group->members.items[i];
        for (size_t k = 0; k < KEPT_COUNT; k++)
            group_put(out, *kept(member, k));
        buf_put_zigzag(out, member->session_ms);
        buf_put_zigzag(out, member->rebalance_ms);
        buf_put_byte(out, member == group->leader);
    }
}

void classic_load(struct classic *group, struct reader *r, int64_t now_ms)
{
    group->generation = (int32_t)reader_zigzag(r);
    group_keep(&group->protocol_type, reader_sized(r));
    group_keep(&group->protocol, reader_sized(r));
    bool was_rebalancing = reader_byte(r) != 0;
    for (int64_t left = reader_zigzag(r); left > 0 && !r->failed; left--) {
        struct classic_member *member = mem_zeroed(1, sizeof *member);
        for (size_t k = 0; k < KEPT_COUNT; k++)
            group_keep(kept(member, k), reader_sized(r));
        member->session_ms = (int32_t)reader_zigzag(r);
        member->rebalance_ms = (int32_t)reader_zigzag(r);
        member->expires_ms = now_ms + member->session_ms;
        if (reader_byte(r))
            group->leader = member;
        VEC_PUSH(&group->members, member);
    }
    group->state = group->members.count > 0 ? CLASSIC_STABLE : CLASSIC_EMPTY;
    if (was_rebalancing)
        classic_start_rebalance(group, now_ms);
    r->failed |= group->state == CLASSIC_STABLE && group->leader == NULL;
}

void classic_member_free(struct classic_member *member)
{
    ASSERT(member->wait == NULL);
    for (size_t k = 0; k < KEPT_COUNT; k++)
        group_keep(kept(member, k), SLICE_NULL);
    free(member);
}

void classic_free(struct classic *group)
{
    for (size_t i = 0; i < group->members.count; i++)
        classic_member_free(group->members.items[i]);
    for (size_t i = 0; i < group->invitations.count; i++)
        group_keep(&group->invitations.items[i].id, SLICE_NULL);
    VEC_FREE(&group->members);
    VEC_FREE(&group->invitations);
    group_keep(&group->protocol_type, SLICE_NULL);
    group_keep(&group->protocol, SLICE_NULL);
    *group = (struct classic){0};
}
