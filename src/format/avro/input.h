/* Reads the parts of an untrusted payload, and notes how they were written. BUF_PADDING bytes past
 * the payload are readable. After a failure only `fault` has a meaning. */
#pragma once

#include "format/avro/fault.h"
#include "format/avro/notes.h"
#include "format/avro/schema.h"
#include "format/json/real.h"

struct input {
    const uint8_t *at;
    const uint8_t *end;
    const uint8_t *start;
    bool exact;
    size_t cells;
    notes notes;
    VEC(struct slice) keys; /* of the maps that are being read */
    struct fault fault;
};

/* An array's or a map's blocks. Starts zeroed. */
struct blocks {
    size_t count;           /* of items in this block; 0 at the end */
    size_t total;           /* in those before it */
    const uint8_t *unnoted; /* the first, as long as it may be the only one */
};

#define INPUT_INVALID(in, ...) (fault_set(&(in)->fault, ERROR_INVALID, __VA_ARGS__), false)

/* Keeps the memory of the last payload. `in` starts zeroed. */
static inline void input_start(struct input *in, struct slice payload)
{
    in->at = in->start = payload.data;
    in->end = payload.data + payload.size;
    in->exact = true;
    in->cells = in->notes.count = in->keys.count = 0;
}

void input_free(struct input *in);
void input_note(struct input *in, const uint8_t *at, uint64_t value);

/* These two fail, with the cause. */
bool input_cut_short(struct input *in);
bool input_too_deep(struct input *in);

MUST_USE bool input_finished(struct input *in);
MUST_USE bool input_count_cells(struct input *in, size_t count, size_t each);
MUST_USE bool input_wide_long(struct input *in, int64_t *out);

static ALWAYS_INLINE bool input_long(struct input *in, int64_t *out)
{
    uint64_t word = load_le64(in->at);
    uint64_t last_bytes = ~word & 0x8080808080808080ULL;
    if (UNLIKELY(last_bytes == 0))
        return input_wide_long(in, out);
    size_t size = (size_t)__builtin_ctzll(last_bytes) / 8 + 1;
    const uint8_t *next = in->at + size;
    if (UNLIKELY((next > in->end) | ((next[-1] == 0) & (size > 1))))
        return input_wide_long(in, out);
    word &= (last_bytes ^ (last_bytes - 1)) & 0x7f7f7f7f7f7f7f7fULL;
    word = (word & 0x007f007f007f007fULL) | (word & 0x7f007f007f007f00ULL) >> 1;
    word = (word & 0x00003fff00003fffULL) | (word & 0x3fff00003fff0000ULL) >> 2;
    *out = zigzag_decode((word & 0x0fffffffULL) | (word >> 32) << 28);
    in->at = next;
    return true;
}

/* For a length, a count or an index, which nearly always has one byte. */
static ALWAYS_INLINE bool input_small(struct input *in, int64_t *out)
{
    if (UNLIKELY((*in->at & 0x81) != 0 || in->at == in->end))
        return input_wide_long(in, out);
    *out = *in->at++ >> 1;
    return true;
}

/* An int or a long, as the type says. */
static ALWAYS_INLINE bool input_integer(struct input *in, enum avro_kind kind, int64_t *out)
{
    return input_long(in, out) &&
           (kind == AVRO_LONG || LIKELY(*out == (int32_t)*out) ||
            INPUT_INVALID(in, "%lld is too large for an int", (long long)*out));
}

static ALWAYS_INLINE bool input_take(struct input *in, size_t size, struct slice *out)
{
    *out = slice_of(in->at, size);
    if (UNLIKELY(size > (size_t)(in->end - in->at))) {
        input_cut_short(in);
        return false;
    }
    in->at += size;
    return true;
}

static ALWAYS_INLINE bool input_bytes(struct input *in, struct slice *out)
{
    int64_t size;
    return input_small(in, &size) &&
           (LIKELY(size >= 0) || INPUT_INVALID(in, "a length is negative")) &&
           input_take(in, (size_t)size, out);
}

/* Of bytes, a string or a fixed. */
static ALWAYS_INLINE bool input_content(struct input *in, const struct avro_type *type,
                                        struct slice *out)
{
    return type->kind == AVRO_FIXED ? input_take(in, type->size, out) : input_bytes(in, out);
}

static ALWAYS_INLINE bool input_boolean(struct input *in, bool *out)
{
    struct slice byte;
    if (!input_take(in, 1, &byte))
        return false;
    *out = byte.data[0] != 0;
    return LIKELY(byte.data[0] <= 1) || INPUT_INVALID(in, "a boolean is %d", byte.data[0]);
}

/* Which symbol of an enum or branch of a union. */
static ALWAYS_INLINE bool input_index(struct input *in, const struct avro_type *type, size_t *out)
{
    int64_t index;
    if (!input_small(in, &index))
        return false;
    *out = (size_t)index;
    return LIKELY(*out < type->member_count) ||
           INPUT_INVALID(in, "index %lld is not among the %zu of the %s", (long long)index,
                         type->member_count, avro_kind_name(type->kind));
}

MUST_USE bool input_check_text(struct input *in, struct slice text);
MUST_USE bool input_odd_block(struct input *in, struct blocks *blocks, const uint8_t *header,
                              int64_t count);

/* Moves to the next block. The caller checks its count against a limit. */
static ALWAYS_INLINE bool input_block(struct input *in, struct blocks *blocks)
{
    const uint8_t *header = in->at;
    int64_t count;
    if (!input_small(in, &count))
        return false;
    if (UNLIKELY(count < 0 || (count > 0 && blocks->count > 0)))
        return input_odd_block(in, blocks, header, count);
    blocks->total += blocks->count;
    blocks->count = (size_t)count;
    blocks->unnoted = header;
    return true;
}

/* Checks that the `keys` from `first` on differ, and drops them. */
MUST_USE bool input_end_keys(struct input *in, size_t first, bool are_text);

/* The bytes of a decimal's unscaled value, trimmed. */
MUST_USE bool input_decimal(struct input *in, const struct avro_type *type, struct slice *out);

/* Appends the text of a decimal or a big-decimal. */
MUST_USE bool input_decimal_text(struct input *in, const struct avro_type *type, struct buf *out);

/* Moves past a value that is inside `depth` others, with no check of its content. */
MUST_USE bool input_skip(struct input *in, const struct avro_type *type, size_t depth);
