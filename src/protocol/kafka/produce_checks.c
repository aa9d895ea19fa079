/* Which of a Produce request's batches may be appended, and Kafka's codes for the others. */
#include "format/batch/batch.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/produce.h"

/* Checking this much plain data delays the loop less than a trip to the pool delays the request. */
#define CHECK_ON_LOOP_BYTES_MAX (2 * MIB)

/* A few kilobytes can decompress to a great many. The pool that also serves tail reads stops at
 * this much for a request, and leaves the rest to a pool that takes one request at a time. */
#define CHECK_QUICKLY_BYTES_MAX (16 * MIB)

static int codec_of(struct slice records)
{
    if (records.size < BATCH_HEADER_BYTES || records.data[BATCH_AT_MAGIC] != BATCH_MAGIC)
        return BATCH_CODEC_NONE;
    return batch_header(records).attributes & BATCH_CODEC_MASK;
}

/* Kafka takes a batch that ends too soon for no batch at all, which is invalid but not corrupt. */
static bool is_cut_short(struct slice records)
{
    return records.size < BATCH_AT_LEADER_EPOCH ||
           (int32_t)load_be32(records.data + BATCH_AT_LENGTH) >
               (int64_t)(records.size - BATCH_AT_LEADER_EPOCH);
}

static int16_t code_for_batch(int16_t version, struct slice records, enum error_code code)
{
    if (code == ERROR_CORRUPT && is_cut_short(records))
        return KAFKA_INVALID_RECORD;
    if (code != ERROR_INVALID && code != ERROR_UNSUPPORTED)
        return kafka_code_of(code);
    int format = records.size > BATCH_AT_MAGIC ? records.data[BATCH_AT_MAGIC] : BATCH_MAGIC;
    if (format > BATCH_MAGIC)
        return KAFKA_CORRUPT_MESSAGE;
    if (format < BATCH_MAGIC && version < 3)
        return KAFKA_UNSUPPORTED_FOR_MESSAGE_FORMAT;
    return codec_of(records) > BATCH_CODEC_ZSTD ? KAFKA_UNSUPPORTED_COMPRESSION_TYPE
                                                : KAFKA_INVALID_RECORD;
}

static bool has_base_offset(struct slice records)
{
    return records.size >= BATCH_HEADER_BYTES && records.data[BATCH_AT_MAGIC] == BATCH_MAGIC &&
           batch_header(records).base_offset != 0;
}

static void name_records(struct produce *produce, struct produced_partition *result,
                         const struct batch_faults *faults)
{
    if (produce->refused_count > PRODUCE_EXPLANATIONS_MAX)
        return;
    KAFKA_ARRAY_INIT(&result->record_errors, &produce->request->arena, faults->count);
    for (size_t i = 0; i < faults->count; i++) {
        enum error_code code = faults->items[i].code;
        struct slice cause = result->error_message;
        if (code == ERROR_RECORD_KEY)
            cause = SLICE_LITERAL("the record has no key, which a compacted topic needs");
        else if (code == ERROR_RECORD_TIMESTAMP)
            cause =
                SLICE_LITERAL("the record's timestamp is further from now than the topic allows");
        result->record_errors.items[i] = (struct record_error){faults->items[i].index, cause};
    }
}

/* False if the batch is too much for a quick check, and so is left as it is. */
static bool check_batch(struct produce *produce, struct produce_slot slot, bool quickly)
{
    struct log_batch *batch = &produce->append.batches[produce->append.batch_count];
    bool compressed = batch_is_compressed(slot.records);
    size_t limit = quickly ? CHECK_QUICKLY_BYTES_MAX : BROKER_PLAIN_BYTES_MAX;
    size_t left = limit - MIN(produce->decompressed_bytes, limit - 1);
    size_t allowed = MIN(left, BATCH_PLAIN_BYTES_MAX);
    struct batch_faults faults;
    struct error err;
    bool validates = topic_validates(slot.topic);
    if (validates && quickly)
        return false;
    if (topic_prepare_batch(slot.topic, slot.result->index, slot.records, allowed, batch, &faults,
                            &err) &&
        (!validates || topic_check_values(slot.topic, slot.records, &faults, &err))) {
        produce->decompressed_bytes += compressed ? batch->plain_size : 0;
        produce->slots[produce->append.batch_count++] = slot;
        return true;
    }
    if (compressed && quickly)
        return false;
    if (err.code == ERROR_TOO_LARGE && compressed && left < BATCH_PLAIN_BYTES_MAX)
        error_set(&err, ERROR_TOO_LARGE, "the request is larger than %zu MiB when decompressed",
                  limit / MIB);
    bool breaks_rules = err.code == ERROR_RECORD_KEY || err.code == ERROR_RECORD_TIMESTAMP ||
                        err.code == ERROR_RECORD_VALUE;
    if (compressed && (err.code == ERROR_TOO_LARGE || err.code == ERROR_INVALID || breaks_rules))
        produce->decompressed_bytes += allowed; /* it may have got that far */
    int16_t code = code_for_batch(produce->request->version, slot.records, err.code);
    produce_refuse(produce, slot.result, code, &err);
    if (breaks_rules)
        name_records(produce, slot.result, &faults);
    struct slice rest = slot.records;
    bool is_one_batch = batch_split(&rest, &(struct slice){0}) && rest.size == 0;
    if (breaks_rules || (err.code == ERROR_INVALID && is_one_batch))
        produce_tell_start(slot);
    return true;
}

static void check_batches(struct request *request, bool quickly)
{
    const struct produce_request *question = request->question;
    struct produce *produce = request->state;
    for (; produce->checked_count < produce->slot_count; produce->checked_count++) {
        struct produce_slot slot = produce->slots[produce->checked_count];
        if (request->version < 7 && codec_of(slot.records) == BATCH_CODEC_ZSTD) {
            produce_refuse_because(produce, slot.result, KAFKA_UNSUPPORTED_COMPRESSION_TYPE,
                                   "zstd needs Produce version 7 or later");
        } else if (has_base_offset(slot.records)) {
            produce_refuse_because(produce, slot.result, KAFKA_INVALID_RECORD,
                                   "a producer's batch must start at offset 0");
            produce_tell_start(slot);
        } else if (!quickly && question->acks != 0 && request_hurried(request)) {
            produce_refuse(produce, slot.result, KAFKA_STORAGE_ERROR, NULL);
        } else if (!check_batch(produce, slot, quickly)) {
            return;
        }
    }
}

void produce_check_quickly(struct request *request)
{
    check_batches(request, true);
}

void produce_check_the_rest(struct request *request)
{
    check_batches(request, false);
}

bool produce_is_light(const struct produce *produce)
{
    size_t bytes = 0;
    for (size_t i = 0; i < produce->slot_count; i++) {
        if (batch_is_compressed(produce->slots[i].records))
            return false;
        bytes += produce->slots[i].records.size;
    }
    return bytes <= CHECK_ON_LOOP_BYTES_MAX;
}
