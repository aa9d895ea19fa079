#include "log/open.h"

struct log_transaction *open_find(const log_transactions *open, int64_t producer_id)
{
    for (size_t i = 0; i < open->count; i++)
        if (open->items[i].producer_id == producer_id)
            return &open->items[i];
    return NULL;
}

void open_follow(log_transactions *open, const struct hot_batch *batch)
{
    if (batch->kind == KIND_PLAIN)
        return;
    struct log_transaction *found = open_find(open, batch->producer_id);
    if (kind_is_marker(batch->kind)) {
        if (found)
            VEC_REMOVE(open, (size_t)(found - open->items), 1);
    } else if (found) {
        found->producer_epoch = batch->producer_epoch;
    } else {
        VEC_PUSH(open, (struct log_transaction){batch->entry.partition, batch->producer_epoch,
                                                batch->producer_id, batch->entry.offset});
    }
}
