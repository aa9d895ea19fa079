/* The format of WAL segments and of log files: a preamble, then frames. Little-endian; checksums
 * are XXH3.
 *
 * Preamble                                     Frame
 *    0  "TARN-LOG"                                0  the preamble's salt
 *    8  u32  format version                       8  u32  size of the contents
 *   12  u32  kind: 1 segment, 2 log file         12  u32  size of the body
 *   16  u64  the log's identity                  16  u64  checksum of the contents
 *   24  u64  generation, or file number          24  u64  checksum of the body
 *   32  u64  salt                                32  u64  checksum of the above
 *   40  u64  size of the file                    40  the contents, then the body
 *   48  u64  where the previous segment ends
 *   56  u64  checksum of the above
 *
 * A frame's last checksum is seeded with the generation and the frame's position, so what a
 * recycled segment held before is never valid. The salt is random and secret from clients, so no
 * record can pass for a frame, and frames can be searched for.
 *
 * The body is Kafka batches, with their base offsets set. The contents are items, each a tag byte
 * and zigzag varints:
 *
 *   1  the body's next batch: topic id, partition, offset, record count, size, decompressed size,
 *      largest timestamp, time of the append, the offsets from the partition's stable offset to
 *      the batch's end, the topic's end sequence, 1 if it is the last of its append to move that,
 *      its batch_kind and, unless that is 0, its producer's id and epoch
 *   2  a state: key and value, each after its size, which is -1 for null
 *
 * An item states the stable offset and the end sequence as they were just after its batch. A batch
 * has no sequence of its own here, since it gets one only when a later item passes it. */
#pragma once

#include "base/reader.h"
#include "log/hot_batch.h"

#define FRAME_FORMAT_VERSION 1
#define PREAMBLE_BYTES 64
#define FRAME_HEADER_BYTES 40

/* An item takes no more than this, besides a state's key and value. */
#define FRAME_ITEM_BYTES_MAX (1 + 14 * VARINT_BYTES_MAX)

enum preamble_kind {
    PREAMBLE_SEGMENT = 1,
    PREAMBLE_LOG_FILE = 2,
};

struct preamble {
    enum preamble_kind kind;
    uint64_t identity;
    uint64_t number;
    uint64_t salt;
    uint64_t file_size;
    uint64_t previous_end;
};

void preamble_encode(const struct preamble *preamble, uint8_t out[PREAMBLE_BYTES]);

/* Checks the bytes against the kind, identity, number and file size in `*preamble`, and fills in
 * the rest. ERROR_UNSUPPORTED for a newer format. */
MUST_USE bool preamble_decode(const uint8_t bytes[PREAMBLE_BYTES], struct preamble *preamble,
                              struct error *err);

struct frame_header {
    uint32_t contents_size;
    uint32_t body_size;
    uint64_t contents_checksum;
    uint64_t body_checksum;
};

static inline uint64_t frame_size(const struct frame_header *header)
{
    return FRAME_HEADER_BYTES + (uint64_t)header->contents_size + header->body_size;
}

/* For a frame whose header is still to be written. */
struct frame_header frame_describe(struct slice frame, size_t contents_size);

void frame_header_encode(const struct frame_header *header, const struct preamble *file,
                         uint64_t position, uint8_t out[FRAME_HEADER_BYTES]);

/* False unless it was written for this very place, and the frame fits in the file. */
MUST_USE bool frame_header_decode(const uint8_t bytes[FRAME_HEADER_BYTES],
                                  const struct preamble *file, uint64_t position,
                                  struct frame_header *out);

bool frame_part_intact(struct slice part, uint64_t checksum);

void frame_put_batch(struct buf *contents, int64_t topic_id, const struct hot_batch *batch);
void frame_put_state(struct buf *contents, const struct log_state *state);

/* A frame that passed its checks, and where it lies. */
struct frame {
    struct holder *holder;
    uint64_t position;
    struct frame_header header;
    const uint8_t *bytes; /* from its start; a log file's body is not there */
};

struct frame_item {
    bool is_state;
    struct log_state state;
    int64_t topic_id;
    struct hot_batch batch;
};

struct frame_reader {
    const struct frame *frame;
    struct reader contents; /* finished, after the last item, unless the frame is malformed */
    uint64_t next_batch;    /* from the start of the frame */
};

struct frame_reader frame_reader_of(const struct frame *frame);
bool frame_next(struct frame_reader *reader, struct frame_item *out);
