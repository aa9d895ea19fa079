#include "column/schema.h"

#include "base/buf.h"
#include "base/text.h"
#include "base/utf8.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define FIXED_BYTES_MAX ((int64_t)MIB)
#define DAY_MICROS INT64_C(86400000000)
#define DAY_MIN (-719162) /* 0001-01-01 */
#define DAY_END 2932897   /* 10000-01-01 */

static const struct {
    const char *name;
    size_t width;
} TYPES[] = {
    [TYPE_BOOLEAN] = {"boolean", 0},
    [TYPE_INT] = {"int", 4},
    [TYPE_LONG] = {"long", 8},
    [TYPE_FLOAT] = {"float", 4},
    [TYPE_DOUBLE] = {"double", 8},
    [TYPE_DECIMAL] = {"decimal", 16},
    [TYPE_DATE] = {"date", 4},
    [TYPE_TIME] = {"time", 8},
    [TYPE_TIMESTAMP] = {"timestamp", 8},
    [TYPE_TIMESTAMPTZ] = {"timestamptz", 8},
    [TYPE_STRING] = {"string", 0},
    [TYPE_BINARY] = {"binary", 0},
    [TYPE_UUID] = {"uuid", 16},
    [TYPE_FIXED] = {"fixed", 0},
    [TYPE_TIMESTAMP_NS] = {"timestamp_ns", 8},
    [TYPE_TIMESTAMPTZ_NS] = {"timestamptz_ns", 8},
    [TYPE_VARIANT] = {"variant", 0},
    [TYPE_GEOMETRY] = {"geometry", 0},
    [TYPE_GEOGRAPHY] = {"geography", 0},
    [TYPE_STRUCT] = {"struct", 0},
    [TYPE_LIST] = {"list", 0},
    [TYPE_MAP] = {"map", 0},
};

const char *type_name(enum type type)
{
    return TYPES[type].name;
}

struct field *field_new(int32_t id, const char *name, enum type type)
{
    struct field *field = mem_zeroed(1, sizeof *field);
    field->id = id;
    field->type = type;
    field->name = mem_copy_text(name);
    field->stored_name = mem_copy_text(name);
    field_set_source(field, slice_of_text(name));
    return field;
}

struct field *field_copy(const struct field *field)
{
    struct field *copy = mem_copy(field, sizeof *field);
    copy->name = mem_copy_text(field->name);
    copy->stored_name = mem_copy_text(field->stored_name);
    copy->source = mem_copy(field->source, field->source_size);
    copy->default_value = NULL;
    field_set_default(copy, field_default(field));
    copy->successor = field->successor ? field_copy(field->successor) : NULL;
    copy->children = mem_zeroed(field->child_count, sizeof(struct field *));
    for (size_t i = 0; i < field->child_count; i++)
        copy->children[i] = field_copy(field->children[i]);
    return copy;
}

void field_free(struct field *field)
{
    if (field == NULL)
        return;
    for (size_t i = 0; i < field->child_count; i++)
        field_free(field->children[i]);
    field_free(field->successor);
    free(field->children);
    free(field->default_value);
    free(field->source);
    free(field->stored_name);
    free(field->name);
    free(field);
}

struct field *field_add_child(struct field *parent, struct field *child)
{
    parent->children =
        mem_resize(parent->children, parent->child_count + 1, sizeof(struct field *));
    parent->children[parent->child_count++] = child;
    return child;
}

void field_set_source(struct field *field, struct slice source)
{
    uint8_t *copy = mem_copy(source.data, source.size);
    free(field->source);
    field->source = copy;
    field->source_size = source.size;
}

bool field_takes_default(const struct field *field, struct slice value)
{
    enum type type = field->type;
    if (value.data == NULL || value.size > FIELD_DEFAULT_BYTES_MAX || type >= TYPE_VARIANT)
        return false;
    if (type_is_bytes(type))
        return type == TYPE_BINARY || utf8_valid(value);
    if (value.size != MAX(field_width(field), 1))
        return false;
    int64_t bits = value.size == 4   ? (int32_t)load_le32(value.data)
                   : value.size == 8 ? (int64_t)load_le64(value.data)
                                     : 0;
    switch (type) {
    case TYPE_FLOAT:
        return (bits >> 23 & 0xff) != 0xff;
    case TYPE_DOUBLE:
        return (bits >> 52 & 0x7ff) != 0x7ff;
    case TYPE_DATE:
        return bits >= DAY_MIN && bits < DAY_END;
    case TYPE_TIME:
        return bits >= 0 && bits < DAY_MICROS;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return bits >= DAY_MIN * DAY_MICROS && bits < DAY_END * DAY_MICROS;
    default:
        return true;
    }
}

