#include "format/batch/reader.h"

#include "format/batch/codec.h"

/* These run for every record. A call would keep the reader in memory, at twice the cost. */
#define INLINED static inline __attribute__((always_inline))

/* Stricter than reader_varint(), because consumers get these bytes as they are, and Java's gives up
 * on a number that is wider than its field. */
INLINED int64_t read_number(struct reader *r, unsigned bits)
{
    if (LIKELY(r->left > 0 && r->next[0] < 0x80)) {
        r->left--;
        return zigzag_decode(*r->next++);
    }
    if (LIKELY(r->left > 1 && r->next[1] < 0x80)) {
        uint64_t value = (r->next[0] & 0x7fU) | (uint64_t)r->next[1] << 7;
        r->left -= 2;
        r->next += 2;
        return zigzag_decode(value);
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < bits; shift += 7) {
        uint8_t byte = reader_byte(r);
        if (bits - shift < 7 && byte >> (bits - shift) != 0)
            break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return zigzag_decode(value);
    }
    r->failed = true;
    return 0;
}

INLINED struct slice read_bytes(struct reader *r)
{
    int64_t size = read_number(r, 32);
    return size == -1 ? SLICE_NULL : reader_slice(r, (size_t)size);
}

static inline int64_t add_wrapping(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* Leaves the headers unchecked. */
INLINED bool read_record(struct reader *records, const struct batch_header *header,
                         struct record *out)
{
    struct reader r = reader_of(read_bytes(records));
    reader_byte(&r);
    int64_t timestamp_delta = read_number(&r, 64);
    out->timestamp_ms = header->attributes & BATCH_LOG_APPEND_TIME
                            ? header->max_timestamp_ms
                            : add_wrapping(header->base_timestamp_ms, timestamp_delta);
    out->offset = add_wrapping(header->base_offset, read_number(&r, 32));
    out->key = read_bytes(&r);
    out->value = read_bytes(&r);
    int64_t header_count = read_number(&r, 32);
    out->header_count = (uint32_t)header_count;
    out->headers = slice_of(r.next, r.left);
    return !r.failed && header_count >= 0;
}

INLINED bool headers_valid(const struct record *record)
{
    struct reader r = reader_of(record->headers);
    for (uint32_t i = 0; i < record->header_count; i++) {
        if (read_bytes(&r).data == NULL)
            return false;
        read_bytes(&r);
    }
    return reader_finished(&r);
}

static bool check_records(struct batch_reader *reader, struct slice records, struct error *err)
{
    const struct batch_header header = reader->header;
    struct reader r = reader_of(records);
    int64_t max_timestamp_ms = INT64_MIN;
    int64_t min_timestamp_ms = INT64_MAX;
    bool lacks_key = false;
    bool consecutive = true;
    int32_t count = 0;
    for (; r.left > 0; count++) {
        struct record record;
        if (!read_record(&r, &header, &record) || !headers_valid(&record))
            return FAIL(err, ERROR_INVALID, "record %d of the batch is malformed", count);
        max_timestamp_ms = MAX(max_timestamp_ms, record.timestamp_ms);
        min_timestamp_ms = MIN(min_timestamp_ms, record.timestamp_ms);
        lacks_key |= record.key.data == NULL;
        consecutive &= record.offset == add_wrapping(header.base_offset, count);
    }
    if (count != header.record_count)
        return FAIL(err, ERROR_INVALID, "record batch claims %d records, but holds %d",
                    header.record_count, count);
    reader->max_timestamp_ms = max_timestamp_ms;
    reader->min_timestamp_ms = min_timestamp_ms;
    reader->lacks_key = lacks_key;
    reader->consecutive = consecutive;
    return true;
}

bool batch_reader_open_checked(struct batch_reader *reader, struct slice bytes, struct error *err)
{
    reader->rest = reader_of(SLICE_NULL);
    reader->header = batch_header(bytes);
    struct slice records = slice_from(bytes, BATCH_HEADER_BYTES);
    enum batch_codec codec = reader->header.attributes & BATCH_CODEC_MASK;
    if (codec != BATCH_CODEC_NONE) {
        if (reader->codecs == NULL)
            reader->codecs = batch_decompressor_open();
        size_t bytes_max =
            reader->plain_bytes_max ? reader->plain_bytes_max : BATCH_PLAIN_BYTES_MAX;
        if (!batch_decompress(reader->codecs, codec, records, bytes_max, &reader->plain, err))
            return false;
        records = buf_slice(&reader->plain);
    }
    if (records.size > BATCH_PLAIN_BYTES_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "record batch is larger than %zu MiB",
                    BATCH_PLAIN_BYTES_MAX / MIB);
    reader->rest = reader_of(records);
    return true;
}

bool batch_reader_open(struct batch_reader *reader, struct slice bytes, struct error *err)
{
    bool ok = batch_verify(bytes, err) && batch_reader_open_checked(reader, bytes, err) &&
              check_records(reader, slice_of(reader->rest.next, reader->rest.left), err);
    if (!ok)
        reader->rest = reader_of(SLICE_NULL);
    return ok;
}

bool batch_reader_next(struct batch_reader *reader, struct record *out)
{
    return reader->rest.left > 0 && read_record(&reader->rest, &reader->header, out);
}

void batch_reader_free(struct batch_reader *reader)
{
    batch_decompressor_close(reader->codecs);
    buf_free(&reader->plain);
    *reader = (struct batch_reader){0};
}
