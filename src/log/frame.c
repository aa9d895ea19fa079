#include "log/frame.h"

#include "base/hash.h"
#include "format/batch/batch.h"

#include <inttypes.h>

#define MAGIC SLICE_LITERAL("TARN-LOG")
#define CHECKSUM_BYTES 8

enum tag {
    TAG_BATCH = 1,
    TAG_STATE = 2,
};

static uint64_t preamble_checksum(const uint8_t *bytes)
{
    return hash_bytes(0, slice_of(bytes, PREAMBLE_BYTES - CHECKSUM_BYTES));
}

void preamble_encode(const struct preamble *preamble, uint8_t out[PREAMBLE_BYTES])
{
    memcpy(out, MAGIC.data, MAGIC.size);
    store_le32(out + 8, FRAME_FORMAT_VERSION);
    store_le32(out + 12, preamble->kind);
    store_le64(out + 16, preamble->identity);
    store_le64(out + 24, preamble->number);
    store_le64(out + 32, preamble->salt);
    store_le64(out + 40, preamble->file_size);
    store_le64(out + 48, preamble->previous_end);
    store_le64(out + 56, preamble_checksum(out));
}

bool preamble_decode(const uint8_t bytes[PREAMBLE_BYTES], struct preamble *preamble,
                     struct error *err)
{
    bool is_ours = slice_starts_with(slice_of(bytes, PREAMBLE_BYTES), MAGIC);
    uint32_t version = load_le32(bytes + 8);
    if (is_ours && version > FRAME_FORMAT_VERSION) {
        error_set(err, ERROR_UNSUPPORTED,
                  "log format version %" PRIu32 " is newer than this Tarn, which knows up to %d",
                  version, FRAME_FORMAT_VERSION);
        error_hint(err, "run the newer Tarn that wrote it");
        return false;
    }
    if (!is_ours || load_le64(bytes + 56) != preamble_checksum(bytes))
        return FAIL(err, ERROR_CORRUPT, "its first bytes are damaged");
    if (load_le64(bytes + 16) != preamble->identity)
        return FAIL(err, ERROR_CORRUPT, "it was written with other metadata");
    if (load_le32(bytes + 12) != preamble->kind || load_le64(bytes + 24) != preamble->number)
        return FAIL(err, ERROR_CORRUPT, "it was written under another name");
    if (load_le64(bytes + 40) != preamble->file_size)
        return FAIL(err, ERROR_CORRUPT, "it has %" PRIu64 " bytes instead of %" PRIu64,
                    preamble->file_size, load_le64(bytes + 40));
    preamble->salt = load_le64(bytes + 32);
    preamble->previous_end = load_le64(bytes + 48);
    return true;
}

struct frame_header frame_describe(struct slice frame, size_t contents_size)
{
    ASSERT(frame.size <= UINT32_MAX);
    struct slice body = slice_from(frame, FRAME_HEADER_BYTES + contents_size);
    return (struct frame_header){
        .contents_size = (uint32_t)contents_size,
        .body_size = (uint32_t)body.size,
        .contents_checksum = hash_bytes(0, slice_part(frame, FRAME_HEADER_BYTES, contents_size)),
        .body_checksum = hash_bytes(0, body),
    };
}

bool frame_part_intact(struct slice part, uint64_t checksum)
{
    return hash_bytes(0, part) == checksum;
}

static uint64_t header_checksum(const uint8_t *bytes, const struct preamble *file,
                                uint64_t position)
{
    uint64_t seed = (file->number << 32) + position;
    return hash_bytes(seed, slice_of(bytes, FRAME_HEADER_BYTES - CHECKSUM_BYTES));
}

void frame_header_encode(const struct frame_header *header, const struct preamble *file,
                         uint64_t position, uint8_t out[FRAME_HEADER_BYTES])
{
    store_le64(out, file->salt);
    store_le32(out + 8, header->contents_size);
    store_le32(out + 12, header->body_size);
    store_le64(out + 16, header->contents_checksum);
    store_le64(out + 24, header->body_checksum);
    store_le64(out + 32, header_checksum(out, file, position));
}

