#include "format/parquet/delta.h"

#include "format/parquet/bits.h"

#define BLOCK 128
#define MINIBLOCKS 4
#define MINIBLOCK (BLOCK / MINIBLOCKS)

/* Of other writers' blocks. */
#define BLOCK_MAX (1U << 24)

bool parquet_delta_fits(int64_t least, int64_t greatest, size_t width)
{
    return bits_needed((uint64_t)greatest - (uint64_t)least) < (width == 4 ? 31 : BITS_WIDE_MAX);
}

SPECIALIZED int64_t load_signed(const uint8_t *values, size_t index, size_t width)
{
    return width == 4 ? (int32_t)load_le32(values + index * 4)
                      : (int64_t)load_le64(values + index * 8);
}

/* Returns the bit width. */
static uint8_t put_miniblock(const int64_t *deltas, int64_t least, struct buf *out)
{
    uint64_t excess[MINIBLOCK];
    uint64_t any = 0;
    for (size_t i = 0; i < MINIBLOCK; i++) {
        excess[i] = (uint64_t)(deltas[i] - least);
        any |= excess[i];
    }
    unsigned width = bits_needed(any);
    uint8_t *to = buf_extend(out, (size_t)width * MINIBLOCK / 8);
    if (width > 16) {
        bits_pack_wide(excess, MINIBLOCK, width, to);
    } else if (width > 0) {
        uint16_t narrow[MINIBLOCK];
        for (size_t i = 0; i < MINIBLOCK; i++)
            narrow[i] = (uint16_t)excess[i];
        bits_pack(narrow, MINIBLOCK / 8, width, to);
    }
    return (uint8_t)width;
}

/* Encodes the `count` values that follow the first. */
SPECIALIZED void put_block(const uint8_t *values, size_t count, size_t width, struct buf *out)
{
    int64_t deltas[BLOCK];
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        deltas[i] = load_signed(values, i + 1, width) - load_signed(values, i, width);
        least = MIN(least, deltas[i]);
    }
    for (size_t i = count; i < BLOCK; i++)
        deltas[i] = least;
    buf_put_zigzag(out, least);
    size_t widths_at = out->size;
    buf_put_zeros(out, MINIBLOCKS);
    for (size_t i = 0; i * MINIBLOCK < count; i++) {
        uint8_t bits = put_miniblock(deltas + i * MINIBLOCK, least, out);
        out->data[widths_at + i] = bits;
    }
}

void parquet_delta_encode(const void *values, size_t count, size_t width, struct buf *out)
{
    buf_put_varint(out, BLOCK);
    buf_put_varint(out, MINIBLOCKS);
    buf_put_varint(out, count);
    buf_put_zigzag(out, load_signed(values, 0, width));
    for (size_t at = 0; at + 1 < count; at += BLOCK) {
        const uint8_t *block = (const uint8_t *)values + at * width;
        size_t length = MIN(count - at - 1, BLOCK);
        if (width == 4)
            put_block(block, length, 4, out);
        else
            put_block(block, length, 8, out);
    }
}

struct decoder {
    uint8_t *to;
    size_t left;
    uint64_t value; /* sums wrap around, as the format says */
};

SPECIALIZED void add_miniblock(struct decoder *decoder, const uint8_t *packed, unsigned bits,
                               uint64_t least, size_t count, size_t width)
{
    uint64_t mask = bits_lowest(bits);
    uint64_t value = decoder->value;
    uint8_t *to = decoder->to;
    for (size_t i = 0; i < count; i++, to += width) {
        uint64_t excess = bits_from(packed, i * bits);
        if (UNLIKELY(bits > BITS_WIDE_MAX))
            excess |= bits_from(packed, i * bits + 32) << 32;
        value += least + (excess & mask);
        memcpy(to, &value, width);
    }
    *decoder = (struct decoder){to, decoder->left - count, value};
}

static bool read_block(struct reader *r, struct decoder *decoder, size_t miniblocks,
                       size_t miniblock, size_t width)
{
    uint64_t least = (uint64_t)reader_zigzag(r);
    const uint8_t *widths = reader_take(r, miniblocks);
    for (size_t i = 0; widths && i < miniblocks && decoder->left > 0; i++) {
        const uint8_t *packed = reader_take(r, miniblock / 8 * widths[i]);
        if (packed == NULL || widths[i] > 64)
            return false;
        size_t count = MIN(miniblock, decoder->left);
        if (width == 4)
            add_miniblock(decoder, packed, widths[i], least, count, 4);
        else
            add_miniblock(decoder, packed, widths[i], least, count, 8);
    }
    return !r->failed;
}

bool parquet_delta_decode(struct reader *r, void *to, size_t count, size_t width)
{
    uint64_t block = reader_varint(r);
    uint64_t miniblocks = reader_varint(r);
    uint64_t stated = reader_varint(r);
    uint64_t first = (uint64_t)reader_zigzag(r);
    if (r->failed || stated != count || block > BLOCK_MAX || miniblocks == 0 ||
        miniblocks > block || block % (miniblocks * 8) != 0)
        return false;
    if (count == 0)
        return true;
    memcpy(to, &first, width);
    struct decoder decoder = {(uint8_t *)to + width, count - 1, first};
    while (decoder.left > 0) {
        if (!read_block(r, &decoder, miniblocks, block / miniblocks, width))
            return false;
    }
    return true;
}
