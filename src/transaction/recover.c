/* Reconciles the stored transactions with the records and offsets that are open in the log.
 *
 * A write can be durable while the state that added its partition is not: the log drops an append's
 * states if it refuses one of its batches. The producer was told that the write succeeded, so what
 * a current producer has open belongs to its transaction. Nobody could ever end anything else, and
 * it would stop committed readers for good, so it is aborted. */
#include "base/logging.h"
#include "group/staged.h"
#include "transaction/state.h"

static void recover_topic(struct transactions *transactions, const struct map *by_producer,
                          struct topic *topic)
{
    log_transactions open = {0};
    topic_list_transactions(topic, &open);
    for (size_t i = 0; i < open.count; i++) {
        struct transaction_producer owner = {open.items[i].producer_id,
                                             open.items[i].producer_epoch};
        struct transaction_member member = {
            .partition = {topic_identity(topic)->uuid, open.items[i].partition}};
        struct transaction *transaction = map_get(by_producer, MAP_KEY(owner.id));
        if (transaction == NULL ||
            transaction_check(&transaction->state, owner) != TRANSACTION_OK) {
            logging_warn("aborting a transaction of unknown producer %lld in partition %d of %s",
                         (long long)owner.id, member.partition.index, topic_identity(topic)->name);
            transactions_abort_stray(transactions, owner, member.partition);
        } else if (!transaction_has_member(transaction, &member)) {
            transaction_adopt(transaction, &member);
        }
    }
    VEC_FREE(&open);
}

static void recover_offsets(struct transactions *transactions, const struct map *by_producer)
{
    struct arena arena = {0};
    size_t count;
    const int64_t *stagers = groups_list_stagers(transactions->options.groups, &arena, &count);
    for (size_t i = 0; i < count; i++) {
        struct transaction *transaction = map_get(by_producer, MAP_KEY(stagers[i]));
        if (transaction == NULL)
            transactions_unstage_stray(transactions, stagers[i]);
        else if (transaction->state.phase != TRANSACTION_OPEN)
            transaction_adopt(transaction, NULL);
    }
    arena_free(&arena);
}

void transactions_recover(struct transactions *transactions)
{
    transactions->has_strays = false;
    struct map by_producer = {0};
    size_t cursor = 0;
    for (struct transaction *each; (each = map_next(&transactions->by_id, &cursor));)
        map_put(&by_producer, MAP_KEY(each->state.producer.id), each);
    struct topic_list list = topics_list(transactions->options.topics);
    for (size_t i = 0; i < list.count; i++)
        recover_topic(transactions, &by_producer, list.items[i]);
    topic_list_free(&list);
    recover_offsets(transactions, &by_producer);
    map_free(&by_producer);
}
