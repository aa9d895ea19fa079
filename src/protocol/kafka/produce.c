/* Produce's handler: check each batch, append all of them at once, and answer when they are
 * durable. The batches stay where they were received until the log has copied them. Only a request
 * with transactional batches goes by way of the coordinator. */
#include "format/batch/batch.h"
#include "protocol/kafka/api_produce.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/transaction_request.h"

/* Checking this much plain data delays the loop less than a trip to the pool delays the request. */
#define CHECK_ON_LOOP_BYTES_MAX (2 * MIB)

/* A few kilobytes can decompress to a great many. The pool that also serves tail reads stops at
 * this much for a request, and leaves the rest to a pool that takes one request at a time. */
#define CHECK_QUICKLY_BYTES_MAX (16 * MIB)

/* Later failures get their code alone, so that an answer is not much larger than its request. */
#define EXPLANATIONS_MAX 100

/* A partition of a topic that exists. */
struct slot {
    struct topic *topic;
    struct slice records;
    struct produced_partition *result;
};

struct produce {
    struct request *request;
    struct slot *slots; /* after checking, those of the append's batches */
    size_t slot_count;
    size_t checked_count;
    size_t decompressed_bytes;
    struct log_append append;
    struct error *failure; /* of the whole append */
    size_t refused_count;
    struct produced_partition *first_refused;
    struct transaction_call call; /* its members are the transactional batches' partitions */
};

static void refuse(struct produce *produce, struct produced_partition *result, int16_t code,
                   const struct error *cause)
{
    bool knows_storage_error = produce->request->version >= 4;
    if (code == KAFKA_STORAGE_ERROR && !knows_storage_error)
        code = KAFKA_NOT_LEADER_OR_FOLLOWER;
    result->error_code = code;
    if (produce->refused_count++ == 0)
        produce->first_refused = result;
    if (cause && produce->refused_count <= EXPLANATIONS_MAX)
        result->error_message = request_explain(produce->request, cause);
}

static void refuse_because(struct produce *produce, struct produced_partition *result, int16_t code,
                           const char *cause)
{
    refuse(produce, result, code, NULL);
    if (produce->refused_count <= EXPLANATIONS_MAX)
        result->error_message = slice_of_text(cause);
}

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

static void tell_start(struct slot slot)
{
    struct error err;
    struct topic_offsets offsets;
    if (topic_offsets(slot.topic, slot.result->index, &offsets, &err))
        slot.result->log_start_offset = offsets.start;
}

static void name_records(struct produce *produce, struct produced_partition *result,
                         const struct batch_faults *faults)
{
    if (produce->refused_count > EXPLANATIONS_MAX)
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
static bool check_batch(struct produce *produce, struct slot slot, bool quickly)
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
    refuse(produce, slot.result, code, &err);
    if (breaks_rules)
        name_records(produce, slot.result, &faults);
    struct slice rest = slot.records;
    bool is_one_batch = batch_split(&rest, &(struct slice){0}) && rest.size == 0;
    if (breaks_rules || (err.code == ERROR_INVALID && is_one_batch))
        tell_start(slot);
    return true;
}

static void check_batches(struct request *request, bool quickly)
{
    const struct produce_request *question = request->question;
    struct produce *produce = request->state;
    for (; produce->checked_count < produce->slot_count; produce->checked_count++) {
        struct slot slot = produce->slots[produce->checked_count];
        if (request->version < 7 && codec_of(slot.records) == BATCH_CODEC_ZSTD) {
            refuse_because(produce, slot.result, KAFKA_UNSUPPORTED_COMPRESSION_TYPE,
                           "zstd needs Produce version 7 or later");
        } else if (has_base_offset(slot.records)) {
            refuse_because(produce, slot.result, KAFKA_INVALID_RECORD,
                           "a producer's batch must start at offset 0");
            tell_start(slot);
        } else if (!quickly && question->acks != 0 && request_hurried(request)) {
            refuse(produce, slot.result, KAFKA_STORAGE_ERROR, NULL);
        } else if (!check_batch(produce, slot, quickly)) {
            return;
        }
    }
}

static void check_quickly(struct request *request)
{
    check_batches(request, true);
}

static void check_the_rest(struct request *request)
{
    check_batches(request, false);
}

static const char *cause_of_refusal(enum error_code refusal)
{
    switch (refusal) {
    case ERROR_PRODUCER_SEQUENCE:
        return "the batch's sequence does not follow its producer's last in this partition";
    case ERROR_PRODUCER_FENCED:
        return "the partition has seen a later epoch of the producer";
    case ERROR_TRANSACTION_STATE:
        return "the batch is not transactional, but its producer has a transaction open here";
    case ERROR_UNAVAILABLE:
        return "too many records wait for open transactions to end";
    default:
        return "the topic was deleted";
    }
}

