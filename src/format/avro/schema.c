#include "format/avro/schema.h"

#include <math.h>

#define LOG10_OF_2 0.30102999566398120

static const char *const KIND_NAMES[] = {
    "null",   "boolean", "int",  "long",  "float", "double", "bytes",
    "string", "record",  "enum", "fixed", "array", "map",    "union",
};

static const struct avro_annotation ANNOTATIONS[] = {
    {"decimal", AVRO_BYTES, LOGICAL_DECIMAL, .column = TYPE_DECIMAL},
    {"decimal", AVRO_FIXED, LOGICAL_DECIMAL, .column = TYPE_DECIMAL},
    {"big-decimal", AVRO_BYTES, LOGICAL_BIG_DECIMAL, .column = TYPE_STRING},
    {"uuid", AVRO_STRING, LOGICAL_UUID, .column = TYPE_UUID},
    {"uuid", AVRO_FIXED, LOGICAL_UUID, TYPE_UUID, .size = 16},
    {"duration", AVRO_FIXED, LOGICAL_DURATION, TYPE_STRUCT, .size = 12},
    {"date", AVRO_INT, LOGICAL_TEMPORAL, .column = TYPE_DATE},
    {"time-millis", AVRO_INT, LOGICAL_TEMPORAL, TYPE_TIME, .decimals = 3},
    {"time-micros", AVRO_LONG, LOGICAL_TEMPORAL, TYPE_TIME, .decimals = 6},
    {"timestamp-millis", AVRO_LONG, LOGICAL_TEMPORAL, TYPE_TIMESTAMPTZ, .decimals = 3},
    {"timestamp-micros", AVRO_LONG, LOGICAL_TEMPORAL, TYPE_TIMESTAMPTZ, .decimals = 6},
    {"timestamp-nanos", AVRO_LONG, LOGICAL_TEMPORAL, TYPE_LONG, MEANING_TIMESTAMPTZ_NS,
     .decimals = 9},
    {"local-timestamp-millis", AVRO_LONG, LOGICAL_TEMPORAL, TYPE_TIMESTAMP, .decimals = 3},
    {"local-timestamp-micros", AVRO_LONG, LOGICAL_TEMPORAL, TYPE_TIMESTAMP, .decimals = 6},
    {"local-timestamp-nanos", AVRO_LONG, LOGICAL_TEMPORAL, TYPE_LONG, MEANING_TIMESTAMP_NS,
     .decimals = 9},
    {"map", AVRO_ARRAY, LOGICAL_MAP, .column = TYPE_MAP},
    {"geometry", AVRO_BYTES, LOGICAL_WKB, TYPE_BINARY, .meaning = MEANING_GEOMETRY},
    {"geography", AVRO_BYTES, LOGICAL_WKB, TYPE_BINARY, .meaning = MEANING_GEOGRAPHY},
};

const char *avro_kind_name(enum avro_kind kind)
{
    return KIND_NAMES[kind];
}

const struct avro_member *avro_null_branch(const struct avro_type *type)
{
    return type->kind == AVRO_UNION ? avro_member_find(type, SLICE_LITERAL("null")) : NULL;
}

size_t avro_value_branch_count(const struct avro_type *type)
{
    return type->member_count - (avro_null_branch(type) != NULL);
}

void avro_put_alias(struct buf *out, const struct avro_type *type, const json_t *alias)
{
    const char *text = json_string_value(alias);
    if (strchr(text, '.') == NULL && type->space[0])
        buf_printf(out, "%s.", type->space);
    buf_put_text(out, text + (strrchr(text, '.') == text));
}

static bool read_digits(struct avro_type *type)
{
    const json_t *given_scale = json_object_get(type->json, "scale");
    json_int_t precision = json_integer_value(json_object_get(type->json, "precision"));
    json_int_t scale = json_integer_value(given_scale);
    if (precision < 1 || precision > AVRO_DECIMAL_DIGITS_MAX || scale < 0 || scale > precision ||
        (given_scale && !json_is_integer(given_scale)))
        return false;
    if (type->kind == AVRO_FIXED && (double)precision > floor(LOG10_OF_2 * (8.0 * type->size - 1)))
        return false;
    type->precision = (uint32_t)precision;
    type->scale = (uint32_t)scale;
    return true;
}

void avro_annotate(struct avro_type *type)
{
    struct slice name = avro_text_of(json_object_get(type->json, "logicalType"));
    for (size_t i = 0; i < ARRAY_COUNT(ANNOTATIONS); i++) {
        const struct avro_annotation *annotation = &ANNOTATIONS[i];
        if (annotation->kind == type->kind && slice_equal(name, slice_of_text(annotation->name)) &&
            (annotation->size == 0 || annotation->size == type->size) &&
            (annotation->logical != LOGICAL_DECIMAL || read_digits(type))) {
            type->annotation = annotation;
            type->logical = annotation->logical;
        }
    }
}

void avro_free(struct writer_schema *schema)
{
    struct avro_schema *avro = CONTAINER_OF(schema, struct avro_schema, base);
    for (size_t i = 0; i < avro->types.count; i++)
        map_free(&avro->types.items[i]->by_name);
    VEC_FREE(&avro->types);
    json_decref(avro->documents);
    arena_free(&avro->arena);
    free(avro);
}
