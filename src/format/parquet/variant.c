#include "format/parquet/variant.h"

#include "format/parquet/limits.h"
#include "format/variant/variant.h"

const struct field PARQUET_PARTS[] = {
    [PARQUET_METADATA] = {.type = TYPE_BINARY, .required = true, .stored_name = "metadata"},
    [PARQUET_VALUE] = {.type = TYPE_BINARY, .required = true, .stored_name = "value"},
};

void parquet_variant_split(const struct column *variants, size_t slots, enum parquet_part part,
                           struct column *out)
{
    column_init(out, &PARQUET_PARTS[part]);
    for (size_t slot = 0; slot < slots; slot++) {
        struct variant variant = {0};
        bool whole = !column_is_valid(variants, slot) ||
                     variant_open(column_slice(variants, slot), &variant);
        ASSERT(whole);
        column_append_bytes(out, part == PARQUET_METADATA ? variant.metadata : variant.value);
    }
}

bool parquet_variant_join(const struct column parts[PARQUET_PART_COUNT], struct column *variants,
                          struct error *err)
{
    const struct column *values = &parts[PARQUET_VALUE];
    if (parts[PARQUET_METADATA].length != values->length)
        return FAIL(err, ERROR_CORRUPT, "a variant's two parts differ in length");
    if (variants->values.size + parts[PARQUET_METADATA].values.size + values->values.size >
        PARQUET_COLUMN_BYTES_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "the rows take more than the 2 GiB that a column holds");
    for (size_t slot = 0; slot < values->length; slot++) {
        struct slice metadata = column_slice(&parts[PARQUET_METADATA], slot);
        struct slice value = column_slice(values, slot);
        struct variant variant;
        if (metadata.data == NULL && value.data == NULL) {
            column_append_nulls(variants, 1);
            continue;
        }
        if (value.size == 0 || metadata.data == NULL || !variant_open(metadata, &variant))
            return FAIL(err, ERROR_CORRUPT, "a variant lacks its value or its metadata");
        buf_put_slice(&variants->values, variant.metadata);
        column_append_bytes(variants, value);
    }
    return true;
}
