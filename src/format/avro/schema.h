/* A parsed Avro schema: a graph of types, which has cycles where records are recursive. Nothing
 * changes once parsing has ended. */
#pragma once

#include "base/jansson.h"
#include "base/map.h"
#include "format/avro/limits.h"
#include "format/typed/language.h"

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING, /* the last that is primitive */
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_FIXED,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
};

enum avro_logical {
    LOGICAL_NONE,
    LOGICAL_DECIMAL,
    LOGICAL_BIG_DECIMAL,
    LOGICAL_UUID,
    LOGICAL_DURATION,
    LOGICAL_TEMPORAL,
    LOGICAL_WKB,
    LOGICAL_MAP,
};

/* A logical type on one kind of type. */
struct avro_annotation {
    const char *name;
    enum avro_kind kind;
    enum avro_logical logical;
    enum type column;
    enum meaning meaning;
    unsigned decimals; /* of a second: 3 for milliseconds */
    uint32_t size;     /* that a fixed must have, or 0 */
};

/* A record's field, an enum's symbol or a union's branch. */
struct avro_member {
    struct slice name; /* followed by a NUL */
    const struct avro_type *type;
    const json_t *json;          /* of a field */
    const json_t *default_value; /* NULL if there is none */
};

struct avro_type {
    enum avro_kind kind;
    const json_t *json; /* its definition; NULL for a primitive that is only named */

    const char *full_name; /* for a type with no name, the word for its kind */
    const char *name;      /* the part after the last dot */
    const char *space;     /* the part before it, or "" */
    bool imported;         /* defined by a reference */
    bool complete;         /* false while its definition is being parsed */

    enum avro_logical logical;
    const struct avro_annotation *annotation; /* NULL if the logical type is absent or invalid */
    uint32_t precision;
    uint32_t scale;

    uint32_t size;                /* of a fixed */
    size_t symbol_bytes_max;      /* of an enum */
    const struct avro_type *item; /* of an array or a map */
    struct avro_member *members;
    size_t member_count;
    struct map by_name; /* the members; a branch goes by its type's full name */
};

struct avro_schema {
    struct writer_schema base;
    const struct avro_type *root;
    struct arena arena;
    json_t *documents; /* an array of the texts that the types point into */
    VEC(struct avro_type *) types;
};

static inline const struct avro_schema *avro_schema_of(const struct writer_schema *schema)
{
    return (const struct avro_schema *)schema;
}

const char *avro_kind_name(enum avro_kind kind);

static inline bool avro_is_named(const struct avro_type *type)
{
    return type->kind >= AVRO_RECORD && type->kind <= AVRO_FIXED;
}

static inline const struct avro_member *avro_member_find(const struct avro_type *type,
                                                         struct slice name)
{
    return map_get(&type->by_name, name);
}

/* A union's branch of type null, or NULL. */
const struct avro_member *avro_null_branch(const struct avro_type *type);

/* The number of a union's other branches. */
size_t avro_value_branch_count(const struct avro_type *type);

/* A null slice if `string` is anything else. */
static inline struct slice avro_text_of(const json_t *string)
{
    return slice_of(json_string_value(string), json_string_length(string));
}

/* Appends the full name that an alias of a named type stands for. */
void avro_put_alias(struct buf *out, const struct avro_type *type, const json_t *alias);

/* Sets the logical type that the definition asks for, if that is valid. */
void avro_annotate(struct avro_type *type);

MUST_USE bool avro_parse(const struct schema_source *source, struct writer_schema **out,
                         struct error *err);
void avro_free(struct writer_schema *schema);
void avro_print(const struct writer_schema *schema, enum schema_form form, struct buf *out);
void avro_compare(const struct writer_schema *reader, const struct writer_schema *writer,
                  incompatibilities *out);
