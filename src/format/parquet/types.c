#include "format/parquet/types.h"

#include "base/utf8.h"
#include "format/parquet/bits.h"

#include <inttypes.h>

#define UINT64_DIGITS 20
#define JULIAN_DAY_OF_1970 2440588
#define DAY_MICROS 86400000000LL

/* What each converted type says, as a logical type would say it. */
static const struct {
    enum parquet_logical logical;
    enum parquet_unit unit;
    bool is_signed;
    int bit_width;
} CONVERTED[] = {
    [CONVERTED_UTF8] = {.logical = LOGICAL_STRING},
    [CONVERTED_MAP] = {.logical = LOGICAL_MAP},
    [CONVERTED_MAP_KEY_VALUE] = {.logical = LOGICAL_MAP},
    [CONVERTED_LIST] = {.logical = LOGICAL_LIST},
    [CONVERTED_ENUM] = {.logical = LOGICAL_ENUM},
    [CONVERTED_DECIMAL] = {.logical = LOGICAL_DECIMAL},
    [CONVERTED_DATE] = {.logical = LOGICAL_DATE},
    [CONVERTED_TIME_MILLIS] = {LOGICAL_TIME, .unit = PARQUET_MILLIS},
    [CONVERTED_TIME_MICROS] = {LOGICAL_TIME, .unit = PARQUET_MICROS},
    [CONVERTED_TIMESTAMP_MILLIS] = {LOGICAL_TIMESTAMP, .unit = PARQUET_MILLIS},
    [CONVERTED_TIMESTAMP_MICROS] = {LOGICAL_TIMESTAMP, .unit = PARQUET_MICROS},
    [CONVERTED_UINT_8] = {LOGICAL_INTEGER, .bit_width = 8},
    [CONVERTED_UINT_16] = {LOGICAL_INTEGER, .bit_width = 16},
    [CONVERTED_UINT_32] = {LOGICAL_INTEGER, .bit_width = 32},
    [CONVERTED_UINT_64] = {LOGICAL_INTEGER, .bit_width = 64},
    [CONVERTED_INT_8] = {LOGICAL_INTEGER, .is_signed = true},
    [CONVERTED_INT_16] = {LOGICAL_INTEGER, .is_signed = true},
    [CONVERTED_INT_32] = {LOGICAL_INTEGER, .is_signed = true},
    [CONVERTED_INT_64] = {LOGICAL_INTEGER, .is_signed = true},
    [CONVERTED_JSON] = {.logical = LOGICAL_JSON},
    [CONVERTED_BSON] = {.logical = LOGICAL_BSON},
    [CONVERTED_INTERVAL] = {.logical = LOGICAL_INTERVAL},
};

