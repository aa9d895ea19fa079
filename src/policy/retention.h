/* How long a topic and its table keep records, as the topic's settings say. */
#pragma once

#include "policy/settings.h"

#define RETENTION_UNLIMITED (-1)

struct retention {
    /* The topic's limits. Both are RETENTION_UNLIMITED unless cleanup.policy has "delete". */
    int64_t ms;
    int64_t partition_bytes;
    bool deletes;

    /* The rest of cleanup.policy. */
    bool compacts;
    int64_t tombstone_ms;
    int64_t compaction_lag_ms_min;
    int64_t compaction_lag_ms_max;
    double dirty_ratio_min;

    /* Unless tarn.table.retention.ms is set, the table has just the records that the topic has. */
    bool table_follows;
    int64_t table_ms; /* otherwise this alone ends a row's life; may be RETENTION_UNLIMITED */
};

struct retention retention_of(const struct settings *settings);
