/* Bitmaps and bit-packed integers, lowest bit first. These functions touch whole words, so what
 * they are given lies in a struct buf, or has as much padding. */
#pragma once

#include "base/buf.h"

/* For a function that is written once and compiled for each constant that its callers pass. */
#define SPECIALIZED static inline __attribute__((always_inline))

/* The bits that hold `value`. */
static inline unsigned bits_needed(uint64_t value)
{
    return value == 0 ? 0 : 64 - (unsigned)__builtin_clzll(value);
}

/* A mask of the lowest `count` bits, or of all. */
static inline uint64_t bits_lowest(size_t count)
{
    return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}

/* The 64 bits from `start`, a multiple of 8, with zeros for those from `end` on. */
static inline uint64_t bits_word(const uint8_t *bits, size_t start, size_t end)
{
    return load_le64(bits + start / 8) & bits_lowest(end - start);
}

static inline size_t bits_count(const uint8_t *bits, size_t count)
{
    size_t set = 0;
    for (size_t at = 0; at < count; at += 64)
        set += (size_t)__builtin_popcountll(bits_word(bits, at, count));
    return set;
}

/* Closes the gaps between four 16-bit lanes that each use `width` bits. */
static inline uint64_t bits_squeeze(uint64_t lanes, unsigned width)
{
    const uint64_t even = 0x0000ffff0000ffffULL;
    uint64_t pairs = (lanes & even) | (lanes >> 16 & even) << width;
    return (pairs & UINT32_MAX) | (pairs >> 32) << (2 * width);
}

/* Packs groups of eight values of 1 to 16 bits. Returns the end. */
static inline uint8_t *bits_pack(const uint16_t *values, size_t groups, unsigned width, uint8_t *to)
{
    unsigned half = 4 * width;
    for (; groups > 0; groups--, values += 8, to += width) {
        uint64_t low = bits_squeeze(load_le64(values), width);
        uint64_t high = bits_squeeze(load_le64(values + 4), width);
        store_le64(to, low | high << (half - 1) << 1);
        store_le64(to + 8, high >> (64 - half));
    }
    return to;
}

#define BITS_WIDE_MAX 56

/* Packs a multiple of eight values of up to BITS_WIDE_MAX bits. Returns the end. */
static inline uint8_t *bits_pack_wide(const uint64_t *values, size_t count, unsigned width,
                                      uint8_t *to)
{
    uint64_t word = 0;
    unsigned used = 0;
    for (size_t i = 0; i < count; i++) {
        word |= values[i] << used;
        used += width;
        store_le64(to, word);
        to += used / 8;
        word >>= used & ~7U;
        used &= 7;
    }
    return to;
}

/* The bits from position `at` on: more than BITS_WIDE_MAX of them are right. */
static inline uint64_t bits_from(const uint8_t *bits, size_t at)
{
    return load_le64(bits + at / 8) >> (at % 8);
}

/* Empties a buffer that serves as an array, and makes room in it. */
static inline void *scratch_array(struct buf *buf, size_t count, size_t item_size)
{
    buf->size = 0;
    return buf_extend(buf, count * item_size);
}

/* Copies a short value as one block, with whatever follows it. That may overlap `to`. */
static inline void copy_padded(uint8_t *to, const uint8_t *from, size_t size)
{
    uint8_t block[32];
    if (LIKELY(size <= sizeof block))
        memcpy(to, memcpy(block, from, sizeof block), sizeof block);
    else
        memcpy(to, from, size);
}