void field_set_default(struct field *field, struct slice value)
{
    uint8_t *copy = value.data ? mem_copy(value.data, value.size) : NULL;
    free(field->default_value);
    field->default_value = copy;
    field->default_size = value.size;
}

size_t field_width(const struct field *field)
{
    return field->type == TYPE_FIXED ? field->length : TYPES[field->type].width;
}

const struct field *field_find(const struct field *root, int32_t id)
{
    const struct field *found = root->id == id ? root : NULL;
    for (size_t i = 0; found == NULL && i < root->child_count; i++)
        found = field_find(root->children[i], id);
    return found;
}

size_t field_leaf_count(const struct field *field)
{
    size_t count = !type_is_nested(field->type);
    for (size_t i = 0; i < field->child_count; i++)
        count += field_leaf_count(field->children[i]);
    return count;
}

void field_format_type(const struct field *field, char out[FIELD_TYPE_TEXT_BYTES])
{
    if (field->type == TYPE_DECIMAL)
        snprintf(out, FIELD_TYPE_TEXT_BYTES, "decimal(%d, %d)", field->precision, field->scale);
    else if (field->type == TYPE_FIXED)
        snprintf(out, FIELD_TYPE_TEXT_BYTES, "fixed[%u]", field->length);
    else
        snprintf(out, FIELD_TYPE_TEXT_BYTES, "%s", type_name(field->type));
}

/* Whether `text` is `opening`, something and `closing`. */
static bool enclosed(struct slice text, const char *opening, char closing, struct slice *inside)
{
    struct slice start = slice_of_text(opening);
    if (!slice_starts_with(text, start) || text.data[text.size - 1] != (uint8_t)closing)
        return false;
    *inside = slice_part(text, start.size, text.size - start.size - 1);
    return true;
}

static bool parse_decimal(struct field *field, struct slice inside, struct error *err)
{
    int64_t precision;
    int64_t scale;
    if (!text_parse_integer(text_split(&inside, ','), &precision) ||
        !text_parse_integer(inside, &scale) || precision < 1 || precision > DECIMAL_PRECISION_MAX ||
        scale < 0 || scale > precision)
        return FAIL(err, ERROR_INVALID,
                    "a decimal needs a precision from 1 to %d and a scale that is no larger",
                    DECIMAL_PRECISION_MAX);
    field->type = TYPE_DECIMAL;
    field->precision = (uint8_t)precision;
    field->scale = (uint8_t)scale;
    return true;
}

static bool parse_fixed(struct field *field, struct slice inside, struct error *err)
{
    int64_t length;
    if (!text_parse_integer(inside, &length) || length < 1 || length > FIXED_BYTES_MAX)
        return FAIL(err, ERROR_INVALID, "a fixed needs a length from 1 byte to 1 MiB");
    field->type = TYPE_FIXED;
    field->length = (uint32_t)length;
    return true;
}

static bool parse_plain_type(struct field *field, struct slice text, struct error *err)
{
    struct slice inside;
    if (enclosed(text, "decimal(", ')', &inside))
        return parse_decimal(field, inside, err);
    if (enclosed(text, "fixed[", ']', &inside))
        return parse_fixed(field, inside, err);
    for (enum type type = TYPE_BOOLEAN; type < TYPE_STRUCT; type++) {
        if (type != TYPE_DECIMAL && type != TYPE_FIXED &&
            slice_equal(text, slice_of_text(type_name(type)))) {
            field->type = type;
            return true;
        }
    }
    return FAIL(err, ERROR_INVALID, "unknown type \"%.*s\"", SLICE_PRINT(text));
}

bool field_parse_type(struct field *field, struct slice text, struct error *err)
{
    struct buf plain = {0};
    for (size_t i = 0; i < text.size; i++) {
        if (!isspace(text.data[i]))
            buf_put_byte(&plain, (uint8_t)tolower(text.data[i]));
    }
    bool ok = parse_plain_type(field, buf_slice(&plain), err);
    buf_free(&plain);
    return ok;
}

struct schema *schema_new(int32_t id, int32_t last_field_id)
{
    struct schema *schema = mem_alloc(sizeof *schema);
    *schema = (struct schema){id, last_field_id, field_new(0, "table", TYPE_STRUCT)};
    schema->root->required = true;
    return schema;
}

struct schema *schema_copy(const struct schema *schema)
{
    struct schema *copy = mem_copy(schema, sizeof *schema);
    copy->root = field_copy(schema->root);
    return copy;
}

void schema_free(struct schema *schema)
{
    if (schema)
        field_free(schema->root);
    free(schema);
}
