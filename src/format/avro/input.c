#include "format/avro/input.h"

#include "base/utf8.h"
#include "format/avro/decimal.h"

#define KEYS_COMPARED_IN_PAIRS_MAX 8
#define SHOWN_KEY_BYTES_MAX 60

void input_free(struct input *in)
{
    VEC_FREE(&in->notes);
    VEC_FREE(&in->keys);
}

void input_note(struct input *in, const uint8_t *at, uint64_t value)
{
    if (in->notes.count < AVRO_NOTES_MAX)
        VEC_PUSH(&in->notes, (struct note){(size_t)(at - in->start), value});
    else
        in->exact = false;
}

bool input_cut_short(struct input *in)
{
    return INPUT_INVALID(in, "the payload ends early, after %td bytes", in->end - in->start);
}

bool input_too_deep(struct input *in)
{
    return fault_set(&in->fault, ERROR_TOO_LARGE, "values may be nested %d deep",
                     PAYLOAD_DEPTH_MAX);
}

bool input_finished(struct input *in)
{
    return in->at == in->end ||
           INPUT_INVALID(in, "the value ends after %td of the payload's %td bytes",
                         in->at - in->start, in->end - in->start);
}

bool input_count_cells(struct input *in, size_t count, size_t each)
{
    in->cells += MIN(count, (size_t)PAYLOAD_CELLS_MAX + 1) * each;
    return in->cells <= PAYLOAD_CELLS_MAX ||
           fault_set(&in->fault, ERROR_TOO_LARGE, "a payload may hold %d values",
                     PAYLOAD_CELLS_MAX);
}

bool input_wide_long(struct input *in, int64_t *out)
{
    uint64_t value = 0;
    *out = 0;
    for (unsigned shift = 0; in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        if (shift == 63 && byte > 1)
            return INPUT_INVALID(in, "a number has more than 64 bits");
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            in->exact &= byte != 0 || shift == 0;
            *out = zigzag_decode(value);
            return true;
        }
    }
    return input_cut_short(in);
}

bool input_check_text(struct input *in, struct slice text)
{
    return utf8_valid(text) || INPUT_INVALID(in, "a string is not UTF-8");
}

bool input_odd_block(struct input *in, struct blocks *blocks, const uint8_t *header, int64_t count)
{
    if (blocks->unnoted)
        input_note(in, blocks->unnoted, zigzag_encode((int64_t)blocks->count));
    input_note(in, header, zigzag_encode(count));
    blocks->unnoted = NULL;
    blocks->total += blocks->count;
    blocks->count = count < 0 ? 0 - (size_t)count : (size_t)count;
    if (count > 0)
        return true;
    const uint8_t *at = in->at;
    int64_t size;
    if (!input_long(in, &size))
        return false;
    input_note(in, at, zigzag_encode(size));
    return size >= 0 || INPUT_INVALID(in, "a block's size is negative");
}

static int compare_keys(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

bool input_end_keys(struct input *in, size_t first, bool are_text)
{
    size_t count = in->keys.count - first;
    if (count == 0)
        return true;
    struct slice *keys = in->keys.items + first;
    in->keys.count = first;
    bool sorted = count > KEYS_COMPARED_IN_PAIRS_MAX;
    if (sorted)
        qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++) {
        for (size_t k = sorted ? i - 1 : 0; k < i; k++) {
            if (!slice_equal(keys[i], keys[k]))
                continue;
            if (!are_text)
                return INPUT_INVALID(in, "a map has a key twice");
            struct slice shown = utf8_truncate(keys[i], SHOWN_KEY_BYTES_MAX);
            return INPUT_INVALID(in, "a map has the key \"%.*s\" twice", SLICE_PRINT(shown));
        }
    }
    return true;
}

bool input_decimal(struct input *in, const struct avro_type *type, struct slice *out)
{
    const uint8_t *start = in->at;
    struct slice bytes;
    if (!input_content(in, type, &bytes))
        return false;
    *out = bytes.size > 0 ? decimal_trim(bytes) : SLICE_LITERAL("\0");
    if (type->kind == AVRO_BYTES && out->size != bytes.size)
        input_note(in, start, bytes.size);
    return true;
}

/* Its bytes hold the unscaled value as bytes, and then the scale as an int. */
static bool read_big_decimal(struct input *in, struct slice *unscaled, int64_t *scale)
{
    struct slice content;
    if (!input_bytes(in, &content))
        return false;
    const uint8_t *after = in->at;
    const uint8_t *end = in->end;
    in->at = content.data;
    in->end = after;
    bool ok = input_bytes(in, unscaled) && input_integer(in, AVRO_INT, scale) && in->at == after &&
              unscaled->size > 0;
    in->end = end;
    in->exact &= ok && decimal_trim(*unscaled).size == unscaled->size;
    return ok || INPUT_INVALID(in, "a big-decimal is not an unscaled value and a scale");
}

bool input_decimal_text(struct input *in, const struct avro_type *type, struct buf *out)
{
    struct slice unscaled;
    int64_t scale = type->scale;
    if (type->logical == LOGICAL_DECIMAL ? !input_decimal(in, type, &unscaled)
                                         : !read_big_decimal(in, &unscaled, &scale))
        return false;
    return decimal_put_text(out, unscaled, type->precision, (int32_t)scale) ||
           INPUT_INVALID(in, "a decimal has more than %u digits",
                         type->precision ? type->precision : AVRO_DECIMAL_DIGITS_MAX);
}

static bool skip_items(struct input *in, const struct avro_type *type, size_t depth)
{
    struct blocks blocks = {0};
    struct slice key;
    do {
        if (!input_block(in, &blocks))
            return false;
        for (size_t i = 0; i < blocks.count; i++) {
            if ((type->kind == AVRO_MAP && !input_bytes(in, &key)) ||
                !input_skip(in, type->item, depth))
                return fault_in_item(&in->fault, blocks.total + i);
        }
    } while (blocks.count > 0);
    return true;
}

static bool skip_fields(struct input *in, const struct avro_type *type, size_t depth)
{
    for (size_t i = 0; i < type->member_count; i++) {
        if (!input_skip(in, type->members[i].type, depth))
            return fault_in_field(&in->fault, type->members[i].name);
    }
    return true;
}

bool input_skip(struct input *in, const struct avro_type *type, size_t depth)
{
    static const size_t WIDTHS[] = {[AVRO_BOOLEAN] = 1, [AVRO_FLOAT] = 4, [AVRO_DOUBLE] = 8};
    struct slice bytes;
    int64_t integer;
    size_t index;
    if (depth > PAYLOAD_DEPTH_MAX)
        return input_too_deep(in);
    if (type->kind != AVRO_UNION && !input_count_cells(in, 1, 1))
        return false;
    switch (type->kind) {
    case AVRO_INT:
    case AVRO_LONG:
    case AVRO_ENUM:
        return input_long(in, &integer);
    case AVRO_BYTES:
    case AVRO_STRING:
    case AVRO_FIXED:
        return input_content(in, type, &bytes);
    case AVRO_RECORD:
        return skip_fields(in, type, depth + 1);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return skip_items(in, type, depth + 1);
    case AVRO_UNION:
        return input_index(in, type, &index) && input_skip(in, type->members[index].type, depth);
    default:
        return input_take(in, WIDTHS[type->kind], &bytes);
    }
}