static void report_batch(struct produce *produce, struct slot slot, const struct log_batch *batch)
{
    if (produce->failure) {
        /* Whatever it was, it was not the client's fault, so the client should try again. */
        refuse(produce, slot.result, KAFKA_STORAGE_ERROR, produce->failure);
    } else if (batch->refusal != ERROR_NONE) {
        refuse_because(produce, slot.result, kafka_code_of(batch->refusal),
                       cause_of_refusal(batch->refusal));
    } else {
        slot.result->base_offset = batch->base_offset;
        slot.result->log_append_time_ms = batch->append_time_ms;
    }
    tell_start(slot);
}

static void finish(struct request *request)
{
    const struct produce_request *question = request->question;
    struct produce *produce = request->state;
    for (size_t i = 0; i < produce->append.batch_count; i++)
        report_batch(produce, produce->slots[i], &produce->append.batches[i]);

    if (question->acks != 0) {
        request_answer(request);
    } else if (produce->refused_count == 0) {
        request_answer_nothing(request);
    } else {
        /* The only way to tell a client that waits for no answer. */
        const struct produced_partition *refused = produce->first_refused;
        struct slice cause = refused->error_message.data
                                 ? refused->error_message
                                 : slice_of_text(kafka_code_text(refused->error_code));
        struct error err;
        error_set(&err, ERROR_INVALID, "a Produce request with acks=0 failed with error %d: %.*s",
                  refused->error_code, SLICE_PRINT(cause));
        request_hang_up(request, &err);
    }
}

static void on_appended(struct log_append *append, const struct error *err)
{
    struct produce *produce = CONTAINER_OF(append, struct produce, append);
    if (err) {
        produce->failure = arena_alloc(&produce->request->arena, 1, sizeof *err);
        *produce->failure = *err;
    }
    request_return(produce->request, finish);
}

/* Any thread. */
static void submit(struct produce *produce)
{
    produce->append.done = on_appended;
    if (produce->append.batch_count > 0)
        topics_append(produce->request->services->topics, &produce->append);
    else
        request_return(produce->request, finish);
}

static bool is_transactional(const struct log_batch *batch)
{
    return (load_be16(batch->bytes.data + BATCH_AT_ATTRIBUTES) & BATCH_TRANSACTIONAL) != 0;
}

static void refuse_in_transaction(struct produce *produce, struct produced_partition *result,
                                  enum transaction_outcome outcome)
{
    static const char *const causes[TRANSACTION_OUTCOME_COUNT] = {
        [TRANSACTION_INVALID] = "the transactional id is empty",
        [TRANSACTION_UNKNOWN_PRODUCER] =
            "the transactional id has expired, or is another producer's",
        [TRANSACTION_FENCED] = "the transaction has ended or timed out, or has a newer producer",
        [TRANSACTION_NOT_ADDED] = "the partition was not added to the transaction",
        [TRANSACTION_FULL] = "this transaction, or all together, would have too many partitions",
    };
    refuse_because(produce, result, kafka_code_of_write(outcome, produce->request->version >= 11),
                   causes[outcome]);
}

/* Under the coordinator's lock, so that no marker can come between its check and the append. */
static void on_checked(struct transaction_call *call)
{
    struct produce *produce = CONTAINER_OF(call, struct produce, call);
    struct log_append *append = &produce->append;
    const struct transaction_member *member = call->members;
    size_t kept = 0;
    for (size_t i = 0; i < append->batch_count; i++) {
        enum transaction_outcome outcome =
            is_transactional(&append->batches[i]) ? (member++)->outcome : TRANSACTION_OK;
        if (outcome != TRANSACTION_OK) {
            refuse_in_transaction(produce, produce->slots[i].result, outcome);
            continue;
        }
        produce->slots[kept] = produce->slots[i];
        append->batches[kept++] = append->batches[i];
    }
    append->batch_count = kept;
    submit(produce);
}

/* Adds the partition of a transactional batch to the call. False if its producer is another than
 * that of the batches before it. */
static bool add_member(struct produce *produce, struct topic *topic, struct log_batch *batch)
{
    struct transaction_call *call = &produce->call;
    struct batch_producer producer = batch_header(batch->bytes).producer;
    if (call->member_count == 0) {
        call->producer = (struct transaction_producer){producer.id, producer.epoch};
        call->members = arena_alloc(&produce->request->arena, produce->append.batch_count,
                                    sizeof *call->members);
    }
    call->members[call->member_count++].partition =
        (struct group_partition){topic_identity(topic)->uuid, batch->partition};
    batch->bumps_epoch = produce->request->version >= 12;
    return producer.id == call->producer.id && producer.epoch == call->producer.epoch;
}

