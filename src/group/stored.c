/* Groups in the log's states. Numbers are zigzag varints, and bytes follow their size.
 *
 *   key                                              value
 *   "group/" 'm' id                                  version, empty since, the classic members, and
 *                                                    a byte that is 1 if the broker assigns
 *   "group/" 'o' id, topic's UUID, partition         version, offset, leader epoch, metadata,
 *                                                    time of the commit, its own retention or -1
 *
 * Nobody waits for members to be saved. The log keeps order, so they are durable before any offset
 * that they commit; and if a crash loses them, they are told to join again. So are
 * the members of a broker-assigned group, which are not saved. */
#include "group/state.h"

#define KEY_PREFIX "group/"
#define KIND_MEMBERS 'm'
#define KIND_OFFSET 'o'
#define FORMAT_VERSION 1

struct offset_change {
    struct kept_offset *kept;
    struct kept_offset value;
};

struct group_write {
    struct log_append append;
    struct group *group;
    struct group_wait *wait;
    VEC(struct log_state) states;
    VEC(struct offset_change) changes;
    size_t reserved_bytes; /* for metadata that is not counted until it is durable */
    bool saves_members;
    struct arena arena;
    struct buf scratch;
};

struct group_write *group_write_new(struct group *group)
{
    struct group_write *write = mem_zeroed(1, sizeof *write);
    write->group = group;
    return write;
}

static struct slice take_scratch(struct group_write *write)
{
    struct slice copy = arena_copy(&write->arena, buf_slice(&write->scratch));
    write->scratch.size = 0;
    return copy;
}

static void start_key(struct group_write *write, uint8_t kind)
{
    buf_put_text(&write->scratch, KEY_PREFIX);
    buf_put_byte(&write->scratch, kind);
    group_put(&write->scratch, write->group->id);
}

void group_write_offset(struct group_write *write, struct group_partition partition,
                        const struct kept_offset *value)
{
    struct buf *out = &write->scratch;
    start_key(write, KIND_OFFSET);
    buf_put(out, &partition.topic, sizeof partition.topic);
    buf_put_zigzag(out, partition.index);
    struct log_state state = {.key = take_scratch(write)};
    struct offset_change change = {.kept = group_keep_offset(write->group, partition)};
    change.kept->writes++;
    if (value) {
        buf_put_zigzag(out, FORMAT_VERSION);
        buf_put_zigzag(out, value->value.offset);
        buf_put_zigzag(out, value->value.leader_epoch);
        group_put(out, value->value.metadata);
        buf_put_zigzag(out, value->committed_ms);
        buf_put_zigzag(out, value->retention_ms);
        state.value = take_scratch(write);
        change.value = *value;
        change.value.present = true;
        change.value.value.metadata = arena_copy(&write->arena, value->value.metadata);
        write->reserved_bytes += value->value.metadata.size;
        write->group->groups->offset_bytes += value->value.metadata.size;
    }
    VEC_PUSH(&write->states, state);
    VEC_PUSH(&write->changes, change);
}

void group_write_members(struct group_write *write)
{
    start_key(write, KIND_MEMBERS);
    struct slice key = take_scratch(write);
    write->saves_members = true;
    buf_put_zigzag(&write->scratch, FORMAT_VERSION);
    buf_put_zigzag(&write->scratch, write->group->empty_since_ms);
    classic_save(&write->group->classic, &write->scratch);
    buf_put_byte(&write->scratch, write->group->is_assigned);
    VEC_PUSH(&write->states, (struct log_state){key, take_scratch(write)});
}

void group_write_deletion(struct group_write *write)
{
    start_key(write, KIND_MEMBERS);
    VEC_PUSH(&write->states, (struct log_state){.key = take_scratch(write)});
    write->group->deleting = true;
}

static void free_write(struct group_write *write)
{
    VEC_FREE(&write->states);
    VEC_FREE(&write->changes);
    arena_free(&write->arena);
    buf_free(&write->scratch);
    free(write);
}

static void on_written(struct log_append *append, const struct error *err)
{
    struct group_write *write = CONTAINER_OF(append, struct group_write, append);
    struct group *group = write->group;
    struct groups *groups = group->groups;
    pthread_mutex_lock(&groups->lock);
    groups->offset_bytes -= write->reserved_bytes;
    for (size_t i = 0; i < write->changes.count; i++) {
        struct offset_change *change = &write->changes.items[i];
        if (err == NULL)
            group_set_offset(group, change->kept, change->value.present ? &change->value : NULL);
        change->kept->writes--;
        group_drop_unused_offset(group, change->kept);
    }
    group->deleting &= err == NULL;
    group->save_failed |= err && write->saves_members;
    if (--group->writes == 0 && group->deleting)
        group_free(map_remove(&groups->by_id, group->id));
    group_wait_answer(write->wait, err ? GROUP_UNAVAILABLE : GROUP_OK);
    if (--groups->writes == 0 && groups->stopping)
        pthread_cond_broadcast(&groups->wake);
    pthread_mutex_unlock(&groups->lock);
    free_write(write);
}

void group_write_submit(struct group_write *write, struct group_wait *wait)
{
    if (write->states.count == 0) {
        group_wait_answer(wait, GROUP_OK);
        free_write(write);
        return;
    }
    if (wait)
        group_wait_park(wait, &write->wait);
    write->append = (struct log_append){
        .states = write->states.items,
        .state_count = write->states.count,
        .done = on_written,
    };
    write->group->writes++;
    write->group->groups->writes++;
    topics_append(write->group->groups->options.topics, &write->append);
}

static void load_offset(struct group *group, struct reader *key, struct reader *r)
{
    struct group_partition partition = {0};
    const uint8_t *topic = reader_take(key, sizeof partition.topic);
    if (topic)
        memcpy(&partition.topic, topic, sizeof partition.topic);
    partition.index = (int32_t)reader_zigzag(key);
    struct kept_offset value = {0};
    value.value.offset = reader_zigzag(r);
    value.value.leader_epoch = (int32_t)reader_zigzag(r);
    value.value.metadata = reader_sized(r);
    value.committed_ms = reader_zigzag(r);
    value.retention_ms = reader_zigzag(r);
    group_set_offset(group, group_keep_offset(group, partition), &value);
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
    if (kind == KIND_OFFSET) {
        load_offset(group, &key, &value);
    } else {
        group->empty_since_ms = reader_zigzag(&value);
        classic_load(&group->classic, &value, groups_now_ms(groups));
        group->is_assigned = reader_byte(&value) != 0;
        group->saved_occupied = group->is_assigned && group->empty_since_ms == 0;
    }
    return (reader_finished(&key) && reader_finished(&value)) ||
           FAIL(err, ERROR_CORRUPT, "the stored state of group \"%.*s\" is damaged",
                SLICE_PRINT(id));
}

bool groups_load(struct groups *groups, struct error *err)
{
    return topics_visit_states(groups->options.topics, SLICE_LITERAL(KEY_PREFIX), load_state,
                               groups, err);
}
