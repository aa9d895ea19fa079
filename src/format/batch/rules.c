#include "format/batch/rules.h"

#include "format/batch/reader.h"

#include <inttypes.h>

#define NO_TIMESTAMP (-1)

static enum error_code fault_of(const struct record *record, const struct batch_rules *rules)
{
    if (rules->needs_keys && record->key.data == NULL)
        return ERROR_RECORD_KEY;
    bool is_timely =
        record->timestamp_ms == NO_TIMESTAMP ||
        (record->timestamp_ms >= rules->earliest_ms && record->timestamp_ms <= rules->latest_ms);
    return is_timely ? ERROR_NONE : ERROR_RECORD_TIMESTAMP;
}

static void explain(struct batch_fault fault, const struct record *record,
                    const struct batch_rules *rules, struct error *err)
{
    if (fault.code == ERROR_RECORD_KEY) {
        error_set(err, fault.code, "record %d has no key, which a compacted topic needs",
                  fault.index);
        return;
    }
    bool is_late = record->timestamp_ms > rules->latest_ms;
    error_set(err, fault.code, "the timestamp of record %d, %" PRId64 ", is %s %" PRId64,
              fault.index, record->timestamp_ms, is_late ? "after" : "before",
              is_late ? rules->latest_ms : rules->earliest_ms);
    error_hint(err, "check the producer's clock, or raise the topic's message.timestamp.%s.max.ms",
               is_late ? "after" : "before");
}

bool batch_check_rules(struct slice bytes, const struct batch_summary *summary,
                       const struct batch_rules *rules, struct batch_faults *faults,
                       struct error *err)
{
    if (faults)
        faults->count = 0;
    if (!(rules->needs_keys && summary->lacks_key) &&
        summary->min_timestamp_ms >= rules->earliest_ms &&
        summary->max_timestamp_ms <= rules->latest_ms)
        return true;
    struct batch_reader reader = {0};
    bool ok = batch_reader_open_checked(&reader, bytes, err);
    enum error_code worst = ERROR_NONE;
    struct record record;
    for (int32_t index = 0; ok && batch_reader_next(&reader, &record); index++) {
        struct batch_fault fault = {index, fault_of(&record, rules)};
        if (fault.code == ERROR_NONE)
            continue;
        if (faults && faults->count < BATCH_FAULTS_MAX)
            faults->items[faults->count++] = fault;
        if (worst != fault.code && worst != ERROR_RECORD_TIMESTAMP) {
            worst = fault.code;
            explain(fault, &record, rules, err);
        }
    }
    batch_reader_free(&reader);
    return ok && worst == ERROR_NONE;
}

bool batch_check_record_sizes(struct slice bytes, const struct batch_summary *summary,
                              size_t bytes_max, struct error *err)
{
    if (summary->plain_size <= bytes_max || !batch_is_compressed(bytes))
        return true;
    struct batch_reader reader = {0};
    bool ok = batch_reader_open_checked(&reader, bytes, err);
    for (uint32_t index = 0; ok && index < summary->record_count; index++) {
        size_t size = reader_slice(&reader.rest, (size_t)reader_zigzag(&reader.rest)).size;
        ok = size <= bytes_max;
        if (!ok) {
            error_set(err, ERROR_INVALID, "record %" PRIu32 " decompresses to %zu bytes, over %zu",
                      index, size, bytes_max);
            error_hint(err, "raise the topic's max.decompressed.message.bytes");
        }
    }
    batch_reader_free(&reader);
    return ok;
}