static void refuse_all(struct produce *produce, int16_t code, const char *cause)
{
    for (size_t i = 0; i < produce->append.batch_count; i++)
        refuse_because(produce, produce->slots[i].result, code, cause);
    produce->append.batch_count = 0;
    submit(produce);
}

static void append_batches(struct request *request)
{
    const struct produce_request *question = request->question;
    struct produce *produce = request->state;
    struct transaction_call *call = &produce->call;
    bool has_one_producer = true;
    for (size_t i = 0; i < produce->append.batch_count; i++)
        if (is_transactional(&produce->append.batches[i]))
            has_one_producer &=
                add_member(produce, produce->slots[i].topic, &produce->append.batches[i]);

    if (call->member_count == 0) {
        submit(produce);
    } else if (question->transactional_id.data == NULL) {
        refuse_all(produce, KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                   "a request with a transactional batch has no transactional id");
    } else if (!has_one_producer) {
        refuse_all(produce, KAFKA_INVALID_PRODUCER_ID_MAPPING,
                   "the request's transactional batches are from several producers");
    } else {
        call->verb = request->version >= 12 ? TRANSACTION_ENLIST : TRANSACTION_VERIFY;
        call->id = question->transactional_id;
        call->append = &produce->append;
        call->arena = &request->arena;
        call->done = on_checked;
        transactions_call(request->services->transactions, call);
    }
}

static void wait_for_turn(struct request *request)
{
    request_in_turn(request, append_batches);
}

static void after_quick_check(struct request *request)
{
    const struct produce *produce = request->state;
    if (produce->checked_count < produce->slot_count)
        request_offload(request, request->services->heavy_pool, check_the_rest, wait_for_turn);
    else
        wait_for_turn(request);
}

static void add_topic(struct produce *produce, const struct produce_topic *sent,
                      struct produced_topic *out)
{
    struct request *request = produce->request;
    const struct produce_request *question = request->question;
    int16_t code;
    struct topic *topic = request_find_topic(
        request, sent->name, request->version >= 13 ? &sent->topic_id : NULL, &code);

    out->name = sent->name;
    out->topic_id = sent->topic_id;
    KAFKA_ARRAY_INIT(&out->partition_responses, &request->arena, sent->partition_data.count);
    for (size_t i = 0; i < sent->partition_data.count; i++) {
        struct produce_partition partition = sent->partition_data.items[i];
        struct produced_partition *result = &out->partition_responses.items[i];
        result->index = partition.index;
        result->base_offset = -1;
        result->log_append_time_ms = -1;
        result->log_start_offset = -1;
        if (code != KAFKA_NONE)
            refuse(produce, result, code, NULL);
        else if (partition.index < 0 || partition.index >= topic_partition_count(topic))
            refuse_because(produce, result, KAFKA_UNKNOWN_TOPIC_OR_PARTITION,
                           "the topic has no such partition");
        else if (question->acks < -1 || question->acks > 1)
            refuse(produce, result, KAFKA_INVALID_REQUIRED_ACKS, NULL);
        else if (partition.records.size == 0)
            refuse(produce, result, KAFKA_INVALID_RECORD, NULL);
        else
            produce->slots[produce->slot_count++] = (struct slot){topic, partition.records, result};
    }
}

static bool is_light(const struct produce *produce)
{
    size_t bytes = 0;
    for (size_t i = 0; i < produce->slot_count; i++) {
        if (batch_is_compressed(produce->slots[i].records))
            return false;
        bytes += produce->slots[i].records.size;
    }
    return bytes <= CHECK_ON_LOOP_BYTES_MAX;
}

void produce_serve(struct request *request)
{
    const struct produce_request *question = request->question;
    struct produce_response *answer = request->answer;
    struct arena *arena = &request->arena;
    size_t count = 0;
    for (size_t i = 0; i < question->topic_data.count; i++)
        count += question->topic_data.items[i].partition_data.count;

    struct produce *produce = arena_alloc(arena, 1, sizeof *produce);
    request->state = produce;
    produce->request = request;
    produce->slots = arena_alloc(arena, count, sizeof *produce->slots);
    KAFKA_ARRAY_INIT(&answer->responses, arena, question->topic_data.count);
    answer->responses.count = 0;
    for (size_t i = 0; i < question->topic_data.count; i++) {
        const struct produce_topic *sent = &question->topic_data.items[i];
        if (sent->partition_data.count > 0)
            add_topic(produce, sent, &answer->responses.items[answer->responses.count++]);
    }
    produce->append.batches = arena_alloc(arena, produce->slot_count, sizeof(struct log_batch));

    if (is_light(produce)) {
        check_quickly(request);
        after_quick_check(request);
    } else {
        request_offload(request, request->services->quick_pool, check_quickly, after_quick_check);
    }
}
