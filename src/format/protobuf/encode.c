/* From columns back to a payload. Every failure means that the row or its layout is damaged. */
#include "base/reader.h"
#include "base/text.h"
#include "format/protobuf/codec.h"
#include "format/protobuf/decimal.h"
#include "format/protobuf/json.h"
#include "format/protobuf/scalar.h"
#include "format/typed/free_form.h"

static bool put_message(struct proto_codec *codec, const struct plan *plan, size_t slot,
                        struct buf *out);

static int64_t integer_at(const struct column *column, size_t slot)
{
    return column->width == 4 ? column_int32(column, slot) : column_int64(column, slot);
}

static int128 decimal_at(const struct column *column, size_t slot)
{
    int128 value;
    memcpy(&value, column_fixed(column, slot), sizeof value);
    return value;
}

static bool constant_at(const struct step *step, size_t slot, uint64_t *bits)
{
    struct slice name = column_slice(step->value.column, slot);
    const struct proto_constant *constant = proto_find_name(&step->field->enumeration->names, name);
    int64_t number = constant ? constant->number : 0;
    bool ok = constant || text_parse_integer(name, &number);
    *bits = (uint64_t)number;
    return ok;
}

static bool bits_at(const struct step *step, size_t slot, uint64_t *bits)
{
    const struct column *column = step->value.column;
    if (step->action == PROTO_ENUM)
        return constant_at(step, slot, bits);
    if (step->action == PROTO_BOOL) {
        *bits = column_boolean(column, slot);
    } else if (step->action == PROTO_FLOAT && column->width == sizeof(double)) {
        float single = (float)column_double(column, slot);
        *bits = load_le32(&single);
    } else if (column->field->type == TYPE_DECIMAL) {
        *bits = (uint64_t)decimal_at(column, slot);
    } else {
        int64_t value = integer_at(column, slot);
        *bits = PROTO_TYPES[step->action].zigzag ? zigzag_encode(value) : (uint64_t)value;
    }
    return true;
}

static bool put_time(const struct step *step, size_t slot, struct slice script, struct buf *out)
{
    struct proto_time time;
    if (step->action == ACTION_DURATION) {
        int128 nanos = decimal_at(step->value.column, slot);
        time.seconds = (int64_t)(nanos / NANOS_PER_SECOND);
        time.nanos = (int32_t)(nanos % NANOS_PER_SECOND);
    } else {
        int64_t micros = column_int64(step->time.column, slot);
        int64_t nanos = integer_at(step->nanos.column, slot);
        bool borrows = micros % 1000000 < 0;
        if (!column_is_valid(step->time.column, slot) ||
            !column_is_valid(step->nanos.column, slot) || nanos < 0 || nanos > 999)
            return false;
        time.seconds = micros / 1000000 - borrows;
        time.nanos = (int32_t)((micros % 1000000 + borrows * 1000000) * 1000 + nanos);
    }
    if (script.size == 0)
        proto_time_put_records(time, out);
    for (size_t i = 0; i < script.size; i++) {
        uint8_t number = script.data[i];
        if (number != 1 && number != 2)
            return false;
        wire_put_number(out, number, WIRE_VARINT,
                        (uint64_t)(number == 1 ? time.seconds : time.nanos));
    }
    return true;
}

static bool put_json(struct proto_codec *codec, const struct step *step, size_t slot,
                     struct slice script, struct buf *out)
{
    const struct proto_field *only = step->shape == SHAPE_TEXT ? step->field : NULL;
    struct slice json = free_form_get(step->value.column, slot, &codec->text);
    size_t at = out->size;
    if (json.data == NULL || !proto_from_json(step->field->message, only, json, out, codec->err))
        return false;
    for (struct reader patches = reader_of(script); patches.left > 0;) {
        uint64_t skipped = reader_varint(&patches);
        struct slice patch = reader_slice(&patches, reader_varint(&patches));
        if (patches.failed || skipped >= out->size - at || patch.size > out->size - at - skipped)
            return false;
        memcpy(out->data + at + skipped, patch.data, patch.size);
        at += skipped + patch.size;
    }
    return true;
}

/* Starts the next message. Null if it has no note. */
static struct slice next_script(struct proto_codec *codec)
{
    uint64_t ordinal = codec->ordinal++;
    if (codec->next_note == codec->notes.count ||
        codec->notes.items[codec->next_note].ordinal != ordinal)
        return SLICE_NULL;
    return codec->notes.items[codec->next_note++].script;
}

static bool put_content(struct proto_codec *codec, const struct step *step, size_t slot,
                        struct buf *out)
{
    switch (step->action) {
    case ACTION_STRUCT:
    case ACTION_INNER:
        return put_message(codec, step->inner, slot, out);
    case ACTION_DECIMAL:
        return proto_decimal_put(decimal_at(step->value.column, slot), step->scale,
                                 next_script(codec), out);
    case ACTION_JSON:
        return put_json(codec, step, slot, next_script(codec), out);
    default:
        return put_time(step, slot, next_script(codec), out);
    }
}

