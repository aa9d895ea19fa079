/* The list of chunks is packed, followed by its CRC32C since Parquet gives a footer none, and put
 * in base64: a count, then for each chunk its rows, whether it is oversized, its first partition,
 * first offset, lowest sequence, span of sequences, largest timestamp and 8 bytes of checksum. */
#include "table/chunks.h"

#include "base/hash.h"
#include "base/text.h"
#include "table/packed.h"

void chunk_add(struct chunk *chunk, const struct placed_record *placed)
{
    if (chunk->row_count++ == 0) {
        chunk->oversized = record_is_oversized(&placed->record);
        chunk->first_partition = placed->partition;
        chunk->first_offset = placed->record.offset;
        chunk->sequences.begin = placed->sequence;
        chunk->max_timestamp_ms = INT64_MIN;
    }
    chunk->sequences.begin = MIN(chunk->sequences.begin, placed->sequence);
    chunk->sequences.end = MAX(chunk->sequences.end, placed->sequence + 1);
    chunk->max_timestamp_ms = MAX(chunk->max_timestamp_ms, placed->record.timestamp_ms);
    chunk->checksum = record_checksum(chunk->checksum, placed);
}

void chunks_encode(const chunks *list, struct buf *out)
{
    struct buf packed = {0};
    packed_begin(&packed);
    buf_put_varint(&packed, list->count);
    for (size_t i = 0; i < list->count; i++) {
        const struct chunk *chunk = &list->items[i];
        buf_put_varint(&packed, chunk->row_count);
        buf_put_byte(&packed, chunk->oversized);
        buf_put_varint(&packed, (uint64_t)chunk->first_partition);
        buf_put_varint(&packed, (uint64_t)chunk->first_offset);
        buf_put_varint(&packed, (uint64_t)chunk->sequences.begin);
        buf_put_varint(&packed, (uint64_t)(chunk->sequences.end - chunk->sequences.begin));
        buf_put_zigzag(&packed, chunk->max_timestamp_ms);
        buf_put_le64(&packed, chunk->checksum);
    }
    buf_put_le32(&packed, hash_crc32c(0, buf_slice(&packed)));
    text_put_base64(out, buf_slice(&packed));
    buf_free(&packed);
}

bool chunks_decode(struct slice text, chunks *out, struct error *err)
{
    struct buf packed = {0};
    bool is_base64 = text_parse_base64(text, &packed);
    struct reader r = packed_open(buf_slice(&packed));
    uint64_t first_row = 0;
    for (size_t left = packed_count(&r); left > 0; left--) {
        struct chunk chunk = {.first_row = first_row, .row_count = reader_varint(&r)};
        chunk.oversized = reader_byte(&r) != 0;
        chunk.first_partition = (int32_t)reader_varint(&r);
        chunk.first_offset = (int64_t)reader_varint(&r);
        uint64_t begin = reader_varint(&r);
        chunk.sequences = (struct log_span){(int64_t)begin, (int64_t)(begin + reader_varint(&r))};
        chunk.max_timestamp_ms = reader_zigzag(&r);
        chunk.checksum = reader_le64(&r);
        r.failed |= chunk.row_count == 0 || chunk.row_count > CHUNK_ROWS_MAX;
        first_row += chunk.row_count;
        VEC_PUSH(out, chunk);
    }
    uint32_t crc = hash_crc32c(0, slice_part(buf_slice(&packed), 0, packed.size - r.left));
    r.failed |= reader_le32(&r) != crc || !is_base64;
    bool ok = packed_close(&r, buf_slice(&packed), "its list of chunks", err);
    buf_free(&packed);
    return ok;
}

size_t chunks_find(const chunks *list, int32_t partition, int64_t offset)
{
    size_t low = 0;
    size_t high = list->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        const struct chunk *chunk = &list->items[middle];
        if (chunk->first_partition < partition ||
            (chunk->first_partition == partition && chunk->first_offset <= offset))
            low = middle;
        else
            high = middle;
    }
    return low;
}
