/* Thrift's compact protocol, in which Parquet keeps its metadata.
 *
 *   struct  fields, then a zero byte
 *   field   a byte (step from the last id << 4 | type), the id if the step is 0, then the value
 *   list    a byte (count << 4 | type), the count if that says 15, then the items
 *
 * Integers are zigzag varints, bytes follow their length, and a boolean field is its type. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

#define THRIFT_DEPTH_MAX 16

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BYTES,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
};

/* Starts inside a struct, which thrift_end() ends like any other. Ids must rise by 1 to 15. */
struct thrift_writer {
    struct buf *out;
    size_t depth;
    uint8_t last_ids[THRIFT_DEPTH_MAX];
};

/* The start of a field, whose value the caller appends. */
void thrift_put_field(struct thrift_writer *writer, unsigned id, enum thrift_type type);

void thrift_put_boolean(struct thrift_writer *writer, unsigned id, bool value);
void thrift_put_i32(struct thrift_writer *writer, unsigned id, int64_t value);
void thrift_put_i64(struct thrift_writer *writer, unsigned id, int64_t value);
void thrift_put_bytes(struct thrift_writer *writer, unsigned id, struct slice value);
void thrift_put_list(struct thrift_writer *writer, unsigned id, enum thrift_type type,
                     size_t count);
void thrift_put_bytes_item(struct buf *out, struct slice value);

/* Start a struct that is a field, and one that is an item of a list. */
void thrift_begin(struct thrift_writer *writer, unsigned id);
void thrift_begin_item(struct thrift_writer *writer);
void thrift_end(struct thrift_writer *writer);

/* A struct that is being read. Anything malformed, or of another type than asked for, fails `r`. */
struct thrift_struct {
    struct reader *r;
    int64_t id; /* of the current field */
    enum thrift_type type;
    bool unread;
};

static inline struct thrift_struct thrift_struct_at(struct reader *r)
{
    return (struct thrift_struct){.r = r};
}

/* Moves to the next field, past a value that was not read. False at the end. */
bool thrift_next(struct thrift_struct *s);

/* An integer of any width, or a boolean as 0 or 1. */
int64_t thrift_integer(struct thrift_struct *s);
struct slice thrift_bytes(struct thrift_struct *s);

/* The caller reads the struct to its end, or that many items, before it goes on with `s`. */
struct thrift_struct thrift_enter(struct thrift_struct *s);
size_t thrift_list(struct thrift_struct *s, enum thrift_type type);

/* Reads a struct to its end, putting each integer or boolean with an id below `count` in
 * `out[id]`, and -1 in the others. */
void thrift_integers(struct thrift_struct s, int64_t *out, size_t count);
