#include "format/batch/marker.h"

#include "format/batch/builder.h"
#include "format/batch/reader.h"

#define KEY_BYTES 4
#define VALUE_BYTES 6

enum marker_type {
    MARKER_ABORT = 0,
    MARKER_COMMIT = 1,
};

void batch_put_marker(struct buf *out, const struct batch_marker *marker)
{
    uint8_t key[KEY_BYTES] = {0};
    uint8_t value[VALUE_BYTES] = {0};
    store_be16(key + 2, marker->commits ? MARKER_COMMIT : MARKER_ABORT);
    store_be32(value + 2, (uint32_t)marker->coordinator_epoch);
    struct record record = {
        .timestamp_ms = marker->timestamp_ms,
        .key = slice_of(key, sizeof key),
        .value = slice_of(value, sizeof value),
    };
    struct batch_builder builder;
    batch_builder_init(&builder, out);
    batch_builder_add(&builder, &record);
    batch_builder_finish(&builder,
                         (struct batch_producer){marker->producer_id, marker->producer_epoch, -1},
                         BATCH_TRANSACTIONAL | BATCH_CONTROL);
}

bool batch_read_marker(struct slice bytes, struct batch_marker *out)
{
    struct batch_reader reader = {0};
    struct record record;
    struct error err;
    bool ok = batch_reader_open(&reader, bytes, &err) &&
              (reader.header.attributes & BATCH_CONTROL) && reader.header.record_count == 1 &&
              batch_reader_next(&reader, &record) && record.key.size >= KEY_BYTES &&
              record.value.size >= VALUE_BYTES && load_be16(record.key.data + 2) <= MARKER_COMMIT;
    if (ok)
        *out = (struct batch_marker){
            .producer_id = reader.header.producer.id,
            .producer_epoch = reader.header.producer.epoch,
            .commits = load_be16(record.key.data + 2) == MARKER_COMMIT,
            .coordinator_epoch = (int32_t)load_be32(record.value.data + 2),
            .timestamp_ms = record.timestamp_ms,
        };
    batch_reader_free(&reader);
    return ok;
}
