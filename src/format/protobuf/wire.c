#include "format/protobuf/wire.h"

#include "format/typed/language.h"

static const char TRUNCATED[] = "the data ends inside a value";

static const char *take_varint(struct slice *rest, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0; i < VARINT_BYTES_MAX; i++) {
        if (i == rest->size)
            return TRUNCATED;
        *out |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
        if (rest->data[i] < 0x80) {
            *rest = slice_from(*rest, i + 1);
            return NULL;
        }
    }
    return "a varint is longer than 10 bytes";
}

const char *wire_take_bits(struct slice *rest, enum wire_type type, uint64_t *out)
{
    if (type == WIRE_VARINT)
        return take_varint(rest, out);
    size_t size = type == WIRE_FIXED64 ? 8 : 4;
    *out = 0;
    if (rest->size < size)
        return TRUNCATED;
    memcpy(out, rest->data, size);
    *rest = slice_from(*rest, size);
    return NULL;
}

static const char *take_record(struct slice *rest, size_t depth, struct wire_record *out);

static const char *take_group(struct slice *rest, size_t depth, struct wire_record *out)
{
    if (depth >= PAYLOAD_DEPTH_MAX)
        return "groups are nested too deeply";
    struct slice start = *rest;
    struct wire_record inner = {0};
    while (inner.type != WIRE_GROUP_END) {
        out->bytes = slice_of(start.data, start.size - rest->size);
        const char *problem = take_record(rest, depth + 1, &inner);
        if (problem)
            return problem;
    }
    return inner.number == out->number ? NULL : "a group ends with another's number";
}

static const char *take_record(struct slice *rest, size_t depth, struct wire_record *out)
{
    uint64_t tag;
    const char *problem = take_varint(rest, &tag);
    *out = (struct wire_record){.number = (uint32_t)(tag >> 3), .type = tag & 7};
    if (problem)
        return problem;
    if (tag < 8 || tag > UINT32_MAX)
        return "a field's number is out of range";
    switch (out->type) {
    case WIRE_VARINT:
    case WIRE_FIXED64:
    case WIRE_FIXED32:
        return wire_take_bits(rest, out->type, &out->bits);
    case WIRE_BYTES:
        if ((problem = take_varint(rest, &out->bits)))
            return problem;
        if (out->bits > rest->size)
            return "a length runs past the end of the data";
        out->bytes = slice_of(rest->data, out->bits);
        *rest = slice_from(*rest, out->bits);
        return NULL;
    case WIRE_GROUP:
        return take_group(rest, depth, out);
    case WIRE_GROUP_END:
        return depth > 0 ? NULL : "a group ends that did not start";
    }
    return "a tag has an unknown wire type";
}

const char *wire_take(struct slice *rest, struct wire_record *out)
{
    return take_record(rest, 0, out);
}

struct wire_record wire_find(struct slice message, uint32_t number, enum wire_type type)
{
    struct wire_record found = {0};
    for (struct wire_record record; wire_next(&message, &record);) {
        if (record.number == number && record.type == type)
            found = record;
    }
    return found;
}

void wire_put_number(struct buf *out, uint32_t number, enum wire_type type, uint64_t bits)
{
    buf_put_varint(out, wire_tag(number, type));
    wire_put_bits(out, type, bits);
}

void wire_put_bytes(struct buf *out, uint32_t number, struct slice bytes)
{
    buf_put_varint(out, wire_tag(number, WIRE_BYTES));
    buf_put_varint(out, bytes.size);
    buf_put_slice(out, bytes);
}

struct wire_open wire_begin(struct buf *out, uint32_t number, enum wire_type type)
{
    buf_put_varint(out, wire_tag(number, type));
    if (type == WIRE_BYTES)
        buf_put_byte(out, 0);
    return (struct wire_open){wire_tag(number, type), out->size};
}

void wire_end(struct buf *out, struct wire_open open)
{
    if ((open.tag & 7) == WIRE_GROUP) {
        buf_put_varint(out, open.tag + 1);
        return;
    }
    size_t size = out->size - open.start;
    size_t more = varint_size(size) - 1;
    if (more > 0) {
        buf_extend(out, more);
        memmove(out->data + open.start + more, out->data + open.start, size);
    }
    store_varint(out->data + open.start - 1, size);
}
