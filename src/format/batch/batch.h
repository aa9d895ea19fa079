/* Kafka's record batch, version 2. The header is big-endian:
 *
 *    0  int64  base offset                  27  int64  base timestamp
 *    8  int32  size of all that follows     35  int64  max timestamp
 *   12  int32  partition leader epoch       43  int64  producer id, or -1
 *   16  int8   magic, 2                     51  int16  producer epoch
 *   17  uint32 CRC32C of all that follows   53  int32  base sequence
 *   21  int16  attributes                   57  int32  record count
 *   23  int32  last offset delta            61  the records, compressed as a whole
 *
 * A record is, in zigzag varints: its size, one unused byte, timestamp delta, offset delta, key,
 * value, header count, and each header's name and value. Bytes follow their size, -1 for null. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define BATCH_MAGIC 2
#define BATCH_HEADER_BYTES 61

/* One node leads every partition for ever, so the epoch never moves. */
#define BATCH_LEADER_EPOCH 0

/* Of one batch's records, decompressed. */
#define BATCH_PLAIN_BYTES_MAX (128 * MIB)

enum batch_field {
    BATCH_AT_BASE_OFFSET = 0,
    BATCH_AT_LENGTH = 8,
    BATCH_AT_LEADER_EPOCH = 12,
    BATCH_AT_MAGIC = 16,
    BATCH_AT_CRC = 17,
    BATCH_AT_ATTRIBUTES = 21,
    BATCH_AT_LAST_OFFSET_DELTA = 23,
    BATCH_AT_BASE_TIMESTAMP = 27,
    BATCH_AT_MAX_TIMESTAMP = 35,
    BATCH_AT_PRODUCER_ID = 43,
    BATCH_AT_PRODUCER_EPOCH = 51,
    BATCH_AT_BASE_SEQUENCE = 53,
    BATCH_AT_RECORD_COUNT = 57,
};

enum batch_attribute {
    BATCH_CODEC_MASK = 0x07,
    BATCH_LOG_APPEND_TIME = 0x08,
    BATCH_TRANSACTIONAL = 0x10,
    BATCH_CONTROL = 0x20,
    BATCH_DELETE_HORIZON = 0x40,
};

enum batch_codec {
    BATCH_CODEC_NONE,
    BATCH_CODEC_GZIP,
    BATCH_CODEC_SNAPPY,
    BATCH_CODEC_LZ4,
    BATCH_CODEC_ZSTD,
};

struct batch_producer {
    int64_t id; /* negative unless the producer is idempotent */
    int16_t epoch;
    int32_t base_sequence;
};

#define BATCH_NO_PRODUCER ((struct batch_producer){-1, -1, -1})

struct batch_header {
    int64_t base_offset;
    size_t size; /* of the whole batch */
    uint16_t attributes;
    int32_t last_offset_delta;
    int64_t base_timestamp_ms;
    int64_t max_timestamp_ms; /* as claimed */
    struct batch_producer producer;
    int32_t record_count;
};

/* Checks nothing. `bytes` has BATCH_HEADER_BYTES or more. */
struct batch_header batch_header(struct slice bytes);

/* Checks nothing, and takes any bytes. */
bool batch_is_compressed(struct slice bytes);

/* The base offset lies outside the checksum. */
static inline void batch_set_base_offset(uint8_t *batch, int64_t offset)
{
    store_be64(batch + BATCH_AT_BASE_OFFSET, (uint64_t)offset);
}

/* Sets the checksum of a batch that is otherwise complete. */
void batch_seal(uint8_t *batch, size_t size);

/* Makes `time_ms` the timestamp that consumers see for every record, as LogAppendTime. */
void batch_set_append_time(uint8_t *batch, size_t size, int64_t time_ms);

/* Moves the first batch of `*run` to `*batch`. False if no whole one is left. */
bool batch_split(struct slice *run, struct slice *batch);

/* Checks that `bytes` are one batch of this version, and its checksum, but not its records. */
MUST_USE bool batch_verify(struct slice bytes, struct error *err);

struct batch_summary {
    uint32_t record_count;
    uint32_t plain_size;      /* of the records, decompressed */
    int64_t max_timestamp_ms; /* of the records, whatever the header claims */
    int64_t min_timestamp_ms;
    bool lacks_key; /* some record does */
};

/* Checks that `bytes` are exactly one batch that a producer may send. What it accepts,
 * batch_reader_open() accepts too.
 *
 *   ERROR_UNSUPPORTED  an older format, an unknown codec
 *   ERROR_CORRUPT      a wrong size or checksum
 *   ERROR_TOO_LARGE    it decompresses to more than `plain_bytes_max`
 *   ERROR_INVALID      anything else */
MUST_USE bool batch_validate(struct slice bytes, size_t plain_bytes_max, struct batch_summary *out,
                             struct error *err);