/* Unsigned integers that need all of their bits are LOGICAL_INTEGER here; others are plain. */
static const struct mapping {
    enum parquet_logical logical;
    enum parquet_physical physical;
    enum parquet_unit unit;
    enum type type;
    enum parquet_conversion conversion;
} MAPPINGS[] = {
    {LOGICAL_NONE, PARQUET_BOOLEAN, .type = TYPE_BOOLEAN},
    {LOGICAL_NONE, PARQUET_INT32, .type = TYPE_INT},
    {LOGICAL_NONE, PARQUET_INT64, .type = TYPE_LONG},
    {LOGICAL_NONE, PARQUET_INT96, .type = TYPE_TIMESTAMP, CONVERT_INT96},
    {LOGICAL_NONE, PARQUET_FLOAT, .type = TYPE_FLOAT},
    {LOGICAL_NONE, PARQUET_DOUBLE, .type = TYPE_DOUBLE},
    {LOGICAL_NONE, PARQUET_BYTE_ARRAY, .type = TYPE_BINARY},
    {LOGICAL_NONE, PARQUET_FIXED_ARRAY, .type = TYPE_FIXED},
    {LOGICAL_STRING, PARQUET_BYTE_ARRAY, .type = TYPE_STRING},
    {LOGICAL_ENUM, PARQUET_BYTE_ARRAY, .type = TYPE_STRING},
    {LOGICAL_JSON, PARQUET_BYTE_ARRAY, .type = TYPE_STRING},
    {LOGICAL_BSON, PARQUET_BYTE_ARRAY, .type = TYPE_BINARY},
    {LOGICAL_UUID, PARQUET_FIXED_ARRAY, .type = TYPE_UUID},
    {LOGICAL_DATE, PARQUET_INT32, .type = TYPE_DATE},
    {LOGICAL_INTEGER, PARQUET_INT32, .type = TYPE_LONG, CONVERT_UNSIGNED},
    {LOGICAL_INTEGER, PARQUET_INT64, .type = TYPE_DECIMAL, CONVERT_UNSIGNED},
    {LOGICAL_DECIMAL, PARQUET_INT32, .type = TYPE_DECIMAL, CONVERT_SIGNED},
    {LOGICAL_DECIMAL, PARQUET_INT64, .type = TYPE_DECIMAL, CONVERT_SIGNED},
    {LOGICAL_DECIMAL, PARQUET_BYTE_ARRAY, .type = TYPE_DECIMAL, CONVERT_BIG_ENDIAN},
    {LOGICAL_DECIMAL, PARQUET_FIXED_ARRAY, .type = TYPE_DECIMAL, CONVERT_BIG_ENDIAN},
    {LOGICAL_TIME, PARQUET_INT32, PARQUET_MILLIS, TYPE_TIME, CONVERT_MILLIS},
    {LOGICAL_TIME, PARQUET_INT64, PARQUET_MICROS, TYPE_TIME, CONVERT_NOTHING},
    {LOGICAL_TIME, PARQUET_INT64, PARQUET_NANOS, TYPE_TIME, CONVERT_NANOS},
    {LOGICAL_TIMESTAMP, PARQUET_INT64, PARQUET_MILLIS, TYPE_TIMESTAMP, CONVERT_MILLIS},
    {LOGICAL_TIMESTAMP, PARQUET_INT64, PARQUET_MICROS, TYPE_TIMESTAMP, CONVERT_NOTHING},
    {LOGICAL_TIMESTAMP, PARQUET_INT64, PARQUET_NANOS, TYPE_TIMESTAMP_NS, CONVERT_NOTHING},
    {LOGICAL_GEOMETRY, PARQUET_BYTE_ARRAY, .type = TYPE_GEOMETRY},
    {LOGICAL_GEOGRAPHY, PARQUET_BYTE_ARRAY, .type = TYPE_GEOGRAPHY},
};

static const char *const LOGICAL_NAMES[] = {
    "none", "STRING",    "MAP",      "LIST",     "ENUM",      "DECIMAL", "DATE",
    "TIME", "TIMESTAMP", "INTERVAL", "INTEGER",  "UNKNOWN",   "JSON",    "BSON",
    "UUID", "FLOAT16",   "VARIANT",  "GEOMETRY", "GEOGRAPHY",
};

static const struct {
    const char *name;
    size_t width;
} PHYSICALS[] = {
    {"BOOLEAN", 0}, {"INT32", 4},  {"INT64", 8},      {"INT96", 12},
    {"FLOAT", 4},   {"DOUBLE", 8}, {"BYTE_ARRAY", 0}, {"FIXED_LEN_BYTE_ARRAY", 0},
};

static struct parquet_element with_logical_type(struct parquet_element element)
{
    if (element.logical == LOGICAL_NONE && (uint64_t)element.converted < ARRAY_COUNT(CONVERTED)) {
        element.logical = CONVERTED[element.converted].logical;
        element.unit = CONVERTED[element.converted].unit;
        element.is_signed = CONVERTED[element.converted].is_signed;
        element.bit_width = CONVERTED[element.converted].bit_width;
        element.is_utc = true;
    }
    if (element.logical == LOGICAL_NULL ||
        (element.logical == LOGICAL_INTEGER && (element.is_signed || element.bit_width < 32)))
        element.logical = LOGICAL_NONE;
    return element;
}

static bool refuse_type(const struct parquet_element *element, const char *stored_as,
                        struct error *err)
{
    if ((uint64_t)element->logical >= ARRAY_COUNT(LOGICAL_NAMES))
        return FAIL(err, ERROR_UNSUPPORTED, "logical type number %" PRId64 " is not supported",
                    element->logical);
    return FAIL(err, ERROR_UNSUPPORTED, "the type %s, stored as %s, is not supported",
                LOGICAL_NAMES[element->logical], stored_as);
}

