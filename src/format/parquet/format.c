#include "format/parquet/format.h"

#include "base/hash.h"
#include "format/parquet/limits.h"

#include <stdio.h>

static const enum parquet_physical PHYSICAL[] = {
    [TYPE_BOOLEAN] = PARQUET_BOOLEAN,      [TYPE_INT] = PARQUET_INT32,
    [TYPE_LONG] = PARQUET_INT64,           [TYPE_FLOAT] = PARQUET_FLOAT,
    [TYPE_DOUBLE] = PARQUET_DOUBLE,        [TYPE_DATE] = PARQUET_INT32,
    [TYPE_TIME] = PARQUET_INT64,           [TYPE_TIMESTAMP] = PARQUET_INT64,
    [TYPE_TIMESTAMPTZ] = PARQUET_INT64,    [TYPE_STRING] = PARQUET_BYTE_ARRAY,
    [TYPE_BINARY] = PARQUET_BYTE_ARRAY,    [TYPE_UUID] = PARQUET_FIXED_ARRAY,
    [TYPE_FIXED] = PARQUET_FIXED_ARRAY,    [TYPE_TIMESTAMP_NS] = PARQUET_INT64,
    [TYPE_TIMESTAMPTZ_NS] = PARQUET_INT64, [TYPE_VARIANT] = PARQUET_BYTE_ARRAY,
    [TYPE_GEOMETRY] = PARQUET_BYTE_ARRAY,  [TYPE_GEOGRAPHY] = PARQUET_BYTE_ARRAY,
};

static struct parquet_storage decimal_storage(unsigned precision)
{
    /* The digits that fit in so many bytes of two's complement. */
    static const uint8_t digits[] = {0, 2, 4, 6, 9, 11, 14, 16, 18, 21, 23, 26, 28, 31, 33, 35, 38};
    ASSERT(precision <= DECIMAL_PRECISION_MAX);
    if (precision <= digits[4])
        return (struct parquet_storage){PARQUET_INT32, 4};
    size_t width = 8;
    while (digits[width] < precision)
        width++;
    return (struct parquet_storage){width == 8 ? PARQUET_INT64 : PARQUET_FIXED_ARRAY, width};
}

struct parquet_storage parquet_storage_of(const struct field *field)
{
    ASSERT(!type_is_nested(field->type));
    if (field->type == TYPE_DECIMAL)
        return decimal_storage(field->precision);
    return (struct parquet_storage){PHYSICAL[field->type], field_width(field)};
}

bool parquet_page_too_large(struct error *err)
{
    return FAIL(err, ERROR_TOO_LARGE, "a page has more than %zu MiB or %zu values",
                PARQUET_PAGE_BYTES_MAX / MIB, PARQUET_PAGE_VALUES_MAX);
}

void parquet_footer_checksum(struct slice footer, const uint8_t *value,
                             char out[PARQUET_CHECKSUM_DIGITS + 1])
{
    size_t at = (size_t)(value - footer.data);
    uint32_t checksum = hash_crc32c(0, slice_part(footer, 0, at));
    checksum = hash_crc32c(checksum, slice_from(footer, at + PARQUET_CHECKSUM_DIGITS));
    snprintf(out, PARQUET_CHECKSUM_DIGITS + 1, "%08x", checksum);
}