bool frame_header_decode(const uint8_t bytes[FRAME_HEADER_BYTES], const struct preamble *file,
                         uint64_t position, struct frame_header *out)
{
    *out = (struct frame_header){load_le32(bytes + 8), load_le32(bytes + 12), load_le64(bytes + 16),
                                 load_le64(bytes + 24)};
    return load_le64(bytes) == file->salt &&
           load_le64(bytes + 32) == header_checksum(bytes, file, position) &&
           position + frame_size(out) <= file->file_size;
}

void frame_put_batch(struct buf *contents, int64_t topic_id, const struct hot_batch *batch)
{
    buf_put_byte(contents, TAG_BATCH);
    buf_put_zigzag(contents, topic_id);
    buf_put_zigzag(contents, batch->entry.partition);
    buf_put_zigzag(contents, batch->entry.offset);
    buf_put_zigzag(contents, batch->entry.record_count);
    buf_put_zigzag(contents, batch->size);
    buf_put_zigzag(contents, batch->entry.plain_size);
    buf_put_zigzag(contents, batch->max_timestamp_ms);
    buf_put_zigzag(contents, batch->append_ms);
    buf_put_zigzag(contents, hot_batch_end(batch) - batch->stable_after);
    buf_put_zigzag(contents, batch->sequence_after);
    buf_put_zigzag(contents, batch->last_release);
    buf_put_zigzag(contents, batch->kind);
    if (batch->kind != KIND_PLAIN) {
        buf_put_zigzag(contents, batch->producer_id);
        buf_put_zigzag(contents, batch->producer_epoch);
    }
}

void frame_put_state(struct buf *contents, const struct log_state *state)
{
    ASSERT(state->key.data != NULL);
    buf_put_byte(contents, TAG_STATE);
    buf_put_sized(contents, state->key);
    buf_put_sized(contents, state->value);
}

struct frame_reader frame_reader_of(const struct frame *frame)
{
    struct slice contents =
        slice_of(frame->bytes + FRAME_HEADER_BYTES, frame->header.contents_size);
    return (struct frame_reader){frame, reader_of(contents), FRAME_HEADER_BYTES + contents.size};
}

static bool read_batch(struct frame_reader *reader, struct frame_item *out)
{
    struct reader *r = &reader->contents;
    struct hot_batch *batch = &out->batch;
    *batch = (struct hot_batch){.producer_id = -1, .producer_epoch = -1};
    out->topic_id = reader_zigzag(r);
    batch->entry.partition = (int32_t)reader_zigzag(r);
    batch->entry.offset = reader_zigzag(r);
    batch->entry.record_count = (uint32_t)reader_zigzag(r);
    batch->size = (uint32_t)reader_zigzag(r);
    batch->entry.plain_size = (uint32_t)reader_zigzag(r);
    batch->max_timestamp_ms = reader_zigzag(r);
    batch->append_ms = reader_zigzag(r);
    batch->stable_after = hot_batch_end(batch) - reader_zigzag(r);
    batch->sequence_after = reader_zigzag(r);
    batch->last_release = reader_zigzag(r) != 0;
    batch->kind = (uint8_t)reader_zigzag(r);
    if (batch->kind != KIND_PLAIN) {
        batch->producer_id = reader_zigzag(r);
        batch->producer_epoch = (int16_t)reader_zigzag(r);
    }
    batch->entry.role = kind_is_marker(batch->kind) ? LOG_ROLE_MARKER : LOG_ROLE_DATA;
    batch->holder = reader->frame->holder;
    batch->position = (uint32_t)(reader->frame->position + reader->next_batch);
    reader->next_batch += batch->size;
    return batch->kind <= KIND_COMMIT && batch->size >= BATCH_HEADER_BYTES &&
           reader->next_batch <= frame_size(&reader->frame->header);
}

bool frame_next(struct frame_reader *reader, struct frame_item *out)
{
    struct reader *r = &reader->contents;
    if (r->left == 0)
        return false;
    uint8_t tag = reader_byte(r);
    out->is_state = tag == TAG_STATE;
    if (out->is_state) {
        out->state.key = reader_sized(r);
        out->state.value = reader_sized(r);
    } else if (tag != TAG_BATCH || !read_batch(reader, out)) {
        r->failed = true;
    }
    return !r->failed;
}