bool parquet_group_type_of(const struct parquet_element *element, enum type *out, struct error *err)
{
    struct parquet_element group = with_logical_type(*element);
    *out = group.logical == LOGICAL_LIST      ? TYPE_LIST
           : group.logical == LOGICAL_MAP     ? TYPE_MAP
           : group.logical == LOGICAL_VARIANT ? TYPE_VARIANT
                                              : TYPE_STRUCT;
    return *out != TYPE_STRUCT || group.logical == LOGICAL_NONE ||
           refuse_type(&group, "a group", err);
}

static bool set_parameters(const struct parquet_element *element, struct field *field,
                           struct error *err)
{
    if (field->type == TYPE_TIMESTAMP && element->is_utc)
        field->type = TYPE_TIMESTAMPTZ;
    if (field->type == TYPE_TIMESTAMP_NS && element->is_utc)
        field->type = TYPE_TIMESTAMPTZ_NS;
    if (field->type == TYPE_FIXED)
        field->length = (uint32_t)element->length;
    if (field->type == TYPE_UUID && element->length != 16)
        return FAIL(err, ERROR_CORRUPT, "a UUID must have 16 bytes");
    if (field->type != TYPE_DECIMAL)
        return true;
    bool is_integer = element->logical == LOGICAL_INTEGER;
    int64_t precision = is_integer ? UINT64_DIGITS : element->precision;
    int64_t scale = is_integer ? 0 : MAX(element->scale, 0);
    if (precision < 1 || scale > precision)
        return FAIL(err, ERROR_CORRUPT, "the decimal's precision or scale is impossible");
    if (precision > DECIMAL_PRECISION_MAX)
        return FAIL(err, ERROR_UNSUPPORTED, "decimals of more than %d digits are not supported",
                    DECIMAL_PRECISION_MAX);
    field->precision = (uint8_t)precision;
    field->scale = (uint8_t)scale;
    return true;
}

bool parquet_leaf_type_of(const struct parquet_element *element, struct field *field,
                          struct parquet_leaf_type *out, struct error *err)
{
    struct parquet_element leaf = with_logical_type(*element);
    if ((uint64_t)leaf.physical >= ARRAY_COUNT(PHYSICALS))
        return FAIL(err, ERROR_CORRUPT, "it has neither children nor a known type");
    bool fixed = leaf.physical == PARQUET_FIXED_ARRAY;
    if (fixed && (leaf.length < 1 || leaf.length > (int64_t)PARQUET_FIXED_BYTES_MAX))
        return FAIL(err, leaf.length < 1 ? ERROR_CORRUPT : ERROR_TOO_LARGE,
                    "a fixed length must be from 1 byte to %zu MiB", PARQUET_FIXED_BYTES_MAX / MIB);
    for (const struct mapping *m = MAPPINGS; m < MAPPINGS + ARRAY_COUNT(MAPPINGS); m++) {
        if (m->logical == leaf.logical && m->physical == leaf.physical && m->unit == leaf.unit) {
            size_t width = fixed ? (size_t)leaf.length : PHYSICALS[m->physical].width;
            *out = (struct parquet_leaf_type){{m->physical, width}, m->conversion};
            field->type = m->type;
            return set_parameters(&leaf, field, err);
        }
    }
    return refuse_type(&leaf, PHYSICALS[leaf.physical].name, err);
}

bool parquet_choose_unit(struct field *field, struct parquet_leaf_type *type, bool as_nanos)
{
    bool is_int96 = type->storage.physical == PARQUET_INT96;
    if (!is_int96 && !type_is_nanos(field->type) && type->conversion != CONVERT_NANOS &&
        type->conversion != CONVERT_NANOS_EXACTLY)
        return false;
    bool is_utc = field->type == TYPE_TIMESTAMPTZ || field->type == TYPE_TIMESTAMPTZ_NS;
    if (as_nanos && field->type != TYPE_TIME) {
        field->type = is_utc ? TYPE_TIMESTAMPTZ_NS : TYPE_TIMESTAMP_NS;
        type->conversion = is_int96 ? CONVERT_INT96_TO_NANOS : CONVERT_NOTHING;
        return true;
    }
    if (field->type != TYPE_TIME)
        field->type = is_utc ? TYPE_TIMESTAMPTZ : TYPE_TIMESTAMP;
    type->conversion = is_int96 ? CONVERT_INT96_EXACTLY : CONVERT_NANOS_EXACTLY;
    return true;
}

