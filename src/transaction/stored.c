/* Transactions in the log's states. Numbers are zigzag varints.
 *
 *   key                                       value
 *   "transaction/i" transactional id          version, phase, producer id and epoch, the previous
 *                                             ones, 1 if it ended with a bump, timeout, time of the
 *                                             start, time of the last change
 *   "transaction/m" producer id, then either  version
 *     'p', topic's UUID, partition (4 bytes, little-endian)
 *     'g', group's id
 *
 * A member has a key of its own, so that adding one costs the same however many there are. It is
 * written only together with an open phase, and deleted by the append that ends that phase. */
#include "base/reader.h"
#include "transaction/state.h"

#define ID_PREFIX "transaction/i"
#define MEMBER_PREFIX "transaction/m"
#define FORMAT_VERSION 1

struct state_list state_list_new(struct arena *arena, size_t count_max)
{
    return (struct state_list){arena, arena_alloc(arena, count_max, sizeof(struct log_state)), 0};
}

/* Frees both buffers. An empty value deletes. */
static void put(struct state_list *list, struct buf *key, struct buf *value)
{
    list->items[list->count++] = (struct log_state){
        .key = arena_copy(list->arena, buf_slice(key)),
        .value = value->size > 0 ? arena_copy(list->arena, buf_slice(value)) : SLICE_NULL,
    };
    buf_free(key);
    buf_free(value);
}

static void put_producer(struct buf *out, struct transaction_producer producer)
{
    buf_put_zigzag(out, producer.id);
    buf_put_zigzag(out, producer.epoch);
}

void state_list_put_id(struct state_list *list, struct slice id,
                       const struct transaction_state *state)
{
    struct buf key = {0};
    struct buf value = {0};
    buf_put_text(&key, ID_PREFIX);
    buf_put_slice(&key, id);
    if (state) {
        buf_put_zigzag(&value, FORMAT_VERSION);
        buf_put_zigzag(&value, state->phase);
        put_producer(&value, state->producer);
        put_producer(&value, state->previous);
        buf_put_zigzag(&value, state->ended_with_bump);
        buf_put_zigzag(&value, state->timeout_ms);
        buf_put_zigzag(&value, state->started_ms);
        buf_put_zigzag(&value, state->updated_ms);
    }
    put(list, &key, &value);
}

void state_list_put_member(struct state_list *list, int64_t producer_id,
                           const struct kept_member *member, bool present)
{
    struct buf key = {0};
    struct buf value = {0};
    buf_put_text(&key, MEMBER_PREFIX);
    buf_put_zigzag(&key, producer_id);
    buf_put_slice(&key, kept_member_name(member));
    if (present)
        buf_put_zigzag(&value, FORMAT_VERSION);
    put(list, &key, &value);
}

static bool read_version(struct reader *r, struct error *err)
{
    int64_t version = reader_zigzag(r);
    if (version == FORMAT_VERSION)
        return true;
    error_set(err, ERROR_UNSUPPORTED, "a transaction is stored in an unknown format (%lld)",
              (long long)version);
    error_hint(err, "run the version of Tarn that wrote this data, or a later one");
    return false;
}

static struct transaction_producer read_producer(struct reader *r)
{
    int64_t id = reader_zigzag(r);
    return (struct transaction_producer){id, (int16_t)reader_zigzag(r)};
}

static bool load_id(void *context, struct log_state stored, struct error *err)
{
    struct slice id = slice_from(stored.key, strlen(ID_PREFIX));
    struct reader r = reader_of(stored.value);
    if (!read_version(&r, err))
        return false;
    int64_t phase = reader_zigzag(&r);
    struct transaction_state state = {.phase = (enum transaction_phase)phase};
    state.producer = read_producer(&r);
    state.previous = read_producer(&r);
    state.ended_with_bump = reader_zigzag(&r) != 0;
    state.timeout_ms = (int32_t)reader_zigzag(&r);
    state.started_ms = reader_zigzag(&r);
    state.updated_ms = reader_zigzag(&r);
    if (!reader_finished(&r) || phase < 0 || phase >= TRANSACTION_PHASE_COUNT)
        return FAIL(err, ERROR_CORRUPT, "the stored state of transactional id \"%.*s\" is damaged",
                    SLICE_PRINT(id));
    transaction_set_state(transaction_new(context, id), state);
    return true;
}

static bool is_member_name(struct slice name)
{
    return name.size > 0 &&
           (name.data[0] == MEMBER_GROUP ||
            (name.data[0] == MEMBER_PARTITION && name.size == 1 + sizeof(struct group_partition)));
}

static bool load_member(void *context, struct log_state stored, struct error *err)
{
    struct transactions *transactions = context;
    struct reader key = reader_of(slice_from(stored.key, strlen(MEMBER_PREFIX)));
    struct reader value = reader_of(stored.value);
    if (!read_version(&value, err))
        return false;
    int64_t producer_id = reader_zigzag(&key);
    struct slice name = reader_slice(&key, key.left);
    struct transaction *transaction = map_get(&transactions->open, MAP_KEY(producer_id));
    if (transaction == NULL || !is_member_name(name))
        return FAIL(err, ERROR_CORRUPT, "the stored transaction of producer %lld is damaged",
                    (long long)producer_id);
    transaction_keep_name(transaction, name);
    return true;
}

bool transactions_load(struct transactions *transactions, struct error *err)
{
    struct topics *topics = transactions->options.topics;
    return topics_visit_states(topics, SLICE_LITERAL(ID_PREFIX), load_id, transactions, err) &&
           topics_visit_states(topics, SLICE_LITERAL(MEMBER_PREFIX), load_member, transactions,
                               err);
}
