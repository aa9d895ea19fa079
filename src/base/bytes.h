/* Integers in memory: unaligned, in either byte order, and as varints. */
#pragma once

#include "base/core.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "columns are little-endian in memory");

#define VARINT_BYTES_MAX 10

/* Defines load_le16(), load_be16(), store_le16() and store_be16(), and so on for each width. */
#define BYTES_DEFINE_ACCESS(bits) \
    static inline uint##bits##_t load_le##bits(const void *from) \
    { \
        uint##bits##_t value; \
        memcpy(&value, from, sizeof value); \
        return value; \
    } \
    static inline uint##bits##_t load_be##bits(const void *from) \
    { \
        return __builtin_bswap##bits(load_le##bits(from)); \
    } \
    static inline void store_le##bits(void *to, uint##bits##_t value) \
    { \
        memcpy(to, &value, sizeof value); \
    } \
    static inline void store_be##bits(void *to, uint##bits##_t value) \
    { \
        store_le##bits(to, __builtin_bswap##bits(value)); \
    }

BYTES_DEFINE_ACCESS(16)
BYTES_DEFINE_ACCESS(32)
BYTES_DEFINE_ACCESS(64)

static inline uint64_t zigzag_encode(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

static inline size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Returns the number of bytes written. */
static inline size_t store_varint(uint8_t *to, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        to[size++] = (uint8_t)(value | 0x80);
    to[size++] = (uint8_t)value;
    return size;
}
