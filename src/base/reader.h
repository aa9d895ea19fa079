/* Reads untrusted bytes. Failure sticks and later reads give zeros, so a decoder reads straight
 * down and checks `failed` once. */
#pragma once

#include "base/bytes.h"
#include "base/slice.h"

struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(struct slice bytes)
{
    return (struct reader){bytes.data ? bytes.data : (const uint8_t *)"", bytes.size, false};
}

/* Whether everything was read, and nothing more. */
static inline bool reader_finished(const struct reader *r)
{
    return !r->failed && r->left == 0;
}

static inline const uint8_t *reader_take(struct reader *r, size_t size)
{
    if (UNLIKELY(r->failed || size > r->left)) {
        r->failed = true;
        return NULL;
    }
    r->left -= size;
    r->next += size;
    return r->next - size;
}

static inline struct slice reader_slice(struct reader *r, size_t size)
{
    const uint8_t *bytes = reader_take(r, size);
    return slice_of(bytes, bytes ? size : 0);
}

/* Up to eight bytes, which are zeros after a failure. */
static inline const uint8_t *reader_word(struct reader *r, size_t size)
{
    static const uint8_t zeros[8] = {0};
    const uint8_t *bytes = reader_take(r, size);
    return bytes ? bytes : zeros;
}

static inline uint8_t reader_byte(struct reader *r)
{
    return *reader_word(r, 1);
}

static inline uint16_t reader_le16(struct reader *r)
{
    return load_le16(reader_word(r, 2));
}

static inline uint32_t reader_le32(struct reader *r)
{
    return load_le32(reader_word(r, 4));
}

static inline uint64_t reader_le64(struct reader *r)
{
    return load_le64(reader_word(r, 8));
}

static inline uint16_t reader_be16(struct reader *r)
{
    return load_be16(reader_word(r, 2));
}

static inline uint32_t reader_be32(struct reader *r)
{
    return load_be32(reader_word(r, 4));
}

static inline uint64_t reader_be64(struct reader *r)
{
    return load_be64(reader_word(r, 8));
}

static inline uint64_t reader_varint(struct reader *r)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_byte(r);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    r->failed = true;
    return 0;
}

static inline int64_t reader_zigzag(struct reader *r)
{
    return zigzag_decode(reader_varint(r));
}

/* Reads what buf_put_sized() wrote. */
static inline struct slice reader_sized(struct reader *r)
{
    int64_t size = reader_zigzag(r);
    return size == -1 ? SLICE_NULL : reader_slice(r, (size_t)size);
}
