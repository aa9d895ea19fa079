/* A schema and its references, from their texts. */
#include "base/suggestion.h"
#include "format/avro/defaults.h"
#include "format/avro/language.h"
#include "format/avro/parser.h"
#include "format/json/real.h"

#define SUGGESTED_TYPES_MAX 200

static void hint_at_type(const struct parser *parser, const char *full_name)
{
    const char *dot = strrchr(full_name, '.');
    const char *name = dot ? dot + 1 : full_name;
    error_hint(parser->err, "define it here, or in a schema that this one refers to");
    if (strlen(name) > AVRO_NAME_BYTES_MAX)
        return;
    struct suggestion suggestion = suggestion_for(name);
    for (enum avro_kind kind = AVRO_NULL; kind <= AVRO_STRING; kind++)
        suggestion_consider(&suggestion, avro_kind_name(kind));
    const char *meant = suggestion.nearest;
    for (size_t i = 0; i < MIN(parser->schema->types.count, SUGGESTED_TYPES_MAX); i++) {
        const struct avro_type *type = parser->schema->types.items[i];
        if (avro_is_named(type) && type->json)
            suggestion_consider(&suggestion, type->name);
        if (type->json && suggestion.nearest == type->name)
            meant = type->full_name;
    }
    if (meant)
        error_hint(parser->err, "did you mean \"%s\"?", meant);
}

/* Printing defines each type where it is first used, which may lie deeper than the text had it. */
static bool is_printable(const struct avro_type *type, size_t depth, struct map *seen)
{
    if (depth > AVRO_TYPE_DEPTH_MAX)
        return false;
    if (type->imported || map_get(seen, MAP_KEY(type)))
        return true;
    map_put(seen, MAP_KEY(type), seen);
    for (size_t i = 0; type->kind != AVRO_ENUM && i < type->member_count; i++) {
        if (!is_printable(type->members[i].type, depth + 1, seen))
            return false;
    }
    return type->item == NULL || is_printable(type->item, depth + 1, seen);
}

static bool check_promises(const struct parser *parser)
{
    for (size_t i = 0; i < parser->promises.count; i++) {
        const struct promise *promise = &parser->promises.items[i];
        if (promise->type->json == NULL) {
            error_set(parser->err, ERROR_INVALID, "at %s: the type \"%s\" is not defined",
                      promise->place, promise->type->full_name);
            hint_at_type(parser, promise->type->full_name);
            return false;
        }
    }
    struct map seen = {0};
    bool ok = parser->promises.count == 0 || is_printable(parser->schema->root, 1, &seen);
    map_free(&seen);
    return ok || FAIL(parser->err, ERROR_INVALID,
                      "types may be nested %d deep, each counted where it is first used",
                      AVRO_TYPE_DEPTH_MAX);
}

/* This waits until all the types are whole, since a default may be of the record that it is in. */
static bool check_defaults(struct parser *parser, size_t first_type)
{
    size_t budget = AVRO_DEFAULT_VALUES_MAX;
    for (size_t i = first_type; i < parser->schema->types.count; i++) {
        const struct avro_type *type = parser->schema->types.items[i];
        for (size_t k = 0; k < type->member_count; k++) {
            const struct avro_member *field = &type->members[k];
            if (field->default_value && !avro_default_check(field, &budget, parser->err)) {
                error_wrap(parser->err, "field \"%s\" of %s", field->name.data, type->full_name);
                return false;
            }
        }
    }
    return true;
}

/* Java's parser takes comments, so schema files have them. Blanking keeps lines and columns. */
static void blank_comments(char *text, size_t size)
{
    for (size_t i = 0; i + 1 < size; i++) {
        if (text[i] == '"') {
            for (i++; i < size && text[i] != '"'; i++)
                i += text[i] == '\\';
        } else if (text[i] == '/' && (text[i + 1] == '/' || text[i + 1] == '*')) {
            bool block = text[i + 1] == '*';
            const char *end = memmem(text + i + 2, size - i - 2, block ? "*/" : "\n", 1U + block);
            if (block && end == NULL)
                return;
            size_t stop = end ? (size_t)(end - text) + 1 + block : size;
            for (; i < stop; i++)
                text[i] = text[i] == '\n' ? '\n' : ' ';
            i--;
        }
    }
}

static json_t *load(struct parser *parser, struct slice text)
{
    char *copy = mem_copy(text.data, text.size);
    blank_comments(copy, text.size);
    json_error_t fault;
    json_t *json = json_loadb(copy, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    free(copy);
    if (json)
        jansson_append(parser->schema->documents, json);
    else
        error_set(parser->err, ERROR_INVALID, "line %d, column %d: %s", fault.line, fault.column,
                  fault.text);
    return json;
}

static bool parse_document(struct parser *parser, struct slice text)
{
    const json_t *json = load(parser, text);
    size_t first_type = parser->schema->types.count;
    parser->promises.count = 0;
    parser->schema->root = json ? parser_read(parser, json) : NULL;
    return parser->schema->root && check_promises(parser) &&
           (!parser->strict || check_defaults(parser, first_type));
}

bool avro_parse(const struct schema_source *source, struct writer_schema **out, struct error *err)
{
    real_prepare();
    struct avro_schema *schema = mem_zeroed(1, sizeof *schema);
    schema->base.language = &AVRO_LANGUAGE;
    schema->documents = json_array();
    struct parser parser = {.schema = schema, .importing = true, .err = err};
    bool ok = true;
    for (size_t i = 0; ok && i < source->reference_count; i++) {
        ok = parse_document(&parser, source->references[i].text);
        if (!ok)
            error_wrap(err, "in the reference \"%s\"", source->references[i].name);
    }
    parser.importing = false;
    parser.strict = !source->accepted;
    ok = ok && parse_document(&parser, source->text);
    map_free(&parser.named);
    VEC_FREE(&parser.promises);
    buf_free(&parser.place);
    *out = ok ? &schema->base : NULL;
    if (!ok)
        avro_free(&schema->base);
    return ok;
}
