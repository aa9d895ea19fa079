/* Saving a broker-assigned group. Numbers are zigzag varints, and bytes follow their size.
 *
 *   group   its epoch, its target's epoch, and a byte that is 1 if it is outdated
 *   member  its texts; its assignor's name; a hash of its topics (64 bits); its epoch and the one
 *           before; its two timeouts; then its target, what it owns and what it is letting go of
 *
 * Each set is a count and its partitions. In the last two, each has the epoch of its gain. */
#include "group/assigned.h"

void assigned_save(const struct assigned *group, struct buf *out)
{
    buf_put_zigzag(out, group->epoch);
    buf_put_zigzag(out, group->target_epoch);
    buf_put_byte(out, group->outdated);
}

void assigned_load(struct assigned *group, struct reader *r)
{
    group->epoch = (int32_t)reader_zigzag(r);
    group->target_epoch = (int32_t)reader_zigzag(r);
    group->outdated = reader_byte(r) != 0;
}

static void save_holdings(const holding_set *set, struct buf *out)
{
    buf_put_zigzag(out, (int64_t)set->count);
    for (size_t i = 0; i < set->count; i++) {
        group_put_partition(out, set->items[i].partition);
        buf_put_zigzag(out, set->items[i].since_epoch);
    }
}

static void load_holdings(struct assigned *group, struct assigned_member *member, holding_set *set,
                          struct reader *r)
{
    for (int64_t left = reader_zigzag(r); left > 0 && !r->failed; left--) {
        struct holding holding = {.partition = group_read_partition(r)};
        holding.since_epoch = (int32_t)reader_zigzag(r);
        r->failed |= !assigned_hold(group, member, set, holding);
    }
}

void assigned_save_member(const struct assigned_member *member, struct buf *out)
{
    for (size_t i = 0; i < ASSIGNED_TEXT_COUNT; i++)
        group_put(out, *assigned_text((struct assigned_member *)member, i));
    group_put(out, member->assignor ? slice_of_text(assignor_name(member->assignor)) : SLICE_NULL);
    buf_put_le64(out, member->topics_hash);
    buf_put_zigzag(out, member->who.epoch);
    buf_put_zigzag(out, member->previous_epoch);
    buf_put_zigzag(out, member->session_ms);
    buf_put_zigzag(out, member->rebalance_ms);
    buf_put_zigzag(out, (int64_t)member->target.count);
    for (size_t i = 0; i < member->target.count; i++)
        group_put_partition(out, member->target.items[i]);
    save_holdings(&member->owned, out);
    save_holdings(&member->revoking, out);
}

void assigned_load_member(struct assigned *group, struct reader *r, int64_t now_ms,
                          int64_t session_ms)
{
    struct assigned_member *member = assigned_add(group);
    for (size_t i = 0; i < ASSIGNED_TEXT_COUNT; i++)
        group_keep(assigned_text(member, i), reader_sized(r));
    member->assignor = assignor_find(reader_sized(r));
    member->topics_hash = reader_le64(r);
    member->who.epoch = (int32_t)reader_zigzag(r);
    member->previous_epoch = (int32_t)reader_zigzag(r);
    member->session_ms = (int32_t)reader_zigzag(r);
    member->rebalance_ms = (int32_t)reader_zigzag(r);
    for (int64_t left = reader_zigzag(r); left > 0 && !r->failed; left--)
        VEC_PUSH(&member->target, group_read_partition(r));
    load_holdings(group, member, &member->owned, r);
    load_holdings(group, member, &member->revoking, r);
    member->expires_ms = now_ms + (member->protocols.data ? member->session_ms : session_ms);
    if (member->revoking.count > 0)
        member->deadline_ms = now_ms + member->rebalance_ms;
}