/* One record, unless it is a zero and `omit_zero`. */
static bool put_value(struct proto_codec *codec, const struct step *step, size_t slot,
                      bool omit_zero, struct buf *out)
{
    const struct proto_field *field = step->field;
    uint32_t number = (uint32_t)field->number;
    if (!column_is_valid(step->value.column, slot))
        return false;
    if (field->message) {
        struct wire_open open = wire_begin(out, number, field->wire);
        if (!put_content(codec, step, slot, out))
            return false;
        wire_end(out, open);
    } else if (field->wire == WIRE_BYTES) {
        struct slice bytes = column_slice(step->value.column, slot);
        if (bytes.size > 0 || !omit_zero)
            wire_put_bytes(out, number, bytes);
    } else {
        uint64_t bits;
        if (!bits_at(step, slot, &bits))
            return false;
        if (bits != 0 || !omit_zero)
            wire_put_number(out, number, field->wire, bits);
    }
    return true;
}

static bool put_packed(const struct step *step, size_t start, size_t end, struct buf *out)
{
    struct wire_open open = wire_begin(out, (uint32_t)step->field->number, WIRE_BYTES);
    for (size_t slot = start; slot < end; slot++) {
        uint64_t bits;
        if (!column_is_valid(step->value.column, slot) || !bits_at(step, slot, &bits))
            return false;
        wire_put_bits(out, step->field->wire, bits);
    }
    wire_end(out, open);
    return true;
}

/* A field that a script lists was written, even if it is a zero or empty. */
static bool put_field(struct proto_codec *codec, const struct step *step, size_t slot, bool listed,
                      bool packed, struct buf *out)
{
    const struct column *column = step->own.column;
    if (!column_is_valid(column, slot))
        return !listed && !step->always;
    if (step->shape == SHAPE_SINGLE)
        return put_value(codec, step, slot, step->implicit && !listed, out);
    if (step->shape == SHAPE_TEXT)
        return put_json(codec, step, slot, SLICE_NULL, out);
    size_t start = column_offset(column, slot);
    size_t end = column_offset(column, slot + 1);
    if (packed)
        return (start == end && !listed) || put_packed(step, start, end, out);
    for (size_t element = start; element < end; element++) {
        if (!put_value(codec, step, element, false, out))
            return false;
    }
    return true;
}

static bool follow_script(struct proto_codec *codec, const struct plan *plan, size_t slot,
                          struct slice script, struct buf *out)
{
    struct reader reader = reader_of(script);
    for (size_t listed = 0; reader.left > 0 && !reader.failed;) {
        uint64_t code = reader_varint(&reader);
        if (code == SCRIPT_UNKNOWN) {
            buf_put_slice(out, reader_slice(&reader, reader_varint(&reader)));
            continue;
        }
        uint64_t index = (code - SCRIPT_FIRST_FIELD) / 2;
        if (index >= plan->count || ++listed > plan->count)
            return false;
        const struct step *step = &plan->steps[index];
        bool flipped = code % 2;
        if ((flipped && !proto_is_packable(step->field)) ||
            !put_field(codec, step, slot, true, step->field->packed != flipped, out))
            return false;
    }
    return !reader.failed;
}

static bool put_message(struct proto_codec *codec, const struct plan *plan, size_t slot,
                        struct buf *out)
{
    struct slice script = next_script(codec);
    if (script.data)
        return follow_script(codec, plan, slot, script, out);
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (!put_field(codec, step, slot, false, step->field->packed, out))
            return false;
    }
    return true;
}

static int compare_notes(const void *a, const void *b)
{
    return COMPARE(((const struct note *)a)->ordinal, ((const struct note *)b)->ordinal);
}

static bool read_notes(struct proto_codec *codec, struct slice layout)
{
    struct reader reader = reader_of(layout);
    codec->ordinal = codec->notes.count = codec->next_note = 0;
    while (reader.left > 0 && !reader.failed) {
        struct note note = {.ordinal = reader_varint(&reader)};
        note.script = reader_slice(&reader, reader_varint(&reader));
        VEC_PUSH(&codec->notes, note);
    }
    VEC_SORT(&codec->notes, compare_notes);
    return !reader.failed;
}

bool proto_encode(struct codec *base, size_t row, struct slice layout, struct slice rescued,
                  struct buf *out, struct error *err)
{
    struct proto_codec *codec = (struct proto_codec *)base;
    size_t before = out->size;
    codec->err = err;
    if (column_is_valid(codec->root, row) && read_notes(codec, layout) &&
        put_message(codec, codec->plan, row, out) && codec->next_note == codec->notes.count)
        return true;
    out->size = before;
    return FAIL(err, ERROR_CORRUPT, "a row or its layout does not suit message %s",
                codec->plan->message->node.full_name);
}
