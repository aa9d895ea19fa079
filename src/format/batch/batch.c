#include "format/batch/batch.h"

#include "base/hash.h"
#include "format/batch/reader.h"

/* The length field counts from here. */
#define LENGTH_START BATCH_AT_LEADER_EPOCH

static size_t claimed_size(struct slice bytes)
{
    return LENGTH_START + (size_t)load_be32(bytes.data + BATCH_AT_LENGTH);
}

struct batch_header batch_header(struct slice bytes)
{
    ASSERT(bytes.size >= BATCH_HEADER_BYTES);
    const uint8_t *at = bytes.data;
    return (struct batch_header){
        .base_offset = (int64_t)load_be64(at + BATCH_AT_BASE_OFFSET),
        .size = claimed_size(bytes),
        .attributes = load_be16(at + BATCH_AT_ATTRIBUTES),
        .last_offset_delta = (int32_t)load_be32(at + BATCH_AT_LAST_OFFSET_DELTA),
        .base_timestamp_ms = (int64_t)load_be64(at + BATCH_AT_BASE_TIMESTAMP),
        .max_timestamp_ms = (int64_t)load_be64(at + BATCH_AT_MAX_TIMESTAMP),
        .producer.id = (int64_t)load_be64(at + BATCH_AT_PRODUCER_ID),
        .producer.epoch = (int16_t)load_be16(at + BATCH_AT_PRODUCER_EPOCH),
        .producer.base_sequence = (int32_t)load_be32(at + BATCH_AT_BASE_SEQUENCE),
        .record_count = (int32_t)load_be32(at + BATCH_AT_RECORD_COUNT),
    };
}

bool batch_is_compressed(struct slice bytes)
{
    return bytes.size >= BATCH_HEADER_BYTES &&
           (load_be16(bytes.data + BATCH_AT_ATTRIBUTES) & BATCH_CODEC_MASK) != BATCH_CODEC_NONE;
}

void batch_seal(uint8_t *batch, size_t size)
{
    store_be32(batch + BATCH_AT_CRC,
               hash_crc32c(0, slice_from(slice_of(batch, size), BATCH_AT_ATTRIBUTES)));
}

void batch_set_append_time(uint8_t *batch, size_t size, int64_t time_ms)
{
    store_be16(batch + BATCH_AT_ATTRIBUTES,
               load_be16(batch + BATCH_AT_ATTRIBUTES) | BATCH_LOG_APPEND_TIME);
    store_be64(batch + BATCH_AT_MAX_TIMESTAMP, (uint64_t)time_ms);
    batch_seal(batch, size);
}

bool batch_split(struct slice *run, struct slice *batch)
{
    if (run->size < BATCH_HEADER_BYTES)
        return false;
    size_t size = claimed_size(*run);
    if (size < BATCH_HEADER_BYTES || size > run->size)
        return false;
    *batch = slice_part(*run, 0, size);
    *run = slice_from(*run, size);
    return true;
}

bool batch_verify(struct slice bytes, struct error *err)
{
    /* Older formats have their magic in the same place, and may be shorter than our header. */
    if (bytes.size > BATCH_AT_MAGIC && bytes.data[BATCH_AT_MAGIC] != BATCH_MAGIC) {
        error_set(err, ERROR_UNSUPPORTED, "message format version %d is not supported",
                  bytes.data[BATCH_AT_MAGIC]);
        error_hint(err, "use a client that writes version 2, as for Kafka 0.11 or later");
        return false;
    }
    struct slice rest = bytes;
    struct slice first;
    if (!batch_split(&rest, &first))
        return FAIL(err, ERROR_CORRUPT, "record batch of %zu bytes is cut short or has a bad size",
                    bytes.size);
    if (hash_crc32c(0, slice_from(first, BATCH_AT_ATTRIBUTES)) !=
        load_be32(first.data + BATCH_AT_CRC))
        return FAIL(err, ERROR_CORRUPT, "record batch fails its checksum");
    if (rest.size > 0)
        return FAIL(err, ERROR_INVALID,
                    "expected exactly one record batch, but %zu bytes follow it", rest.size);
    return true;
}

static bool check_producer_rules(const struct batch_reader *reader, struct error *err)
{
    const struct batch_header *header = &reader->header;
    if (header->attributes & BATCH_CONTROL)
        return FAIL(err, ERROR_INVALID, "clients may not write control batches");
    if ((header->attributes & BATCH_TRANSACTIONAL) && header->producer.id < 0)
        return FAIL(err, ERROR_INVALID, "transactional record batch has no producer id");
    /* Kafka refuses it too. Consumers would take the client's word for the broker's. */
    if (header->attributes & BATCH_LOG_APPEND_TIME)
        return FAIL(err, ERROR_INVALID, "clients may not set the timestamp type LogAppendTime");
    if (header->record_count == 0)
        return FAIL(err, ERROR_INVALID, "record batch holds no record");
    if (!reader->consecutive || header->last_offset_delta != header->record_count - 1)
        return FAIL(err, ERROR_INVALID, "offsets in the record batch are not consecutive");
    struct batch_producer producer = header->producer;
    if (producer.id >= 0 && (producer.epoch < 0 || producer.base_sequence < 0))
        return FAIL(err, ERROR_INVALID, "record batch has a producer id, but no epoch or sequence");
    return true;
}

bool batch_validate(struct slice bytes, size_t plain_bytes_max, struct batch_summary *out,
                    struct error *err)
{
    ASSERT(plain_bytes_max > 0 && plain_bytes_max <= BATCH_PLAIN_BYTES_MAX);
    struct batch_reader reader = {.plain_bytes_max = plain_bytes_max};
    bool ok = batch_reader_open(&reader, bytes, err) && check_producer_rules(&reader, err);
    if (ok)
        *out = (struct batch_summary){
            .record_count = (uint32_t)reader.header.record_count,
            .plain_size = (uint32_t)reader.rest.left,
            .max_timestamp_ms = reader.max_timestamp_ms,
            .min_timestamp_ms = reader.min_timestamp_ms,
            .lacks_key = reader.lacks_key,
        };
    batch_reader_free(&reader);
    return ok;
}
