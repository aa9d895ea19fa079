#include "format/batch/builder.h"

#include "format/batch/codec.h"

struct deltas {
    int64_t offset;
    int64_t timestamp_ms;
};

/* False if the record does not fit this batch. Timestamps then wrap around, as a reader's do. */
static bool find_deltas(const struct batch_builder *builder, const struct record *record,
                        struct deltas *out)
{
    *out = (struct deltas){0};
    if (builder->record_count == 0)
        return true;
    ASSERT(record->offset > builder->last_offset);
    out->offset = record->offset - builder->base_offset;
    return !__builtin_sub_overflow(record->timestamp_ms, builder->base_timestamp_ms,
                                   &out->timestamp_ms) &&
           out->offset <= INT32_MAX;
}

static size_t number_size(int64_t value)
{
    return varint_size(zigzag_encode(value));
}

static size_t bytes_size(struct slice bytes)
{
    return number_size((int64_t)bytes.size) + bytes.size; /* -1 is as long as 0 */
}

static size_t body_size(const struct record *record, struct deltas deltas)
{
    return 1 + number_size(deltas.timestamp_ms) + number_size(deltas.offset) +
           bytes_size(record->key) + bytes_size(record->value) + number_size(record->header_count) +
           record->headers.size;
}

void batch_builder_init(struct batch_builder *builder, struct buf *out)
{
    *builder = (struct batch_builder){.out = out};
}

size_t batch_builder_size(const struct batch_builder *builder)
{
    return builder->record_count == 0 ? 0 : builder->out->size - builder->start;
}

size_t batch_builder_size_with(const struct batch_builder *builder, const struct record *record)
{
    struct deltas deltas;
    if (!find_deltas(builder, record, &deltas))
        return SIZE_MAX;
    size_t size = body_size(record, deltas);
    size_t before = builder->record_count == 0 ? BATCH_HEADER_BYTES : batch_builder_size(builder);
    return before + number_size((int64_t)size) + size;
}

void batch_builder_add(struct batch_builder *builder, const struct record *record)
{
    struct buf *out = builder->out;
    struct deltas deltas;
    find_deltas(builder, record, &deltas);
    ASSERT(deltas.offset <= INT32_MAX);
    if (builder->record_count++ == 0) {
        builder->start = out->size;
        builder->base_offset = record->offset;
        builder->base_timestamp_ms = record->timestamp_ms;
        builder->max_timestamp_ms = record->timestamp_ms;
        buf_extend(out, BATCH_HEADER_BYTES);
    }
    builder->last_offset = record->offset;
    builder->max_timestamp_ms = MAX(builder->max_timestamp_ms, record->timestamp_ms);

    buf_put_zigzag(out, (int64_t)body_size(record, deltas));
    buf_put_byte(out, 0);
    buf_put_zigzag(out, deltas.timestamp_ms);
    buf_put_zigzag(out, deltas.offset);
    buf_put_sized(out, record->key);
    buf_put_sized(out, record->value);
    buf_put_zigzag(out, record->header_count);
    buf_put_slice(out, record->headers);
}

static void compress_records(struct batch_builder *builder, enum batch_codec codec)
{
    size_t records_start = builder->start + BATCH_HEADER_BYTES;
    struct buf packed = {0};
    batch_compress(codec, slice_from(buf_slice(builder->out), records_start), &packed);
    builder->out->size = records_start;
    buf_put_slice(builder->out, buf_slice(&packed));
    buf_free(&packed);
}

static void write_header(const struct batch_builder *builder, struct batch_producer producer,
                         unsigned attributes)
{
    size_t size = builder->out->size - builder->start;
    ASSERT(size <= INT32_MAX);
    uint8_t *at = builder->out->data + builder->start;
    batch_set_base_offset(at, builder->base_offset);
    store_be32(at + BATCH_AT_LENGTH, (uint32_t)(size - BATCH_AT_LEADER_EPOCH));
    store_be32(at + BATCH_AT_LEADER_EPOCH, BATCH_LEADER_EPOCH);
    at[BATCH_AT_MAGIC] = BATCH_MAGIC;
    store_be16(at + BATCH_AT_ATTRIBUTES, (uint16_t)attributes);
    store_be32(at + BATCH_AT_LAST_OFFSET_DELTA,
               (uint32_t)(builder->last_offset - builder->base_offset));
    store_be64(at + BATCH_AT_BASE_TIMESTAMP, (uint64_t)builder->base_timestamp_ms);
    store_be64(at + BATCH_AT_MAX_TIMESTAMP, (uint64_t)builder->max_timestamp_ms);
    store_be64(at + BATCH_AT_PRODUCER_ID, (uint64_t)producer.id);
    store_be16(at + BATCH_AT_PRODUCER_EPOCH, (uint16_t)producer.epoch);
    store_be32(at + BATCH_AT_BASE_SEQUENCE, (uint32_t)producer.base_sequence);
    store_be32(at + BATCH_AT_RECORD_COUNT, builder->record_count);
    batch_seal(at, size);
}

void batch_builder_finish(struct batch_builder *builder, struct batch_producer producer,
                          unsigned attributes)
{
    if (builder->record_count == 0)
        return;
    enum batch_codec codec = attributes & BATCH_CODEC_MASK;
    if (codec != BATCH_CODEC_NONE)
        compress_records(builder, codec);
    write_header(builder, producer, attributes);
    builder->record_count = 0;
}
