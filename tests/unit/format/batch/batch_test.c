#include "base/arena.h"
#include "base/hash.h"
#include "format/batch/builder.h"
#include "format/batch/codec.h"
#include "format/batch/reader.h"
#include "support/test.h"

#include <stdlib.h>

#define RECORDS_MAX 20

/* A record of size 6 with no deltas, key, value or headers. */
#define BARE_RECORD "\x0c\0\0\0\x01\x01\0"

struct sample {
    struct record records[RECORDS_MAX];
    size_t count;
    struct buf bytes;
    struct arena arena;
};

static struct slice random_bytes(struct random *random, struct arena *arena, bool may_be_null)
{
    static const size_t limits[] = {1, 10, 200};
    if (may_be_null && random_below(random, 4) == 0)
        return SLICE_NULL;
    size_t size = random_below(random, limits[random_below(random, ARRAY_COUNT(limits))]);
    uint8_t *bytes = arena_alloc(arena, size + 1, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(random_below(random, 4) * 85);
    return slice_of(bytes, size);
}

static struct record random_record(struct random *random, struct arena *arena, int64_t offset)
{
    struct record record = {.offset = offset};
    record.timestamp_ms = (int64_t)random_next(random);
    record.timestamp_ms >>= random_below(random, 3) * 30;
    record.key = random_bytes(random, arena, true);
    record.value = random_bytes(random, arena, true);
    record.header_count = (uint32_t)random_below(random, 3);
    struct buf headers = {0};
    for (uint32_t i = 0; i < record.header_count; i++) {
        struct slice name = random_bytes(random, arena, false);
        record_header_put(&headers,
                          (struct record_header){name, random_bytes(random, arena, true)});
    }
    record.headers = arena_copy(arena, buf_slice(&headers));
    buf_free(&headers);
    return record;
}

static void sample_init(struct sample *sample, struct random *random)
{
    *sample = (struct sample){0};
    struct batch_builder builder;
    batch_builder_init(&builder, &sample->bytes);
    int64_t base_offset = (int64_t)(random_next(random) >> 2);
    for (size_t count = 1 + random_below(random, RECORDS_MAX); sample->count < count;) {
        struct record record =
            random_record(random, &sample->arena, base_offset + (int64_t)sample->count);
        size_t size = batch_builder_size_with(&builder, &record);
        if (size == SIZE_MAX)
            break;
        batch_builder_add(&builder, &record);
        assert_int_equal(batch_builder_size(&builder), size);
        sample->records[sample->count++] = record;
    }
    batch_builder_finish(&builder, (struct batch_producer){7, 1, 5},
                         (enum batch_codec)random_below(random, 5));
}

static void sample_free(struct sample *sample)
{
    buf_free(&sample->bytes);
    arena_free(&sample->arena);
}

/* Makes the size and the checksum right again, so that damage reaches the deeper checks. */
static void reseal(struct buf *batch)
{
    store_be32(batch->data + BATCH_AT_LENGTH, (uint32_t)(batch->size - BATCH_AT_LEADER_EPOCH));
    store_be32(batch->data + BATCH_AT_CRC,
               hash_crc32c(0, slice_from(buf_slice(batch), BATCH_AT_ATTRIBUTES)));
}

/* A batch that claims one record. */
static struct buf batch_around(struct slice records, uint16_t attributes)
{
    struct buf batch = {0};
    struct batch_builder builder;
    batch_builder_init(&builder, &batch);
    batch_builder_add(&builder, &(struct record){0});
    batch_builder_finish(&builder, BATCH_NO_PRODUCER, BATCH_CODEC_NONE);
    batch.size = BATCH_HEADER_BYTES;
    buf_put_slice(&batch, records);
    store_be16(batch.data + BATCH_AT_ATTRIBUTES, attributes);
    reseal(&batch);
    return batch;
}

static void assert_invalid(struct buf batch, enum error_code code, const char *words)
{
    struct batch_summary summary;
    struct error err;
    assert_refused(batch_validate(buf_slice(&batch), BATCH_PLAIN_BYTES_MAX, &summary, &err), &err,
                   code, words);
    buf_free(&batch);
}

static void records_come_back_as_they_went_in(void **state)
{
    struct random random = test_random();
    struct batch_reader reader = {0};
    struct error err;
    for (int run = 0; run < 1000; run++) {
        struct sample sample;
        sample_init(&sample, &random);
        struct batch_summary summary;
        assert_ok(batch_validate(buf_slice(&sample.bytes), BATCH_PLAIN_BYTES_MAX, &summary, &err),
                  &err);
        assert_ok(batch_reader_open(&reader, buf_slice(&sample.bytes), &err), &err);
        int64_t max_timestamp_ms = INT64_MIN;
        struct record got;
        for (size_t i = 0; i < sample.count; i++) {
            const struct record *sent = &sample.records[i];
            assert_true(batch_reader_next(&reader, &got));
            assert_int_equal(got.offset, sent->offset);
            assert_int_equal(got.timestamp_ms, sent->timestamp_ms);
            assert_slice_equal(got.key, sent->key);
            assert_slice_equal(got.value, sent->value);
            assert_int_equal(got.header_count, sent->header_count);
            assert_slice_equal(got.headers, sent->headers);
            max_timestamp_ms = MAX(max_timestamp_ms, sent->timestamp_ms);
        }
        assert_false(batch_reader_next(&reader, &got));
        assert_int_equal(summary.record_count, sample.count);
        assert_int_equal(summary.max_timestamp_ms, max_timestamp_ms);
        assert_int_equal(reader.header.max_timestamp_ms, max_timestamp_ms);
        sample_free(&sample);
    }
    batch_reader_free(&reader);
}

static void mutate(struct buf *batch, struct random *random)
{
    size_t at = BATCH_AT_ATTRIBUTES + random_below(random, batch->size - BATCH_AT_ATTRIBUTES);
    uint64_t kind = random_below(random, 8);
    if (kind == 0)
        batch->size = MAX(at, BATCH_HEADER_BYTES);
    else if (kind == 1)
        buf_put_byte(batch, (uint8_t)at);
    else
        batch->data[at] ^= (uint8_t)(kind == 2 ? 0xff : 1 << random_below(random, 8));
}

/* One reader takes good and bad batches in turn, so a failure may leave nothing behind in it. */
static void whatever_is_accepted_can_be_read(void **state)
{
    struct random random = test_random();
    struct batch_reader reader = {0};
    struct error err;
    int accepted = 0;
    for (int run = 0; run < 5000; run++) {
        struct sample sample;
        sample_init(&sample, &random);
        assert_ok(batch_reader_open(&reader, buf_slice(&sample.bytes), &err), &err);
        for (uint64_t count = 1 + random_below(&random, 3); count > 0; count--)
            mutate(&sample.bytes, &random);
        reseal(&sample.bytes);
        /* With no padding after it, the sanitizer sees any read past its end. */
        uint8_t *exact = mem_copy(sample.bytes.data, sample.bytes.size);
        struct slice bytes = slice_of(exact, sample.bytes.size);
        struct batch_summary summary;
        bool opens = batch_reader_open(&reader, bytes, &err);
        if (batch_validate(bytes, BATCH_PLAIN_BYTES_MAX, &summary, &err)) {
            assert_true(opens);
            uint32_t count = 0;
            for (struct record record; batch_reader_next(&reader, &record); count++) {
                assert_int_equal(record.offset, reader.header.base_offset + count);
                for (struct record_header header; record_header_next(&record.headers, &header);)
                    record.header_count--;
                assert_true(record.header_count == 0 && record.headers.size == 0);
            }
            assert_int_equal(count, summary.record_count);
            accepted++;
        }
        free(exact);
        sample_free(&sample);
    }
    assert_in_range(accepted, 200, 4000);
    batch_reader_free(&reader);
}

static void malformed_records_are_refused(void **state)
{
    const struct slice cases[] = {
        SLICE_LITERAL("\x01"),                                     /* a null record */
        SLICE_LITERAL("\x0e\0\0\0\x01\x01\0"),                     /* longer than the batch */
        SLICE_LITERAL("\x0e\0\0\0\x01\x01\0\0"),                   /* a byte left over */
        SLICE_LITERAL("\x0c\0\0\0\x03\x01\0"),                     /* a key of size -2 */
        SLICE_LITERAL("\x0c\0\0\0\x01\x01\x01"),                   /* -1 headers */
        SLICE_LITERAL("\x0c\0\0\0\x01\x01\x02"),                   /* a header that is not there */
        SLICE_LITERAL("\x10\0\0\0\x01\x01\x02\x01\x01"),           /* a header with no name */
        SLICE_LITERAL("\x16\0\0\x80\x80\x80\x80\x80\0\x01\x01\0"), /* an int32 of six bytes */
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_invalid(batch_around(cases[i], 0), ERROR_INVALID, "record 0 of the batch");
    assert_invalid(batch_around(SLICE_LITERAL("\x0c\0\0\x02\x01\x01\0"), 0), ERROR_INVALID,
                   "not consecutive");
    assert_invalid(batch_around(SLICE_LITERAL(BARE_RECORD BARE_RECORD), 0), ERROR_INVALID,
                   "claims 1 records, but holds 2");
}

static void a_bad_header_is_refused_by_name(void **state)
{
    static const struct {
        size_t position;
        uint8_t value;
        enum error_code code;
        const char *words;
    } cases[] = {
        {BATCH_AT_MAGIC, 1, ERROR_UNSUPPORTED, "version 1"},
        {BATCH_AT_ATTRIBUTES + 1, 5, ERROR_UNSUPPORTED, "codec 5"},
        {BATCH_AT_ATTRIBUTES + 1, BATCH_TRANSACTIONAL, ERROR_INVALID, "no producer id"},
        {BATCH_AT_ATTRIBUTES + 1, BATCH_CONTROL, ERROR_INVALID, "control"},
        {BATCH_AT_ATTRIBUTES + 1, BATCH_LOG_APPEND_TIME, ERROR_INVALID, "LogAppendTime"},
        {BATCH_AT_ATTRIBUTES + 1, BATCH_CODEC_GZIP, ERROR_INVALID, "malformed gzip"},
        {BATCH_AT_LAST_OFFSET_DELTA + 3, 1, ERROR_INVALID, "not consecutive"},
        {BATCH_AT_PRODUCER_ID, 0, ERROR_INVALID, "no epoch or sequence"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct buf batch = batch_around(SLICE_LITERAL(BARE_RECORD), 0);
        batch.data[cases[i].position] = cases[i].value;
        reseal(&batch);
        assert_invalid(batch, cases[i].code, cases[i].words);
    }
    struct buf empty = batch_around(SLICE_NULL, 0);
    store_be32(empty.data + BATCH_AT_RECORD_COUNT, 0);
    reseal(&empty);
    assert_invalid(empty, ERROR_INVALID, "no record");
}

static void only_one_whole_batch_with_its_checksum_passes(void **state)
{
    struct buf batch = batch_around(SLICE_LITERAL(BARE_RECORD), 0);
    struct error err;
    for (size_t size = 0; size < batch.size; size++)
        assert_refused(batch_verify(slice_of(batch.data, size), &err), &err, ERROR_CORRUPT,
                       "short");
    for (size_t at = BATCH_AT_CRC; at < batch.size; at++) {
        batch.data[at] ^= 1;
        assert_refused(batch_verify(buf_slice(&batch), &err), &err, ERROR_CORRUPT, "checksum");
        batch.data[at] ^= 1;
    }
    struct buf run = {0};
    for (int i = 0; i < 3; i++)
        buf_put(&run, batch.data, batch.size - (i == 2));
    struct slice rest = buf_slice(&run);
    struct slice part;
    assert_true(batch_split(&rest, &part) && batch_split(&rest, &part));
    assert_slice_equal(part, buf_slice(&batch));
    assert_false(batch_split(&rest, &part));
    assert_invalid(run, ERROR_INVALID, "exactly one");
    buf_free(&batch);
}

static void timestamps_are_those_that_a_consumer_sees(void **state)
{
    struct buf batch = batch_around(SLICE_LITERAL("\x0c\0\x02\0\x01\x01\0"), 0);
    store_be64(batch.data + BATCH_AT_BASE_TIMESTAMP, INT64_MAX);
    store_be64(batch.data + BATCH_AT_MAX_TIMESTAMP, 42);
    reseal(&batch);
    struct error err;
    struct batch_summary summary;
    assert_ok(batch_validate(buf_slice(&batch), BATCH_PLAIN_BYTES_MAX, &summary, &err), &err);
    assert_int_equal(summary.max_timestamp_ms, INT64_MIN);

    store_be16(batch.data + BATCH_AT_ATTRIBUTES, BATCH_LOG_APPEND_TIME);
    reseal(&batch);
    struct batch_reader reader = {0};
    struct record record;
    assert_ok(batch_reader_open(&reader, buf_slice(&batch), &err), &err);
    assert_true(batch_reader_next(&reader, &record));
    assert_int_equal(record.timestamp_ms, 42);
    batch_reader_free(&reader);
    buf_free(&batch);
}

static void a_bomb_stops_at_the_limit(void **state)
{
    struct buf zeros = {0};
    buf_put_zeros(&zeros, MIB);
    for (enum batch_codec codec = BATCH_CODEC_GZIP; codec <= BATCH_CODEC_ZSTD; codec++) {
        struct buf frame = {0};
        struct buf packed = {0};
        batch_compress(codec, buf_slice(&zeros), &frame);
        if (codec == BATCH_CODEC_SNAPPY)
            buf_put_slice(&packed, SLICE_LITERAL("\x82SNAPPY\0\0\0\0\1\0\0\0\1"));
        for (size_t i = 0; i <= BATCH_PLAIN_BYTES_MAX / MIB; i++) {
            if (codec == BATCH_CODEC_SNAPPY)
                buf_put_be32(&packed, (uint32_t)frame.size);
            buf_put_slice(&packed, buf_slice(&frame));
        }
        assert_invalid(batch_around(buf_slice(&packed), (uint16_t)codec), ERROR_TOO_LARGE,
                       "128 MiB");
        buf_free(&packed);
        buf_free(&frame);
    }
    buf_free(&zeros);
}

static void a_claimed_size_takes_no_memory(void **state)
{
    const struct slice claims[] = {
        [BATCH_CODEC_SNAPPY] = SLICE_LITERAL("\x80\x80\x80\x20\0x"),
        [BATCH_CODEC_ZSTD] = SLICE_LITERAL("\x28\xb5\x2f\xfd\xa0\0\0\0\x04\x09\0\0x"),
    }; /* each says 64 MiB, and holds one byte */
    for (int codec = BATCH_CODEC_SNAPPY; codec <= BATCH_CODEC_ZSTD; codec += 2) {
        struct buf batch = batch_around(claims[codec], (uint16_t)codec);
        struct batch_reader reader = {0};
        struct error err;
        assert_refused(batch_reader_open(&reader, buf_slice(&batch), &err), &err, ERROR_INVALID,
                       "malformed");
        assert_true(reader.plain.capacity < MIB);
        batch_reader_free(&reader);
        buf_free(&batch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_back_as_they_went_in),
        cmocka_unit_test(whatever_is_accepted_can_be_read),
        cmocka_unit_test(malformed_records_are_refused),
        cmocka_unit_test(a_bad_header_is_refused_by_name),
        cmocka_unit_test(only_one_whole_batch_with_its_checksum_passes),
        cmocka_unit_test(timestamps_are_those_that_a_consumer_sees),
        cmocka_unit_test(a_bomb_stops_at_the_limit),
        cmocka_unit_test(a_claimed_size_takes_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
