/* Groups in the log's states. Numbers are zigzag varints, and bytes follow their size.
 *
 *   key, after "group/"                        value, after the format's version
 *   'm' id, -1                                 empty since, a byte that is 1 if the broker assigns,
 *                                              and the group (classic_members.c, assigned_stored.c)
 *   'm' id, index                              a member of a broker-assigned group
 *   'o' id, topic's UUID, partition, producer  offset, leader epoch, metadata, time of the commit,
 *                                              its own retention or -1, its place in the order
 *
 * The producer is -1 unless the offset is staged in a transaction. */
#include "group/state.h"

#define KEY_PREFIX "group/"
#define KIND_MEMBERS 'm'
#define KIND_OFFSET 'o'
#define FORMAT_VERSION 1

static void start_key(const struct group *group, uint8_t kind, struct buf *out)
{
    buf_put_text(out, KEY_PREFIX);
    buf_put_byte(out, kind);
    group_put(out, group->id);
}

void stored_offset_key(const struct kept_offset *kept, struct buf *out)
{
    start_key(kept->group, KIND_OFFSET, out);
    group_put_partition(out, kept->partition);
    buf_put_zigzag(out, kept->producer_id);
}

void stored_offset(const struct offset_value *value, struct buf *out)
{
    buf_put_zigzag(out, FORMAT_VERSION);
    buf_put_zigzag(out, value->offset);
    buf_put_zigzag(out, value->leader_epoch);
    group_put(out, value->metadata);
    buf_put_zigzag(out, value->committed_ms);
    buf_put_zigzag(out, value->retention_ms);
    buf_put_zigzag(out, value->order);
}

static void load_offset(struct group *group, struct reader *key, struct reader *r)
{
    struct group_partition partition = group_read_partition(key);
    int64_t producer_id = reader_zigzag(key);
    struct offset_value value = {.present = true};
    value.offset = reader_zigzag(r);
    value.leader_epoch = (int32_t)reader_zigzag(r);
    value.metadata = reader_sized(r);
    value.committed_ms = reader_zigzag(r);
    value.retention_ms = reader_zigzag(r);
    value.order = reader_zigzag(r);
    group->groups->last_order = MAX(group->groups->last_order, value.order);
    kept_offset_set(kept_offset_of(group, partition, producer_id), &value);
}

void stored_group_key(const struct group *group, int64_t index, struct buf *out)
{
    start_key(group, KIND_MEMBERS, out);
    buf_put_zigzag(out, index);
}

void stored_group(const struct group *group, struct buf *out)
{
    buf_put_zigzag(out, FORMAT_VERSION);
    buf_put_zigzag(out, group->empty_since_ms);
    buf_put_byte(out, group->is_assigned);
    if (group->is_assigned)
        assigned_save(&group->assigned, out);
    else
        classic_save(&group->classic, out);
}

void stored_member(const struct assigned_member *member, struct buf *out)
{
    buf_put_zigzag(out, FORMAT_VERSION);
    assigned_save_member(member, out);
}

static void load_group(struct group *group, struct reader *r)
{
    group->empty_since_ms = reader_zigzag(r);
    group->is_assigned = reader_byte(r) != 0;
    if (group->is_assigned)
        assigned_load(&group->assigned, r);
    else
        classic_load(&group->classic, r, groups_now_ms(group->groups));
}

static void load_members(struct group *group, struct reader *key, struct reader *r,
                         struct slice value)
{
    int64_t index = reader_zigzag(key);
    key->failed |= index < STORED_GROUP || index >= GROUP_MEMBERS_MAX;
    if (key->failed)
        return;
    group_note_loaded(group, index, value);
    if (index == STORED_GROUP)
        load_group(group, r);
    else
        assigned_load_member(&group->assigned, r, groups_now_ms(group->groups),
                             group->groups->options.assigned_session_ms);
}

static bool load_state(void *context, struct log_state state, struct error *err)
{
    struct groups *groups = context;
    struct reader key = reader_of(slice_from(state.key, strlen(KEY_PREFIX)));
    struct reader value = reader_of(state.value);
    uint8_t kind = reader_byte(&key);
    struct slice id = reader_sized(&key);
    int64_t version = reader_zigzag(&value);
    if (version != FORMAT_VERSION || (kind != KIND_MEMBERS && kind != KIND_OFFSET)) {
        error_set(err, ERROR_UNSUPPORTED, "group \"%.*s\" is stored in an unknown format (%lld)",
                  SLICE_PRINT(id), (long long)version);
        error_hint(err, "run the version of Tarn that wrote this data, or a later one");
        return false;
    }
    struct group *group = map_get(&groups->by_id, id);
    if (group == NULL)
        group = group_new(groups, id);
    if (kind == KIND_OFFSET)
        load_offset(group, &key, &value);
    else
        load_members(group, &key, &value, state.value);
    return (reader_finished(&key) && reader_finished(&value)) ||
           FAIL(err, ERROR_CORRUPT, "the stored state of group \"%.*s\" is damaged",
                SLICE_PRINT(id));
}

bool groups_load(struct groups *groups, struct error *err)
{
    return topics_visit_states(groups->options.topics, SLICE_LITERAL(KEY_PREFIX), load_state,
                               groups, err);
}
