#include "format/parquet/schema_writer.h"

#include "format/parquet/format.h"
#include "format/parquet/limits.h"
#include "format/parquet/variant.h"
#include "format/variant/variant.h"

/* Older readers know only converted types. Like Java, we give timestamps theirs with or without a
 * zone. */
static const struct {
    enum parquet_converted converted;
    enum parquet_logical logical;
} ANNOTATIONS[] = {
    [TYPE_DECIMAL] = {CONVERTED_DECIMAL, LOGICAL_DECIMAL},
    [TYPE_DATE] = {CONVERTED_DATE, LOGICAL_DATE},
    [TYPE_TIME] = {CONVERTED_TIME_MICROS, LOGICAL_TIME},
    [TYPE_TIMESTAMP] = {CONVERTED_TIMESTAMP_MICROS, LOGICAL_TIMESTAMP},
    [TYPE_TIMESTAMPTZ] = {CONVERTED_TIMESTAMP_MICROS, LOGICAL_TIMESTAMP},
    [TYPE_STRING] = {CONVERTED_UTF8, LOGICAL_STRING},
    [TYPE_UUID] = {CONVERTED_NONE, LOGICAL_UUID},
    [TYPE_TIMESTAMP_NS] = {CONVERTED_NONE, LOGICAL_TIMESTAMP},
    [TYPE_TIMESTAMPTZ_NS] = {CONVERTED_NONE, LOGICAL_TIMESTAMP},
    [TYPE_VARIANT] = {CONVERTED_NONE, LOGICAL_VARIANT},
    [TYPE_GEOMETRY] = {CONVERTED_NONE, LOGICAL_GEOMETRY},
    [TYPE_GEOGRAPHY] = {CONVERTED_NONE, LOGICAL_GEOGRAPHY},
    [TYPE_LIST] = {CONVERTED_LIST, LOGICAL_LIST},
    [TYPE_MAP] = {CONVERTED_MAP, LOGICAL_MAP},
};

const char *parquet_repeated_name(enum type type)
{
    return type == TYPE_LIST ? "list" : type == TYPE_MAP ? "key_value" : NULL;
}

static size_t count_elements(const struct field *field)
{
    size_t count = parquet_repeated_name(field->type) ? 2 : 1;
    if (field->type == TYPE_VARIANT)
        count += PARQUET_PART_COUNT;
    for (size_t i = 0; i < field->child_count; i++)
        count += count_elements(field->children[i]);
    return count;
}

static void put_logical_type(struct thrift_writer *writer, const struct field *field,
                             enum parquet_logical logical)
{
    thrift_begin(writer, 10);
    thrift_begin(writer, logical);
    if (logical == LOGICAL_DECIMAL) {
        thrift_put_i32(writer, 1, field->scale);
        thrift_put_i32(writer, 2, field->precision);
    } else if (logical == LOGICAL_TIME || logical == LOGICAL_TIMESTAMP) {
        thrift_put_boolean(writer, 1,
                           field->type == TYPE_TIMESTAMPTZ || field->type == TYPE_TIMESTAMPTZ_NS);
        thrift_begin(writer, 2);
        thrift_begin(writer, type_is_nanos(field->type) ? PARQUET_NANOS : PARQUET_MICROS);
        thrift_end(writer);
        thrift_end(writer);
    } else if (logical == LOGICAL_VARIANT) {
        thrift_put_field(writer, 1, THRIFT_I8);
        buf_put_byte(writer->out, VARIANT_VERSION);
    }
    thrift_end(writer);
    thrift_end(writer);
}

static void put_element(struct thrift_writer *writer, const struct field *field)
{
    enum parquet_logical logical = ANNOTATIONS[field->type].logical;
    enum parquet_converted converted = ANNOTATIONS[field->type].converted;
    bool is_variant = field->type == TYPE_VARIANT;
    thrift_begin_item(writer);
    if (!type_is_nested(field->type) && !is_variant) {
        struct parquet_storage storage = parquet_storage_of(field);
        thrift_put_i32(writer, 1, storage.physical);
        if (storage.physical == PARQUET_FIXED_ARRAY)
            thrift_put_i32(writer, 2, (int64_t)storage.width);
    }
    thrift_put_i32(writer, 3, field->required ? PARQUET_REQUIRED : PARQUET_OPTIONAL);
    thrift_put_bytes(writer, 4, slice_of_text(field->stored_name));
    if (type_is_nested(field->type))
        thrift_put_i32(writer, 5, field->type == TYPE_STRUCT ? (int64_t)field->child_count : 1);
    if (is_variant)
        thrift_put_i32(writer, 5, PARQUET_PART_COUNT);
    if (logical != LOGICAL_NONE && converted != CONVERTED_NONE)
        thrift_put_i32(writer, 6, converted);
    if (field->type == TYPE_DECIMAL) {
        thrift_put_i32(writer, 7, field->scale);
        thrift_put_i32(writer, 8, field->precision);
    }
    if (field != &PARQUET_PARTS[PARQUET_METADATA] && field != &PARQUET_PARTS[PARQUET_VALUE])
        thrift_put_i32(writer, 9, field->id);
    if (logical != LOGICAL_NONE)
        put_logical_type(writer, field, logical);
    thrift_end(writer);
    for (size_t part = 0; is_variant && part < PARQUET_PART_COUNT; part++)
        put_element(writer, &PARQUET_PARTS[part]);
}

/* Writes all below `parent`, after a group with this name unless it is NULL. */
static void put_children(struct thrift_writer *writer, const struct field *parent, const char *name)
{
    if (name) {
        thrift_begin_item(writer);
        if (parent->type != TYPE_STRUCT)
            thrift_put_i32(writer, 3, PARQUET_REPEATED);
        thrift_put_bytes(writer, 4, slice_of_text(name));
        thrift_put_i32(writer, 5, (int64_t)parent->child_count);
        thrift_end(writer);
    }
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *child = parent->children[i];
        put_element(writer, child);
        put_children(writer, child, parquet_repeated_name(child->type));
    }
}

void parquet_put_schema(struct thrift_writer *writer, unsigned id, const struct field *root)
{
    size_t count = count_elements(root);
    ASSERT(count <= PARQUET_FIELDS_MAX);
    thrift_put_list(writer, id, THRIFT_STRUCT, count);
    put_children(writer, root, "table");
}
