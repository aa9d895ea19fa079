/* A version is stored as JSON:
 *
 *   {"version": 1, "format": "json", "id": 3, "last-field-id": 107, "fields": [FIELD, …]}
 *
 * A FIELD has "id", "name" and "type", and where they apply "stored-name", "source" (in base64),
 * "required", "declared", "fields" and "successor". */
#include "table/version.h"

#include "base/text.h"

#include <jansson.h>

#define STORED_VERSION 1

static const char *const FORMAT_NAMES[] = {[FORMAT_JSON] = "json", [FORMAT_BYTES] = "bytes"};

static const struct {
    int32_t id;
    const char *name;
    enum type type;
    bool required;
} OWN_FIELDS[OWN_COUNT] = {
    [OWN_PARTITION] = {1, "kafka_partition", TYPE_INT, true},
    [OWN_OFFSET] = {2, "kafka_offset", TYPE_LONG, true},
    [OWN_TIMESTAMP] = {3, "kafka_timestamp", TYPE_TIMESTAMPTZ, false},
    [OWN_KEY] = {4, "kafka_key", TYPE_BINARY, false},
    [OWN_HEADERS] = {5, "kafka_headers", TYPE_LIST, false},
    [OWN_VALUE] = {6, "kafka_value", TYPE_BINARY, false},
    [OWN_RESCUED] = {7, "_rescued", TYPE_STRING, false},
    [OWN_SEQUENCE] = {HIDDEN_FIELD_ID_MIN, "_tarn_sequence", TYPE_LONG, true},
    [OWN_LAYOUT] = {HIDDEN_FIELD_ID_MIN + 1, "_tarn_layout", TYPE_BINARY, false},
    [OWN_RESIDUAL] = {HIDDEN_FIELD_ID_MIN + 2, "_tarn_residual", TYPE_BINARY, false},
    [OWN_MARKS] = {HIDDEN_FIELD_ID_MIN + 3, "_tarn_marks", TYPE_BINARY, false},
};

int32_t version_own_id(enum own_column column)
{
    return OWN_FIELDS[column].id;
}

struct field *version_own_field(enum own_column column)
{
    struct field *field =
        field_new(OWN_FIELDS[column].id, OWN_FIELDS[column].name, OWN_FIELDS[column].type);
    field->required = OWN_FIELDS[column].required;
    if (column == OWN_HEADERS) {
        struct field *header = field_add_child(field, field_new(8, "element", TYPE_STRUCT));
        field_add_child(header, field_new(9, "key", TYPE_STRING));
        field_add_child(header, field_new(10, "value", TYPE_BINARY));
    }
    return field;
}

bool version_shows(const struct version *version, enum own_column column)
{
    if (column == OWN_RESCUED)
        return version->format == FORMAT_JSON || version->value->root->child_count > 0;
    return !field_id_is_hidden(OWN_FIELDS[column].id);
}

struct version *version_new(enum value_format format, struct schema *value)
{
    struct version *version = mem_alloc(sizeof *version);
    *version = (struct version){1, format, value, schema_copy(value)};
    for (enum own_column column = 0; column < OWN_COUNT; column++) {
        if (version_shows(version, column))
            field_add_child(version->columns->root, version_own_field(column));
    }
    return version;
}

struct version *version_first(void)
{
    return version_new(FORMAT_JSON, schema_new(0, OWN_FIELD_ID_MAX));
}

struct version *version_undecoded(void)
{
    return version_new(FORMAT_BYTES, schema_new(0, OWN_FIELD_ID_MAX));
}

struct version *version_retain(struct version *version)
{
    atomic_fetch_add(&version->holders, 1);
    return version;
}

void version_release(struct version *version)
{
    if (version == NULL || atomic_fetch_sub(&version->holders, 1) > 1)
        return;
    schema_free(version->columns);
    schema_free(version->value);
    free(version);
}

static json_t *encode_children(const struct field *parent);

static json_t *encode_field(const struct field *field)
{
    char type[FIELD_TYPE_TEXT_BYTES];
    field_format_type(field, type);
    json_t *out = json_pack("{si ss ss}", "id", field->id, "name", field->name, "type", type);
    ASSERT(out != NULL);
    if (strcmp(field->stored_name, field->name) != 0)
        json_object_set_new(out, "stored-name", json_string(field->stored_name));
    if (!slice_equal(field_source(field), slice_of_text(field->name))) {
        struct buf source = {0};
        text_put_base64(&source, field_source(field));
        json_object_set_new(out, "source", json_string(buf_text(&source)));
        buf_free(&source);
    }
    if (field->required)
        json_object_set_new(out, "required", json_true());
    if (field->declared)
        json_object_set_new(out, "declared", json_true());
    if (field->child_count > 0)
        json_object_set_new(out, "fields", encode_children(field));
    if (field->successor)
        json_object_set_new(out, "successor", encode_field(field->successor));
    return out;
}

