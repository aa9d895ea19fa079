/* A schema as text, with attributes in the order that Java's library gives them, which is how
 * Confluent's registry keeps them. The normalized form also sorts properties and aliases, and
 * spells each default as a value of its type. Types that references define are only named. */
#include "format/avro/defaults.h"
#include "format/json/number.h"
#include "format/json/scan.h"

#include <math.h>
#include <strings.h>

struct printer {
    struct buf *out;
    bool normalized;
    bool resolved; /* types that references define are spelled out too */
    size_t depth;
    struct map printed; /* the named types, by address */
};

typedef VEC(const char *) words;

/* Attributes that are not properties. Each list ends in NULL. */
static const char *const OF_TYPES[] = {"type",   "name",    "namespace", "doc",  "fields", "items",
                                       "values", "symbols", "aliases",   "size", NULL};
static const char *const OF_FIELDS[] = {"name", "type", "doc", "default", "order", "aliases", NULL};

static void put_type(struct printer *printer, const struct avro_type *type, const char *space);

static bool is_listed(const char *const *list, const char *word)
{
    while (*list && strcmp(*list, word) != 0)
        list++;
    return *list != NULL;
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void put_word(struct printer *printer, const char *word)
{
    json_put_string(printer->out, slice_of_text(word));
}

static void put_comma(struct printer *printer)
{
    uint8_t last = printer->out->data[printer->out->size - 1];
    if (last != '{' && last != '[')
        buf_put_byte(printer->out, ',');
}

static void put_key(struct printer *printer, const char *key)
{
    put_comma(printer);
    put_word(printer, key);
    buf_put_byte(printer->out, ':');
}

static void put_real(struct printer *printer, double value)
{
    if (!isfinite(value)) {
        put_word(printer, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    uint8_t *start = buf_reserve(printer->out, NUMBER_ROOM);
    printer->out->size += (size_t)(number_put_double(start, value, DIALECT_JAVA) - start);
}

static words keys_of(const struct printer *printer, const json_t *object)
{
    words keys = {0};
    for (void *entry = json_object_iter((json_t *)object); entry;
         entry = json_object_iter_next((json_t *)object, entry))
        VEC_PUSH(&keys, json_object_iter_key(entry));
    if (printer->normalized)
        VEC_SORT(&keys, compare_words);
    return keys;
}

static void put_json(struct printer *printer, const json_t *value)
{
    if (json_is_object(value)) {
        words keys = keys_of(printer, value);
        buf_put_byte(printer->out, '{');
        for (size_t i = 0; i < keys.count; i++) {
            put_key(printer, keys.items[i]);
            put_json(printer, json_object_get(value, keys.items[i]));
        }
        buf_put_byte(printer->out, '}');
        VEC_FREE(&keys);
    } else if (json_is_array(value)) {
        buf_put_byte(printer->out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            put_comma(printer);
            put_json(printer, json_array_get(value, i));
        }
        buf_put_byte(printer->out, ']');
    } else if (json_is_string(value)) {
        json_put_string(printer->out, avro_text_of(value));
    } else if (json_is_real(value)) {
        put_real(printer, json_real_value(value));
    } else if (json_is_integer(value)) {
        buf_printf(printer->out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else {
        buf_put_text(printer->out, json_is_null(value)   ? "null"
                                   : json_is_true(value) ? "true"
                                                         : "false");
    }
}

static void put_attribute(struct printer *printer, const json_t *owner, const char *key)
{
    const json_t *value = json_object_get(owner, key);
    if (value) {
        put_key(printer, key);
        put_json(printer, value);
    }
}

static void put_text_attribute(struct printer *printer, const json_t *owner, const char *key)
{
    if (json_is_string(json_object_get(owner, key)))
        put_attribute(printer, owner, key);
}

static void put_properties(struct printer *printer, const json_t *owner,
                           const char *const *reserved, const char *const *printed)
{
    words keys = keys_of(printer, owner);
    for (size_t i = 0; i < keys.count; i++) {
        if (!is_listed(reserved, keys.items[i]) && !is_listed(printed, keys.items[i]))
            put_attribute(printer, owner, keys.items[i]);
    }
    VEC_FREE(&keys);
}

/* Normalizing puts a logical type before the other properties. */
static void put_type_properties(struct printer *printer, const struct avro_type *type)
{
    const char *printed[4] = {0};
    if (type->kind == AVRO_ENUM) {
        printed[0] = "default";
    } else if (printer->normalized && type->annotation) {
        printed[0] = "logicalType";
        printed[1] = type->precision > 0 ? "precision" : NULL;
        printed[2] = type->scale > 0 ? "scale" : NULL;
        for (size_t i = 0; printed[i]; i++)
            put_attribute(printer, type->json, printed[i]);
    }
    put_properties(printer, type->json, OF_TYPES, printed);
}

/* `type` is NULL for a field's. */
static void put_aliases(struct printer *printer, const json_t *owner, const struct avro_type *type)
{
    const json_t *given = json_object_get(owner, "aliases");
    if (json_array_size(given) == 0)
        return;
    struct map seen = {0};
    words names = {0};
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *alias = json_string_value(json_array_get(given, i));
        size_t space = type ? strlen(type->space) : 0;
        const char *dot = type ? strrchr(alias, '.') : NULL;
        if (dot && (size_t)(dot - alias) == space && strncmp(alias, type->space, space) == 0)
            alias = dot + 1;
        if (map_get(&seen, slice_of_text(alias)) == NULL) {
            map_put(&seen, slice_of_text(alias), &seen);
            VEC_PUSH(&names, alias);
        }
    }
    if (printer->normalized)
        VEC_SORT(&names, compare_words);
    put_key(printer, "aliases");
    buf_put_byte(printer->out, '[');
    for (size_t i = 0; i < names.count; i++) {
        put_comma(printer);
        put_word(printer, names.items[i]);
    }
    buf_put_byte(printer->out, ']');
    VEC_FREE(&names);
    map_free(&seen);
}

static void put_default(struct printer *printer, const struct avro_member *field)
{
    bool is_real = field->type->kind == AVRO_FLOAT || field->type->kind == AVRO_DOUBLE;
    double real;
    if (is_real && (printer->normalized || json_is_string(field->default_value)) &&
        avro_default_real(field->default_value, &real)) {
        put_key(printer, "default");
        put_real(printer, real);
    } else {
        put_attribute(printer, field->json, "default");
    }
}

static void put_field(struct printer *printer, const struct avro_member *field, const char *space)
{
    buf_put_text(printer->out, "{\"name\":");
    json_put_string(printer->out, field->name);
    put_key(printer, "type");
    put_type(printer, field->type, space);
    put_text_attribute(printer, field->json, "doc");
    put_default(printer, field);
    const char *order = json_string_value(json_object_get(field->json, "order"));
    if (order && strcasecmp(order, "ascending") != 0) {
        put_key(printer, "order");
        put_word(printer, strcasecmp(order, "ignore") == 0 ? "ignore" : "descending");
    }
    put_aliases(printer, field->json, NULL);
    put_properties(printer, field->json, OF_FIELDS, OF_FIELDS);
    buf_put_byte(printer->out, '}');
}

static void put_members(struct printer *printer, const struct avro_type *type, const char *space)
{
    buf_put_byte(printer->out, '[');
    for (size_t i = 0; i < type->member_count; i++) {
        put_comma(printer);
        if (type->kind == AVRO_RECORD)
            put_field(printer, &type->members[i], space);
        else
            put_type(printer, type->members[i].type, space);
    }
    buf_put_byte(printer->out, ']');
}

static void put_definition(struct printer *printer, const struct avro_type *type, const char *space)
{
    put_key(printer, "name");
    put_word(printer, type->name);
    if (strcmp(type->space, space) != 0) {
        put_key(printer, "namespace");
        put_word(printer, type->space);
    }
    if (!printer->normalized || json_string_length(json_object_get(type->json, "doc")) > 0)
        put_text_attribute(printer, type->json, "doc");
    if (type->kind == AVRO_RECORD) {
        put_key(printer, "fields");
        put_members(printer, type, type->space);
    } else if (type->kind == AVRO_ENUM) {
        put_attribute(printer, type->json, "symbols");
        put_text_attribute(printer, type->json, "default");
    } else {
        put_attribute(printer, type->json, "size");
    }
}

static bool has_properties(const json_t *json)
{
    size_t reserved = 0;
    for (size_t i = 0; OF_TYPES[i]; i++)
        reserved += json_object_get(json, OF_TYPES[i]) != NULL;
    return json_object_size(json) > reserved;
}

/* Whether a name is all that there is to print. */
static bool put_name(struct printer *printer, const struct avro_type *type, const char *space)
{
    if (!avro_is_named(type)) {
        bool bare = type->kind <= AVRO_STRING && !has_properties(type->json);
        if (bare)
            put_word(printer, type->name);
        return bare;
    }
    /* References can chain types far deeper than one text may nest them. */
    bool inlines = printer->resolved && printer->depth <= AVRO_TYPE_DEPTH_MAX;
    if ((!type->imported || inlines) && map_get(&printer->printed, MAP_KEY(type)) == NULL) {
        map_put(&printer->printed, MAP_KEY(type), printer);
        return false;
    }
    bool could_mislead = false;
    for (enum avro_kind kind = AVRO_NULL; kind < AVRO_UNION; kind++)
        could_mislead |= strcmp(type->name, avro_kind_name(kind)) == 0;
    put_word(printer,
             could_mislead || strcmp(type->space, space) != 0 ? type->full_name : type->name);
    return true;
}

static void put_kind(struct printer *printer, const struct avro_type *type, const char *space)
{
    if (type->kind == AVRO_UNION) {
        put_members(printer, type, space);
        return;
    }
    if (put_name(printer, type, space))
        return;
    buf_put_byte(printer->out, '{');
    put_attribute(printer, type->json, "type");
    if (avro_is_named(type)) {
        put_definition(printer, type, space);
    } else if (type->item) {
        put_key(printer, type->kind == AVRO_ARRAY ? "items" : "values");
        put_type(printer, type->item, space);
    }
    put_type_properties(printer, type);
    if (avro_is_named(type))
        put_aliases(printer, type->json, type);
    buf_put_byte(printer->out, '}');
}

static void put_type(struct printer *printer, const struct avro_type *type, const char *space)
{
    printer->depth++;
    put_kind(printer, type, space);
    printer->depth--;
}

void avro_print(const struct writer_schema *schema, enum schema_form form, struct buf *out)
{
    struct printer printer = {
        .out = out, .normalized = form == SCHEMA_NORMALIZED, .resolved = form == SCHEMA_RESOLVED};
    put_type(&printer, avro_schema_of(schema)->root, "");
    map_free(&printer.printed);
}
