#include "format/variant/variant.h"

#include "base/reader.h"

static const uint8_t PRIMITIVE_BYTES[VARIANT_OBJECT] = {
    [VARIANT_INT8] = 1,         [VARIANT_INT16] = 2,      [VARIANT_INT32] = 4,
    [VARIANT_INT64] = 8,        [VARIANT_DOUBLE] = 8,     [VARIANT_DECIMAL4] = 5,
    [VARIANT_DECIMAL8] = 9,     [VARIANT_DECIMAL16] = 17, [VARIANT_DATE] = 4,
    [VARIANT_TIMESTAMPTZ] = 8,  [VARIANT_TIMESTAMP] = 8,  [VARIANT_FLOAT] = 4,
    [VARIANT_TIME] = 8,         [VARIANT_UUID] = 16,      [VARIANT_TIMESTAMPTZ_NS] = 8,
    [VARIANT_TIMESTAMP_NS] = 8,
};

static size_t number_at(const uint8_t *numbers, size_t width, size_t index)
{
    size_t number = 0;
    for (size_t i = 0; i < width; i++)
        number |= (size_t)numbers[index * width + i] << 8 * i;
    return number;
}

static size_t take_number(struct reader *r, size_t width)
{
    const uint8_t *bytes = reader_take(r, width);
    return bytes ? number_at(bytes, width, 0) : 0;
}

bool variant_open(struct slice bytes, struct variant *out)
{
    struct reader r = reader_of(bytes);
    size_t header = take_number(&r, 1);
    out->width = (header >> 6) + 1;
    out->key_count = take_number(&r, out->width);
    out->key_offsets = reader_take(&r, out->key_count * out->width);
    out->keys = reader_slice(&r, take_number(&r, out->width));
    if (r.failed || (header & 15) != VARIANT_VERSION)
        return false;
    out->metadata = slice_part(bytes, 0, bytes.size - r.left);
    out->value = slice_from(bytes, out->metadata.size);
    return true;
}

bool variant_key(const struct variant *variant, size_t id, struct slice *out)
{
    if (id >= variant->key_count)
        return false;
    size_t start = number_at(variant->key_offsets, variant->width, id);
    size_t end = number_at(variant->key_offsets, variant->width, id + 1);
    if (start > end || end > variant->keys.size)
        return false;
    *out = slice_part(variant->keys, start, end - start);
    return true;
}

static void read_container(struct reader *r, size_t header, bool is_object,
                           struct variant_value *out)
{
    out->kind = is_object ? VARIANT_OBJECT : VARIANT_ARRAY;
    out->width = (header & 3) + 1;
    out->id_width = is_object ? (header >> 2 & 3) + 1 : 0;
    out->count = take_number(r, header >> (is_object ? 4 : 2) & 1 ? 4 : 1);
    out->ids = reader_take(r, out->count * out->id_width);
    out->offsets = reader_take(r, out->count * out->width);
    out->bytes = reader_slice(r, take_number(r, out->width));
}

bool variant_read(struct slice bytes, struct variant_value *out)
{
    struct reader r = reader_of(bytes);
    size_t first = take_number(&r, 1);
    size_t header = first >> 2;
    enum variant_basic basic = first & 3;
    *out = (struct variant_value){.kind = VARIANT_STRING};
    if (basic == VARIANT_BASIC_SHORT) {
        out->bytes = reader_slice(&r, header);
    } else if (basic != VARIANT_BASIC_PRIMITIVE) {
        read_container(&r, header, basic == VARIANT_BASIC_OBJECT, out);
    } else if (header < VARIANT_OBJECT) {
        bool sized = header == VARIANT_STRING || header == VARIANT_BINARY;
        out->kind = (enum variant_kind)header;
        out->bytes = reader_slice(&r, sized ? take_number(&r, 4) : PRIMITIVE_BYTES[header]);
    } else {
        return false;
    }
    return !r.failed;
}

size_t variant_item_id(const struct variant_value *object, size_t index)
{
    return number_at(object->ids, object->id_width, index);
}

size_t variant_item_offset(const struct variant_value *container, size_t index)
{
    return number_at(container->offsets, container->width, index);
}

__int128 variant_signed(struct slice bytes)
{
    __int128 value = bytes.data[bytes.size - 1] >> 7 ? -1 : 0;
    memcpy(&value, bytes.data, bytes.size);
    return value;
}
