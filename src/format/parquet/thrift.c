#include "format/parquet/thrift.h"

#define LONG_LIST 15
#define STEP_MAX 15 /* from one field's id to the next, in the short form */

void thrift_put_field(struct thrift_writer *writer, unsigned id, enum thrift_type type)
{
    unsigned step = id - writer->last_ids[writer->depth];
    ASSERT(id > writer->last_ids[writer->depth] && id <= UINT8_MAX);
    writer->last_ids[writer->depth] = (uint8_t)id;
    buf_put_byte(writer->out, (uint8_t)((step <= STEP_MAX ? step << 4 : 0) | type));
    if (step > STEP_MAX)
        buf_put_zigzag(writer->out, id);
}

void thrift_put_boolean(struct thrift_writer *writer, unsigned id, bool value)
{
    thrift_put_field(writer, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_i32(struct thrift_writer *writer, unsigned id, int64_t value)
{
    ASSERT(value >= INT32_MIN && value <= INT32_MAX);
    thrift_put_field(writer, id, THRIFT_I32);
    buf_put_zigzag(writer->out, value);
}

void thrift_put_i64(struct thrift_writer *writer, unsigned id, int64_t value)
{
    thrift_put_field(writer, id, THRIFT_I64);
    buf_put_zigzag(writer->out, value);
}

void thrift_put_bytes(struct thrift_writer *writer, unsigned id, struct slice value)
{
    thrift_put_field(writer, id, THRIFT_BYTES);
    thrift_put_bytes_item(writer->out, value);
}

void thrift_put_list(struct thrift_writer *writer, unsigned id, enum thrift_type type, size_t count)
{
    thrift_put_field(writer, id, THRIFT_LIST);
    buf_put_byte(writer->out, (uint8_t)(MIN(count, LONG_LIST) << 4 | type));
    if (count >= LONG_LIST)
        buf_put_varint(writer->out, count);
}

void thrift_put_bytes_item(struct buf *out, struct slice value)
{
    buf_put_varint(out, value.size);
    buf_put_slice(out, value);
}

void thrift_begin(struct thrift_writer *writer, unsigned id)
{
    thrift_put_field(writer, id, THRIFT_STRUCT);
    thrift_begin_item(writer);
}

void thrift_begin_item(struct thrift_writer *writer)
{
    ASSERT(writer->depth + 1 < THRIFT_DEPTH_MAX);
    writer->last_ids[++writer->depth] = 0;
}

void thrift_end(struct thrift_writer *writer)
{
    buf_put_byte(writer->out, THRIFT_STOP);
    if (writer->depth > 0)
        writer->depth--;
}

static bool is_boolean(enum thrift_type type)
{
    return type == THRIFT_TRUE || type == THRIFT_FALSE;
}

static bool is_integer(enum thrift_type type)
{
    return type >= THRIFT_TRUE && type <= THRIFT_I64;
}

/* Every item takes a byte at least, so no honest count passes what is left. */
static size_t checked_count(struct reader *r, uint64_t count)
{
    r->failed |= count > r->left;
    return r->failed ? 0 : count;
}

static size_t read_list_header(struct reader *r, enum thrift_type *type)
{
    unsigned header = reader_byte(r);
    *type = header & 15;
    return checked_count(r, header >> 4 == LONG_LIST ? reader_varint(r) : header >> 4);
}

static bool read_field_header(struct thrift_struct *s)
{
    unsigned header = reader_byte(s->r);
    if (header == THRIFT_STOP)
        return false;
    s->type = header & 15;
    s->id = header >> 4 ? s->id + (header >> 4) : (int16_t)reader_zigzag(s->r);
    s->unread = !is_boolean(s->type);
    return !s->r->failed;
}

static void skip(struct reader *r, enum thrift_type type, size_t depth);

static void skip_container(struct reader *r, enum thrift_type type, size_t depth)
{
    if (type == THRIFT_STRUCT) {
        for (struct thrift_struct s = thrift_struct_at(r); read_field_header(&s);) {
            if (s.unread)
                skip(r, s.type, depth);
        }
    } else if (type == THRIFT_MAP) {
        size_t count = checked_count(r, reader_varint(r));
        unsigned types = count > 0 ? reader_byte(r) : 0;
        for (; count > 0 && !r->failed; count--) {
            skip(r, types >> 4, depth);
            skip(r, types & 15, depth);
        }
    } else {
        enum thrift_type item;
        for (size_t count = read_list_header(r, &item); count > 0 && !r->failed; count--)
            skip(r, item, depth);
    }
}

static void skip(struct reader *r, enum thrift_type type, size_t depth)
{
    if (type == THRIFT_STOP || type > THRIFT_STRUCT || depth > THRIFT_DEPTH_MAX)
        r->failed = true;
    else if (type <= THRIFT_I8)
        reader_take(r, 1);
    else if (type <= THRIFT_I64)
        reader_varint(r);
    else if (type <= THRIFT_BYTES)
        reader_take(r, type == THRIFT_DOUBLE ? sizeof(double) : reader_varint(r));
    else
        skip_container(r, type, depth + 1);
}

bool thrift_next(struct thrift_struct *s)
{
    if (s->unread)
        skip(s->r, s->type, 0);
    s->unread = false;
    return read_field_header(s);
}

static void expect(struct thrift_struct *s, bool as_expected)
{
    s->r->failed |= !as_expected;
    s->unread = false;
}

int64_t thrift_integer(struct thrift_struct *s)
{
    expect(s, is_integer(s->type));
    if (is_boolean(s->type))
        return s->type == THRIFT_TRUE;
    return s->type == THRIFT_I8 ? (int8_t)reader_byte(s->r) : reader_zigzag(s->r);
}

struct slice thrift_bytes(struct thrift_struct *s)
{
    expect(s, s->type == THRIFT_BYTES);
    return reader_slice(s->r, reader_varint(s->r));
}

struct thrift_struct thrift_enter(struct thrift_struct *s)
{
    expect(s, s->type == THRIFT_STRUCT);
    return thrift_struct_at(s->r);
}

size_t thrift_list(struct thrift_struct *s, enum thrift_type type)
{
    enum thrift_type found;
    size_t count = read_list_header(s->r, &found);
    expect(s, s->type == THRIFT_LIST && (count == 0 || found == type));
    return s->r->failed ? 0 : count;
}

void thrift_integers(struct thrift_struct s, int64_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = -1;
    while (thrift_next(&s)) {
        if ((uint64_t)s.id < count && is_integer(s.type))
            out[s.id] = thrift_integer(&s);
    }
}