static json_t *encode_children(const struct field *parent)
{
    json_t *out = json_array();
    for (size_t i = 0; i < parent->child_count; i++)
        json_array_append_new(out, encode_field(parent->children[i]));
    return out;
}

char *version_encode(const struct version *version)
{
    json_t *object =
        json_pack("{si ss si si so}", "version", STORED_VERSION, "format",
                  FORMAT_NAMES[version->format], "id", version_id(version), "last-field-id",
                  version->value->last_field_id, "fields", encode_children(version->value->root));
    char *text = json_dumps(object, JSON_COMPACT);
    ASSERT(text != NULL);
    json_decref(object);
    return text;
}

static bool decode_children(json_t *array, struct field *parent);

static bool decode_type(const char *text, struct field *field)
{
    size_t count = field->child_count;
    for (field->type = TYPE_STRUCT; field->type <= TYPE_MAP; field->type++) {
        if (strcmp(text, type_name(field->type)) == 0)
            return field->type == TYPE_STRUCT ? count > 0
                                              : count == (field->type == TYPE_LIST ? 1 : 2);
    }
    struct error ignored;
    return count == 0 && field_parse_type(field, slice_of_text(text), &ignored);
}

static bool decode_source(const char *text, struct field *field)
{
    struct buf source = {0};
    bool ok = text_parse_base64(slice_of_text(text), &source);
    field_set_source(field, buf_slice(&source));
    buf_free(&source);
    return ok;
}

/* NULL if it is malformed. */
static struct field *decode_field(json_t *object)
{
    int id;
    int required = 0;
    int declared = 0;
    const char *name;
    const char *type;
    const char *stored_name = NULL;
    const char *source = NULL;
    json_t *children = NULL;
    json_t *successor = NULL;
    if (json_unpack(object, "{si ss ss s?s s?s s?b s?b s?o s?o}", "id", &id, "name", &name, "type",
                    &type, "stored-name", &stored_name, "source", &source, "required", &required,
                    "declared", &declared, "fields", &children, "successor", &successor) != 0)
        return NULL;
    struct field *field = field_new(id, name, TYPE_STRUCT);
    field->required = required;
    field->declared = declared;
    if (stored_name) {
        free(field->stored_name);
        field->stored_name = mem_copy_text(stored_name);
    }
    field->successor = successor ? decode_field(successor) : NULL;
    if (decode_children(children, field) && decode_type(type, field) &&
        (source == NULL || decode_source(source, field)) && (!successor || field->successor))
        return field;
    field_free(field);
    return NULL;
}

static bool decode_children(json_t *array, struct field *parent)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        struct field *child = decode_field(json_array_get(array, i));
        if (child == NULL)
            return false;
        field_add_child(parent, child);
    }
    return true;
}

static bool decode_object(json_t *object, struct version **out)
{
    const char *format_name;
    int id;
    int last_field_id;
    json_t *fields;
    if (json_unpack(object, "{ss si si so}", "format", &format_name, "id", &id, "last-field-id",
                    &last_field_id, "fields", &fields) != 0)
        return false;
    enum value_format format = 0;
    while (format < ARRAY_COUNT(FORMAT_NAMES) && strcmp(format_name, FORMAT_NAMES[format]) != 0)
        format++;
    struct schema *value = schema_new(id, last_field_id);
    if (format == ARRAY_COUNT(FORMAT_NAMES) || !decode_children(fields, value->root)) {
        schema_free(value);
        return false;
    }
    *out = version_new(format, value);
    return true;
}

bool version_decode(struct slice text, struct version **out, struct error *err)
{
    json_t *object = json_loadb((const char *)text.data, text.size, 0, NULL);
    json_int_t stored_version = json_integer_value(json_object_get(object, "version"));
    bool ok;
    if (stored_version > STORED_VERSION)
        ok = FAIL(err, ERROR_UNSUPPORTED, "schema format version %lld is newer than this Tarn",
                  stored_version);
    else
        ok = decode_object(object, out) || FAIL(err, ERROR_CORRUPT, "a stored schema is damaged");
    json_decref(object);
    return ok;
}
