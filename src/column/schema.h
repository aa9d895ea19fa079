/* Types and schemas. The types are Iceberg's. A schema is changed only by the thread that made or
 * copied it; once shared it is constant. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum type {
    TYPE_BOOLEAN,
    TYPE_INT,
    TYPE_LONG,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_DECIMAL,     /* 128 bits, little-endian, unscaled */
    TYPE_DATE,        /* 32-bit days since 1970 */
    TYPE_TIME,        /* microseconds since midnight */
    TYPE_TIMESTAMP,   /* microseconds since 1970, with no zone */
    TYPE_TIMESTAMPTZ, /* the same, in UTC */
    TYPE_STRING,      /* valid UTF-8 */
    TYPE_BINARY,
    TYPE_UUID,  /* 16 bytes, in the order that they are written */
    TYPE_FIXED, /* `length` bytes */

    /* Iceberg has these five from version 3 on. */
    TYPE_TIMESTAMP_NS, /* nanoseconds since 1970, with no zone */
    TYPE_TIMESTAMPTZ_NS,
    TYPE_VARIANT,  /* bytes; see format/variant/variant.h */
    TYPE_GEOMETRY, /* bytes: WKB, with longitude as x and latitude as y */
    TYPE_GEOGRAPHY,

    TYPE_STRUCT, /* one child or more */
    TYPE_LIST,   /* one child, "element" */
    TYPE_MAP,    /* two children, "key" (required) and "value" */
};

#define DECIMAL_PRECISION_MAX 38
#define FIELD_DEFAULT_BYTES_MAX 256

/* Owns all that it points to. */
struct field {
    int32_t id;
    enum type type;
    uint8_t precision; /* of a decimal */
    uint8_t scale;
    uint32_t length; /* of a fixed */
    bool required;
    bool declared; /* the user chose the type, so inference leaves it alone */

    char *name;        /* in the table */
    char *stored_name; /* in Parquet: this id's for ever, and no sibling's before or after */
    uint8_t *source;   /* in records, such as a JSON key; may hold NULs */
    size_t source_size;

    /* What rows that predate the field read as, or NULL. It is as a column holds it, with one byte
     * for a boolean. Only in Iceberg v3, and not for variants, shapes or nested types. */
    uint8_t *default_value;
    size_t default_size;

    /* The field that takes this one's place once the table's files are rebuilt, or NULL. It has the
     * same name and source, and new ids. Iceberg lets few types change under one id. */
    struct field *successor;

    struct field **children;
    size_t child_count;
};

struct schema {
    int32_t id;
    int32_t last_field_id; /* the highest ever given out, successors included */
    struct field *root;    /* a required struct with id 0, which alone may have no children */
};

/* Iceberg's word for a type, without its parameters. */
const char *type_name(enum type type);

static inline bool type_is_nested(enum type type)
{
    return type >= TYPE_STRUCT;
}

static inline bool type_is_shape(enum type type)
{
    return type == TYPE_GEOMETRY || type == TYPE_GEOGRAPHY;
}

static inline bool type_is_bytes(enum type type)
{
    return type == TYPE_STRING || type == TYPE_BINARY || type == TYPE_VARIANT ||
           type_is_shape(type);
}

static inline bool type_is_nanos(enum type type)
{
    return type == TYPE_TIMESTAMP_NS || type == TYPE_TIMESTAMPTZ_NS;
}

static inline bool type_needs_v3(enum type type)
{
    return type >= TYPE_TIMESTAMP_NS && type <= TYPE_GEOGRAPHY;
}

/* An optional field whose stored name and source are its name. */
struct field *field_new(int32_t id, const char *name, enum type type);
struct field *field_copy(const struct field *field);
void field_free(struct field *field);

/* `parent` owns `child` from now on. Returns `child`. */
struct field *field_add_child(struct field *parent, struct field *child);

void field_set_source(struct field *field, struct slice source);

static inline struct slice field_source(const struct field *field)
{
    return slice_of(field->source, field->source_size);
}

/* Whether Iceberg's metadata can state this value as the field's default: it is at most
 * FIELD_DEFAULT_BYTES_MAX long, finite, and within the years 1 to 9999. */
bool field_takes_default(const struct field *field, struct slice value);

/* A null slice takes the default away. */
void field_set_default(struct field *field, struct slice value);

static inline struct slice field_default(const struct field *field)
{
    return field->default_value ? slice_of(field->default_value, field->default_size) : SLICE_NULL;
}

/* The bytes of one value; 0 for booleans, bytes and nested types. */
size_t field_width(const struct field *field);

/* Searches `root` and all below it, but not successors. NULL if there is none. */
const struct field *field_find(const struct field *root, int32_t id);

/* The number of fields, `field` included, that are not nested. */
size_t field_leaf_count(const struct field *field);

#define FIELD_TYPE_TEXT_BYTES 32

/* A type that is not nested, as Iceberg spells it: "long", "decimal(12, 2)", "fixed[4]". */
void field_format_type(const struct field *field, char out[FIELD_TYPE_TEXT_BYTES]);

/* Sets the type and its parameters from that spelling, in any case and with any spacing. */
MUST_USE bool field_parse_type(struct field *field, struct slice text, struct error *err);

struct schema *schema_new(int32_t id, int32_t last_field_id);
struct schema *schema_copy(const struct schema *schema);
void schema_free(struct schema *schema);
