/* A row and its layout to the payload that they came from. Files can be damaged, so whatever a
 * column holds must fail or encode, and never crash. */
#include "format/avro/codec.h"
#include "format/avro/decimal.h"
#include "format/avro/json.h"
#include "format/avro/uuid_text.h"
#include "format/typed/free_form.h"

struct encoder {
    struct avro_codec *codec;
    struct output out;
};

static bool encode_value(struct encoder *encoder, const struct step *step, size_t slot);

static bool has_value(const struct step *step, size_t slot)
{
    return step->column && column_is_valid(step->column, slot);
}

static bool put_branch(struct encoder *encoder, size_t branch)
{
    buf_put_zigzag(encoder->out.buf, (int64_t)branch);
    return branch != NO_BRANCH;
}

static bool encode_integer(struct buf *to, const struct step *step, size_t slot)
{
    const struct column *column = step->column;
    int64_t value = column->width == 4 ? column_int32(column, slot) : column_int64(column, slot);
    if (step->operation == STEP_MICROSECONDS && step->type->annotation->decimals == 3) {
        if (value % 1000 != 0)
            return false;
        value /= 1000;
    }
    buf_put_zigzag(to, value);
    return step->type->kind == AVRO_LONG || value == (int32_t)value;
}

static void encode_float(struct buf *to, const struct column *column, size_t slot)
{
    if (column->width == sizeof(float))
        buf_put(to, column_fixed(column, slot), sizeof(float));
    else
        buf_put(to, &(float){(float)column_double(column, slot)}, sizeof(float));
}

static bool encode_bytes(struct buf *to, const struct avro_type *type, struct slice bytes)
{
    if (type->kind == AVRO_ENUM) {
        const struct avro_member *symbol = avro_member_find(type, bytes);
        if (symbol)
            buf_put_zigzag(to, symbol - type->members);
        return symbol != NULL;
    }
    if (type->kind != AVRO_FIXED)
        buf_put_zigzag(to, (int64_t)bytes.size);
    buf_put_slice(to, bytes);
    return type->kind != AVRO_FIXED || bytes.size == type->size;
}

static void encode_uuid(struct output *out, const uint8_t *bytes)
{
    uint64_t spelling = 0;
    output_take_note(out, &spelling);
    buf_put_zigzag(out->buf, spelling & SPELLING_BARE ? 32 : 36);
    uuid_text_put(out->buf, bytes, (unsigned)spelling);
}

static bool encode_decimal(struct output *out, const struct step *step, size_t slot)
{
    const uint8_t *value = column_fixed(step->column, slot);
    uint8_t bytes[16];
    store_be64(bytes, load_le64(value + 8));
    store_be64(bytes + 8, load_le64(value));
    return output_decimal(out, step->type, decimal_trim(slice_of(bytes, sizeof bytes)));
}

static bool encode_duration(struct buf *to, const struct step *step, size_t slot)
{
    for (size_t i = 0; i < step->child_count; i++) {
        int64_t part = column_int64(step->children[i].column, slot);
        if (!has_value(&step->children[i], slot) || part != (uint32_t)part)
            return false;
        buf_put_le32(to, (uint32_t)part);
    }
    return true;
}

static bool encode_record(struct encoder *encoder, const struct step *step, size_t slot)
{
    for (size_t i = 0; i < step->child_count; i++) {
        if (!encode_value(encoder, &step->children[i], slot))
            return false;
    }
    return true;
}

static bool encode_choice(struct encoder *encoder, const struct step *step, size_t slot)
{
    for (size_t i = 0; i < step->child_count; i++) {
        if (has_value(&step->children[i], slot))
            return put_branch(encoder, i) && encode_value(encoder, &step->children[i], slot);
    }
    return false;
}

static bool encode_items(struct encoder *encoder, const struct step *step, size_t slot)
{
    size_t next = column_offset(step->column, slot);
    size_t end = column_offset(step->column, slot + 1);
    size_t count;
    do {
        if (!output_block(&encoder->out, end - next, &count))
            return false;
        for (size_t stop = next + count; next < stop; next++) {
            if (!encode_record(encoder, step, next))
                return false;
        }
    } while (count > 0);
    return true;
}

static bool encode_free_form(struct encoder *encoder, const struct step *step, size_t slot)
{
    struct slice text = free_form_get(step->column, slot, &encoder->codec->stored_text);
    return text.data && avro_json_replay(&encoder->out, step->type, text);
}

static bool encode_value(struct encoder *encoder, const struct step *step, size_t slot)
{
    if (step->operation == STEP_NOTHING && step->wrapper == NULL)
        return true;
    if (step->operation == STEP_NOTHING || !has_value(step, slot))
        return put_branch(encoder, step->null_branch);
    if (step->wrapper)
        put_branch(encoder, step->value_branch);
    struct output *out = &encoder->out;
    const struct column *column = step->column;
    switch (step->operation) {
    case STEP_BOOLEAN:
        buf_put_byte(out->buf, column_boolean(column, slot));
        return true;
    case STEP_INTEGER:
    case STEP_MICROSECONDS:
        return encode_integer(out->buf, step, slot);
    case STEP_FLOAT:
        encode_float(out->buf, column, slot);
        return true;
    case STEP_FIXED:
        buf_put(out->buf, column_fixed(column, slot), column->width);
        return true;
    case STEP_UUID_TEXT:
        encode_uuid(out, column_fixed(column, slot));
        return true;
    case STEP_DECIMAL:
        return encode_decimal(out, step, slot);
    case STEP_DECIMAL_TEXT:
        return output_decimal_text(out, step->type, column_slice(column, slot));
    case STEP_DURATION:
        return encode_duration(out->buf, step, slot);
    case STEP_RECORD:
        return encode_record(encoder, step, slot);
    case STEP_CHOICE:
        return encode_choice(encoder, step, slot);
    case STEP_ARRAY:
    case STEP_MAP:
        return encode_items(encoder, step, slot);
    case STEP_FREE_FORM:
        return encode_free_form(encoder, step, slot);
    default:
        return encode_bytes(out->buf, step->type, column_slice(column, slot));
    }
}

static bool encode_root(struct encoder *encoder, const struct step *root, size_t row)
{
    uint64_t branch;
    bool is_union = root->wrapper || root->operation == STEP_CHOICE;
    if (is_union && output_take_note(&encoder->out, &branch))
        return branch == root->null_branch && put_branch(encoder, branch);
    return has_value(root, row) && encode_value(encoder, root, row);
}

bool avro_encode(struct codec *codec, size_t row, struct slice layout, struct slice rescued,
                 struct buf *out, struct error *err)
{
    struct avro_codec *avro = avro_codec_of(codec);
    bool ok = notes_read(layout, &avro->encoding_notes);
    struct encoder encoder = {
        avro, {out, out->size, avro->encoding_notes.items, avro->encoding_notes.count}};
    if (ok && encode_root(&encoder, avro->root, row) && encoder.out.note_count == 0)
        return true;
    out->size = encoder.out.origin;
    return FAIL(err, ERROR_CORRUPT, "a row or its layout does not suit its Avro schema");
}