static __int128 int96_day_micros(struct slice stored)
{
    return ((__int128)(int32_t)load_le32(stored.data + 8) - JULIAN_DAY_OF_1970) * DAY_MICROS;
}

static int64_t floor_to_micros(int64_t nanos)
{
    return nanos / 1000 - (nanos % 1000 < 0);
}

static __int128 from_big_endian(struct slice stored)
{
    uint8_t sign = stored.size > 0 && stored.data[0] >> 7 ? UINT8_MAX : 0;
    unsigned __int128 value = sign ? ~(unsigned __int128)0 : 0;
    for (size_t i = 0; i < stored.size; i++) {
        value = value << 8 | stored.data[i];
        bool lost = i + 16 < stored.size && stored.data[i] != sign;
        if (lost || (i + 16 == stored.size && (stored.data[i] ^ sign) >> 7))
            return (__int128)(~(unsigned __int128)0 >> 1); /* past every precision */
    }
    return (__int128)value;
}

static __int128 converted(enum parquet_conversion conversion, struct slice stored)
{
    if (conversion == CONVERT_BIG_ENDIAN)
        return from_big_endian(stored);
    bool narrow = stored.size == 4;
    int64_t number = narrow ? (int32_t)load_le32(stored.data) : (int64_t)load_le64(stored.data);
    switch (conversion) {
    case CONVERT_UNSIGNED:
        return narrow ? (uint32_t)number : (uint64_t)number;
    case CONVERT_MILLIS:
        return (__int128)number * 1000;
    case CONVERT_NANOS:
    case CONVERT_NANOS_EXACTLY:
        return floor_to_micros(number);
    case CONVERT_INT96: /* nanoseconds of the day, then the Julian day */
    case CONVERT_INT96_EXACTLY:
        return int96_day_micros(stored) + floor_to_micros(number);
    case CONVERT_INT96_TO_NANOS:
        return int96_day_micros(stored) * 1000 + number;
    default:
        return number;
    }
}

static __int128 greatest_value(const struct field *field)
{
    if (field->type != TYPE_DECIMAL)
        return INT64_MAX;
    __int128 power = 1;
    for (unsigned i = 0; i < field->precision; i++)
        power *= 10;
    return power - 1;
}

static bool all_utf8(const struct parquet_values *values)
{
    struct slice text = parquet_values_bytes(values);
    bool splits_character = false;
    for (size_t i = 0; i < values->count; i++) {
        size_t at = values->offsets[i];
        splits_character |= at < text.size && (text.data[at] & 0xc0) == 0x80;
    }
    return !splits_character && utf8_valid(text);
}

bool parquet_convert(const struct field *field, enum parquet_conversion conversion,
                     struct parquet_values *values, struct buf *to, struct error *err)
{
    if (field->type == TYPE_STRING && !all_utf8(values))
        return FAIL(err, ERROR_CORRUPT, "a string is not UTF-8");
    if (conversion == CONVERT_NOTHING)
        return true;
    size_t width = field_width(field);
    if (values->count > PARQUET_PAGE_BYTES_MAX / width)
        return parquet_page_too_large(err);
    __int128 greatest = greatest_value(field);
    bool drops_nanos = conversion == CONVERT_NANOS_EXACTLY || conversion == CONVERT_INT96_EXACTLY;
    uint8_t *next = scratch_array(to, values->count, width);
    for (size_t i = 0; i < values->count; i++, next += width) {
        if (drops_nanos && (int64_t)load_le64(parquet_value(values, i).data) % 1000 != 0)
            return FAIL(err, ERROR_UNSUPPORTED, "a value has nanoseconds, which a %s cannot hold",
                        type_name(field->type));
        __int128 value = converted(conversion, parquet_value(values, i));
        if (value > greatest || value < -greatest)
            return FAIL(err, ERROR_CORRUPT, "a value is out of range for its %s",
                        type_name(field->type));
        memcpy(next, &value, sizeof value); /* the excess is overwritten, or in the padding */
    }
    *values = (struct parquet_values){values->count, width, to->data, NULL};
    return true;
}
