#include "format/parquet/rle.h"

#include "format/parquet/bits.h"

#define GROUP 8

/* A shorter run saves less than the two headers that it costs. */
#define RUN_BITS_MIN 48

void parquet_rle_encode_run(uint16_t value, size_t count, unsigned width, struct buf *out)
{
    buf_put_varint(out, count << 1);
    buf_put(out, &value, (width + 7) / 8);
}

static void put_packed(const uint16_t *values, size_t count, unsigned width, struct buf *out)
{
    if (count == 0)
        return;
    size_t groups = (count + GROUP - 1) / GROUP;
    buf_put_varint(out, groups << 1 | 1);
    uint8_t *to = bits_pack(values, count / GROUP, width, buf_extend(out, groups * width));
    if (count % GROUP != 0) {
        uint16_t last[GROUP] = {0};
        memcpy(last, values + count - count % GROUP, count % GROUP * sizeof *last);
        bits_pack(last, 1, width, to);
    }
}

static bool group_is_all(const uint16_t *group, uint16_t value)
{
    uint64_t lanes = value * 0x0001000100010001ULL;
    return ((load_le64(group) ^ lanes) | (load_le64(group + 4) ^ lanes)) == 0;
}

static size_t run_end(const uint16_t *values, size_t start, size_t count)
{
    size_t end = start;
    while (end + GROUP <= count && group_is_all(values + end, values[start]))
        end += GROUP;
    while (end < count && values[end] == values[start])
        end++;
    return end;
}

void parquet_rle_encode(const uint16_t *values, size_t count, unsigned width, struct buf *out)
{
    size_t done = 0;
    /* Packed values come in whole groups, so a run can start only where a group would. */
    for (size_t at = 0; at + GROUP <= count;) {
        size_t end = group_is_all(values + at, values[at]) ? run_end(values, at, count) : at;
        if ((end - at) * width < RUN_BITS_MIN) {
            at += GROUP;
            continue;
        }
        put_packed(values + done, at - done, width, out);
        parquet_rle_encode_run(values[at], end - at, width, out);
        done = at = end;
    }
    put_packed(values + done, count - done, width, out);
}

SPECIALIZED void fill(void *to, size_t item_size, size_t count, uint32_t value)
{
    if (item_size == 1) {
        memset(to, (int)value, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)to)[i] = value;
}

/* Returns the largest value. */
SPECIALIZED uint32_t unpack(const uint8_t *packed, unsigned width, uint8_t *to, size_t item_size,
                            size_t count)
{
    uint32_t mask = (uint32_t)bits_lowest(width);
    uint32_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t value = (uint32_t)bits_from(packed, i * width) & mask;
        largest = MAX(largest, value);
        memcpy(to + i * item_size, &value, item_size);
    }
    return largest;
}

SPECIALIZED bool decode(struct parquet_rle *rle, uint8_t *to, size_t item_size, size_t count)
{
    unsigned width = rle->width;
    while (count > 0) {
        uint64_t header = reader_varint(rle->r);
        if (header < 2 || header > UINT32_MAX || width > 32)
            return false;
        bool packed = header & 1;
        size_t stated = packed ? (header >> 1) * GROUP : header >> 1;
        size_t length = MIN(count, stated);
        /* Some writers cut the last group short, so only the bytes in use need be there. */
        size_t needed = ((packed ? length : 1) * width + 7) / 8;
        size_t whole = packed ? MIN(stated / GROUP * width, rle->r->left) : 0;
        const uint8_t *bytes = reader_take(rle->r, MAX(needed, whole));
        if (bytes == NULL)
            return false;
        uint32_t largest;
        uint64_t following;
        if (packed) {
            largest = unpack(bytes, width, to, item_size, length);
            following = bits_from(bytes, length * width) & bits_lowest(width);
        } else {
            following = largest = load_le32(bytes) & (uint32_t)bits_lowest(needed * 8);
            fill(to, item_size, length, largest);
        }
        if (largest >= rle->limit)
            return false;
        rle->following = length < stated ? (uint32_t)following : 0;
        to += length * item_size;
        count -= length;
    }
    return true;
}

bool parquet_rle_decode8(struct parquet_rle *rle, uint8_t *to, size_t count)
{
    return decode(rle, to, sizeof *to, count);
}

bool parquet_rle_decode32(struct parquet_rle *rle, uint32_t *to, size_t count)
{
    return decode(rle, (uint8_t *)to, sizeof *to, count);
}
