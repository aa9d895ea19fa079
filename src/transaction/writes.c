/* The coordinator's appends. Each is queued under the lock, and finished on the coordinator's
 * thread, since releasing a deleted topic or fetching a producer id may block. */
#include "base/logging.h"
#include "group/staged.h"
#include "transaction/state.h"

/* One node coordinates every transaction for ever. */
#define COORDINATOR_EPOCH 0

struct transaction_write {
    struct log_append append;
    struct transactions *transactions;
    struct transaction *transaction; /* that is busy with it, or NULL */
    struct transaction_call *call;

    /* With the lock, once it has succeeded. */
    void (*apply)(struct transaction_write *write);
    struct transaction_state next;
    enum transaction_fate fate;

    bool fetches_id; /* in place of an append */
    int64_t fresh_id;
    bool is_stray;
    bool failed;

    VEC(struct topic *) topics; /* held for their markers */
    struct arena arena;
    struct list link;
};

static void post(struct transaction_write *write)
{
    struct transactions *transactions = write->transactions;
    pthread_mutex_lock(&transactions->inbox_lock);
    list_append(&transactions->inbox, &write->link);
    pthread_cond_signal(&transactions->inbox_wake);
    pthread_mutex_unlock(&transactions->inbox_lock);
}

static void on_appended(struct log_append *append, const struct error *err)
{
    struct transaction_write *write = CONTAINER_OF(append, struct transaction_write, append);
    write->failed = err != NULL;
    post(write);
}

static void answer_only(struct transaction_write *write)
{
    transaction_answer(write->call, TRANSACTION_OK);
}

struct transaction_write *transaction_write_new(struct transactions *transactions,
                                                struct transaction_call *call)
{
    struct transaction_write *write = mem_alloc(sizeof *write);
    *write = (struct transaction_write){
        .append.done = on_appended,
        .transactions = transactions,
        .call = call,
        .apply = answer_only,
    };
    transactions->writes++;
    return write;
}

static struct transaction_write *occupy(struct transaction *transaction,
                                        struct transaction_call *call,
                                        void (*apply)(struct transaction_write *write))
{
    ASSERT(!transaction->busy);
    transaction->busy = true;
    struct transaction_write *write = transaction_write_new(transaction->transactions, call);
    write->transaction = transaction;
    write->apply = apply;
    return write;
}

struct arena *transaction_write_arena(struct transaction_write *write)
{
    return &write->arena;
}

void transaction_write_states(struct transaction_write *write, struct state_list states)
{
    write->append.states = states.items;
    write->append.state_count = states.count;
    topics_append(write->transactions->options.topics, &write->append);
}

/* `partitions` are in order. Those of a deleted topic need no marker. */
static void add_markers(struct transaction_write *write, struct transaction_producer producer,
                        bool commits, const struct group_partition *partitions, size_t count)
{
    struct batch_marker marker = {producer.id, producer.epoch, commits, COORDINATOR_EPOCH,
                                  transactions_now_ms(write->transactions)};
    struct log_append *append = &write->append;
    append->batches = arena_alloc(&write->arena, count, sizeof *append->batches);
    struct topic *topic = NULL;
    for (size_t i = 0; i < count; i++) {
        struct uuid id = partitions[i].topic;
        if (i == 0 || memcmp(&id, &partitions[i - 1].topic, sizeof id) != 0) {
            topic = topics_find_by_uuid(write->transactions->options.topics, id);
            VEC_PUSH(&write->topics, topic);
        }
        if (topic)
            topic_prepare_marker(topic, partitions[i].index, &marker, &write->arena,
                                 &append->batches[append->batch_count++]);
    }
}

static void apply_step(struct transaction_write *write)
{
    write->transactions->ended[write->fate] += write->transaction->state.phase == TRANSACTION_OPEN;
    transaction_set_state(write->transaction, write->next);
    if (write->call)
        write->call->producer = write->next.producer;
    transaction_answer(write->call, TRANSACTION_OK);
}

void transaction_write_step(struct transaction *transaction, const struct transaction_step *step,
                            enum transaction_fate fate, struct transaction_call *call)
{
    struct transaction_write *write = occupy(transaction, call, apply_step);
    write->next = step->next;
    write->fate = fate;
    struct state_list states = state_list_new(&write->arena, transaction->members.count + 1);
    state_list_put_id(&states, transaction->id, &step->next);
    if (transaction->state.phase != TRANSACTION_OPEN) {
        transaction_write_states(write, states);
        return;
    }
    size_t cursor = 0;
    for (const struct kept_member *member; (member = map_next(&transaction->members, &cursor));)
        state_list_put_member(&states, step->marker.id, member, false);
    write->append.states = states.items;
    write->append.state_count = states.count;

    size_t count;
    struct group_partition *partitions = transaction_partitions(transaction, &write->arena, &count);
    add_markers(write, step->marker, step->commits, partitions, count);
    groups_end_transaction(write->transactions->options.groups, step->marker.id, step->commits,
                           &write->append);
}

static void apply_fresh_id(struct transaction_write *write)
{
    write->transaction->fresh_id = write->fresh_id;
    if (write->call)
        list_append(write->transaction->waiting.next, &write->call->link); /* before the first */
}

void transaction_fetch_id(struct transaction *transaction, struct transaction_call *call)
{
    struct transaction_write *write = occupy(transaction, call, apply_fresh_id);
    write->fetches_id = true;
    post(write);
}

/* Calls that wait meanwhile find it as if it had never been used. */
static void apply_removal(struct transaction_write *write)
{
    transaction_set_state(write->transaction, TRANSACTION_UNUSED);
}

void transaction_write_removal(struct transaction *transaction)
{
    struct transaction_write *write = occupy(transaction, NULL, apply_removal);
    struct state_list states = state_list_new(&write->arena, 1);
    state_list_put_id(&states, transaction->id, NULL);
    transaction_write_states(write, states);
}

void transactions_abort_stray(struct transactions *transactions, struct transaction_producer owner,
                              struct group_partition partition)
{
    struct transaction_write *write = transaction_write_new(transactions, NULL);
    write->is_stray = true;
    add_markers(write, owner, false, &partition, 1);
    topics_append(transactions->options.topics, &write->append);
}

void transactions_unstage_stray(struct transactions *transactions, int64_t producer_id)
{
    struct transaction_write *write = transaction_write_new(transactions, NULL);
    write->is_stray = true;
    groups_end_transaction(transactions->options.groups, producer_id, false, &write->append);
}

void transaction_write_finish(struct list *link)
{
    struct transaction_write *write = CONTAINER_OF(link, struct transaction_write, link);
    struct transactions *transactions = write->transactions;
    struct error err;
    if (write->fetches_id &&
        !topics_new_producer_id(transactions->options.topics, &write->fresh_id, &err)) {
        logging_error(&err, "giving a transactional producer its id");
        write->failed = true;
    }

    pthread_mutex_lock(&transactions->lock);
    if (write->failed)
        transaction_answer(write->call, TRANSACTION_UNAVAILABLE);
    else
        write->apply(write);
    transactions->has_strays |= write->failed && write->is_stray;
    if (write->transaction) {
        write->transaction->busy = false;
        transaction_resume(write->transaction);
    }
    transactions->writes--;
    pthread_mutex_unlock(&transactions->lock);

    for (size_t i = 0; i < write->topics.count; i++)
        topic_release(write->topics.items[i]);
    VEC_FREE(&write->topics);
    arena_free(&write->arena);
    free(write);
}
