#include "format/protobuf/decimal.h"

#include "base/reader.h"
#include "format/protobuf/scalar.h"

enum {
    OPTION_FIELD_META = 1088,
    META_PARAMS = 2,

    DECIMAL_VALUE = 1,
    DECIMAL_PRECISION = 2,
    DECIMAL_SCALE = 3,
};

static bool find_parameter(const struct proto_field *field, const char *name, uint64_t *out)
{
    struct slice rest = wire_find_bytes(field->node.options, OPTION_FIELD_META);
    for (struct wire_record entry; wire_next(&rest, &entry);) {
        if (entry.number == META_PARAMS &&
            slice_equal(wire_find_bytes(entry.bytes, 1), slice_of_text(name)))
            return proto_parse_digits(wire_find_bytes(entry.bytes, 2), false, out);
    }
    return false;
}

bool proto_decimal_declared(const struct proto_field *field, uint8_t *precision, uint8_t *scale)
{
    uint64_t digits;
    uint64_t decimals;
    if (!find_parameter(field, "precision", &digits) || !find_parameter(field, "scale", &decimals))
        return false;
    *precision = (uint8_t)digits;
    *scale = (uint8_t)decimals;
    return digits >= 1 && digits <= DECIMAL_PRECISION_MAX && decimals <= digits;
}

static uint32_t digit_count(int128 value)
{
    uint32_t count = 1;
    while ((value /= 10) != 0)
        count++;
    return count;
}

/* False if that would lose digits. */
static bool rescale(int128 *value, int64_t from, int64_t to)
{
    for (; from < to && *value != 0; from++) {
        if (digit_count(*value) >= DECIMAL_PRECISION_MAX)
            return false;
        *value *= 10;
    }
    for (; from > to && *value != 0; from--) {
        if (*value % 10 != 0)
            return false;
        *value /= 10;
    }
    return true;
}

/* Of the shortest two's complement. */
static size_t byte_count(int128 value)
{
    size_t size = 1;
    while (size < sizeof value && value >> (8 * size - 1) != 0 && value >> (8 * size - 1) != -1)
        size++;
    return size;
}

bool proto_decimal_read(struct slice message, uint8_t precision, uint8_t scale, int128 *out,
                        struct buf *script, bool *exact, struct error *err)
{
    struct wire_record parts[DECIMAL_SCALE + 1] = {0};
    size_t shortest = 0;
    uint32_t last = 0;
    for (struct slice rest = message; rest.size > 0;) {
        struct wire_record record;
        const char *problem = wire_take(&rest, &record);
        if (problem)
            return FAIL(err, ERROR_INVALID, "%s", problem);
        if (record.number > DECIMAL_SCALE ||
            record.type != (record.number == DECIMAL_VALUE ? WIRE_BYTES : WIRE_VARINT))
            continue;
        enum proto_type type = record.number == DECIMAL_SCALE ? PROTO_INT32 : PROTO_UINT32;
        *exact &= record.number > last && record.bits != 0 &&
                  record.bits == proto_scalar_normal(type, record.bits);
        shortest += 1 + varint_size(record.bits) + record.bytes.size;
        parts[last = record.number] = record;
    }
    struct slice bytes = parts[DECIMAL_VALUE].bytes;
    bool fits = true;
    *out = bytes.size > 0 && bytes.data[0] >= 0x80 ? -1 : 0;
    for (size_t i = 0; fits && i < bytes.size; i++) {
        fits = byte_count(*out) < sizeof *out;
        *out = fits ? *out * 256 + bytes.data[i] : 0;
    }
    *exact &= shortest == message.size && bytes.size == byte_count(*out);
    uint32_t own_precision = (uint32_t)parts[DECIMAL_PRECISION].bits;
    int32_t own_scale = (int32_t)parts[DECIMAL_SCALE].bits;
    if (own_precision != digit_count(*out) || own_scale != scale) {
        buf_put_varint(script, own_precision);
        buf_put_zigzag(script, own_scale);
    }
    *exact &= digit_count(*out) <= DECIMAL_PRECISION_MAX;
    return (fits && rescale(out, own_scale, scale) && digit_count(*out) <= precision) ||
           FAIL(err, ERROR_INVALID, "the value does not fit its declared decimal(%d, %d)",
                precision, scale);
}

bool proto_decimal_put(int128 value, uint8_t scale, struct slice script, struct buf *out)
{
    struct reader reader = reader_of(script);
    uint64_t own_precision = script.data ? reader_varint(&reader) : digit_count(value);
    int64_t own_scale = script.data ? reader_zigzag(&reader) : scale;
    if (!reader_finished(&reader) || !rescale(&value, scale, own_scale))
        return false;
    struct wire_open open = wire_begin(out, DECIMAL_VALUE, WIRE_BYTES);
    for (size_t size = byte_count(value); size > 0; size--)
        buf_put_byte(out, (uint8_t)(value >> (8 * (size - 1))));
    wire_end(out, open);
    if (own_precision != 0)
        wire_put_number(out, DECIMAL_PRECISION, WIRE_VARINT, own_precision);
    if (own_scale != 0)
        wire_put_number(out, DECIMAL_SCALE, WIRE_VARINT, (uint64_t)own_scale);
    return true;
}
