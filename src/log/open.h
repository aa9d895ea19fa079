/* The transactions that are open on one partition, oldest first. Staging and the index both follow
 * batches with this, so they cannot disagree. A zeroed struct is empty. */
#pragma once

#include "log/hot_batch.h"

/* NULL if the producer has none. */
struct log_transaction *open_find(const log_transactions *open, int64_t producer_id);

/* A transactional batch opens its producer's transaction, and a marker closes it. */
void open_follow(log_transactions *open, const struct hot_batch *batch);
