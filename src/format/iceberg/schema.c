#include "format/iceberg/schema.h"

#include "base/jansson.h"
#include "format/iceberg/default.h"

static json_t *type_json(const struct field *field);

static json_t *fields_json(const struct field *parent)
{
    json_t *fields = json_array();
    for (size_t i = 0; i < parent->child_count; i++) {
        const struct field *field = parent->children[i];
        json_t *json = json_pack("{si ss sb so}", "id", field->id, "name", field->name, "required",
                                 field->required, "type", type_json(field));
        if (field->default_value) {
            jansson_set(json, "initial-default", iceberg_default_json(field));
            jansson_set(json, "write-default", iceberg_default_json(field));
        }
        jansson_append(fields, json);
    }
    return fields;
}

static json_t *list_json(const struct field *element)
{
    return json_pack("{ss si so sb}", "type", "list", "element-id", element->id, "element",
                     type_json(element), "element-required", element->required);
}

static json_t *map_json(const struct field *key, const struct field *value)
{
    return json_pack("{ss si so si so sb}", "type", "map", "key-id", key->id, "key", type_json(key),
                     "value-id", value->id, "value", type_json(value), "value-required",
                     value->required);
}

static json_t *type_json(const struct field *field)
{
    if (field->type == TYPE_STRUCT)
        return json_pack("{ss so}", "type", "struct", "fields", fields_json(field));
    if (field->type == TYPE_LIST)
        return list_json(field->children[0]);
    if (field->type == TYPE_MAP)
        return map_json(field->children[0], field->children[1]);
    char text[FIELD_TYPE_TEXT_BYTES];
    field_format_type(field, text);
    return json_string(text);
}

json_t *iceberg_schema_json(const struct schema *schema)
{
    return json_pack("{ss si so}", "type", "struct", "schema-id", schema->id, "fields",
                     fields_json(schema->root));
}
