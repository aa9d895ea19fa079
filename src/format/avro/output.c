#include "format/avro/output.h"

#include "format/avro/decimal.h"

bool output_block(struct output *out, size_t left, size_t *count)
{
    uint64_t note = zigzag_encode((int64_t)left);
    output_take_note(out, &note);
    buf_put_varint(out->buf, note);
    bool has_size = note % 2 == 1;
    *count = note / 2 + has_size;
    if (has_size) {
        if (!output_take_note(out, &note))
            return false;
        buf_put_varint(out->buf, note);
    }
    return *count <= left && (*count > 0 || left == 0);
}

bool output_decimal(struct output *out, const struct avro_type *type, struct slice bytes)
{
    uint64_t size = type->size;
    if (type->kind == AVRO_BYTES) {
        size = bytes.size;
        output_take_note(out, &size);
        buf_put_zigzag(out->buf, (int64_t)size);
    }
    if (size < bytes.size || size > AVRO_ROW_BYTES_MAX)
        return size == 0 && slice_equal(bytes, SLICE_LITERAL("\0"));
    decimal_put_padded(out->buf, bytes, size);
    return true;
}

bool output_decimal_text(struct output *out, const struct avro_type *type, struct slice text)
{
    struct decimal decimal;
    if (!decimal_read(text, type->precision, (int32_t)type->scale, &decimal))
        return false;
    struct slice unscaled = slice_of(decimal.bytes, decimal.size);
    if (type->logical == LOGICAL_DECIMAL)
        return output_decimal(out, type, unscaled);
    size_t size = varint_size(zigzag_encode((int64_t)unscaled.size)) + unscaled.size +
                  varint_size(zigzag_encode(decimal.scale));
    buf_put_zigzag(out->buf, (int64_t)size);
    buf_put_sized(out->buf, unscaled);
    buf_put_zigzag(out->buf, decimal.scale);
    return true;
}
