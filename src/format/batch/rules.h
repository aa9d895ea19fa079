/* What a topic asks of each record that is produced to it. */
#pragma once

#include "format/batch/batch.h"

#define BATCH_FAULTS_MAX 100

struct batch_rules {
    bool needs_keys;
    int64_t earliest_ms; /* a timestamp lies within these, or is -1, which means none */
    int64_t latest_ms;
};

/* The first records that break the rules. */
struct batch_faults {
    size_t count;
    struct batch_fault {
        int32_t index;        /* within the batch */
        enum error_code code; /* ERROR_RECORD_KEY or ERROR_RECORD_TIMESTAMP */
    } items[BATCH_FAULTS_MAX];
};

/* For a batch that batch_validate() took, whose records are read again only if `summary` leaves a
 * doubt. ERROR_RECORD_TIMESTAMP if any record has that fault, and else ERROR_RECORD_KEY. `faults`
 * may be NULL. */
MUST_USE bool batch_check_rules(struct slice bytes, const struct batch_summary *summary,
                                const struct batch_rules *rules, struct batch_faults *faults,
                                struct error *err);

/* For a batch that batch_validate() took. ERROR_INVALID if it is compressed, and one of its records
 * has more than `bytes_max` after its length. */
MUST_USE bool batch_check_record_sizes(struct slice bytes, const struct batch_summary *summary,
                                       size_t bytes_max, struct error *err);
