/* The wire format. A message is a series of records, each a varint tag (number << 3 | wire type)
 * and then, by wire type:
 *
 *   0  a varint          2  a varint size and the bytes     4  nothing: it ends a group
 *   1  eight bytes       3  records, up to the group's end  5  four bytes */
#pragma once

#include "base/buf.h"

#define WIRE_NUMBER_MAX ((1 << 29) - 1)

enum wire_type {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_BYTES,
    WIRE_GROUP,
    WIRE_GROUP_END,
    WIRE_FIXED32,
};

struct wire_record {
    uint32_t number;
    enum wire_type type;
    uint64_t bits;      /* of a varint or a fixed value */
    struct slice bytes; /* what a size counts, or a group holds */
};

static inline uint32_t wire_tag(uint32_t number, enum wire_type type)
{
    return number << 3 | type;
}

/* Each moves `*rest` past what it reads, and returns NULL or why it cannot. */
const char *wire_take_bits(struct slice *rest, enum wire_type type, uint64_t *out);
const char *wire_take(struct slice *rest, struct wire_record *out);

/* For bytes that were checked before. False at their end. */
static inline bool wire_next(struct slice *rest, struct wire_record *out)
{
    return rest->size > 0 && wire_take(rest, out) == NULL;
}

/* The last record with this number and type, or a zeroed one. */
struct wire_record wire_find(struct slice message, uint32_t number, enum wire_type type);

/* Null if there is none. */
static inline struct slice wire_find_bytes(struct slice message, uint32_t number)
{
    return wire_find(message, number, WIRE_BYTES).bytes;
}

static inline void wire_put_bits(struct buf *out, enum wire_type type, uint64_t bits)
{
    if (type == WIRE_VARINT)
        buf_put_varint(out, bits);
    else if (type == WIRE_FIXED64)
        buf_put_le64(out, bits);
    else
        buf_put_le32(out, (uint32_t)bits);
}

void wire_put_number(struct buf *out, uint32_t number, enum wire_type type, uint64_t bits);
void wire_put_bytes(struct buf *out, uint32_t number, struct slice bytes);

/* A record of bytes or a group, whose content the caller appends between these two. */
struct wire_open {
    uint32_t tag;
    size_t start; /* of the content */
};

struct wire_open wire_begin(struct buf *out, uint32_t number, enum wire_type type);
void wire_end(struct buf *out, struct wire_open open);
