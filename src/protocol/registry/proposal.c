#include "protocol/registry/exchange.h"

#include "schema/languages.h"
#include "schema/limits.h"

/* Other members are passed over, as Confluent's registry does, so that a reply can be sent back. */
static const char *const LACKING[] = {"schemaTagsToAdd", "schemaTagsToRemove",
                                      "propagateSchemaTags"};

/* NULL for a null too. */
static json_t *member(json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool read_text(struct exchange *exchange, const char *key, const char **out)
{
    json_t *value = member(exchange->body, key);
    if (json_is_string(value))
        *out = json_string_value(value);
    return value == NULL || json_is_string(value) ||
           REFUSE(&exchange->call, REGISTRY_BAD_SCHEMA, "\"%s\" must be a string", key);
}

/* -1, 0 or more. */
static bool read_number(json_t *value, int32_t *out)
{
    json_int_t number = json_integer_value(value);
    *out = (int32_t)number;
    return value == NULL || (json_is_integer(value) && number >= -1 && number <= INT32_MAX);
}

static bool read_link(struct registry_call *call, json_t *reference, size_t index,
                      struct meta_link *out)
{
    const char *subject = json_string_value(member(reference, "subject"));
    out->name = json_string_value(member(reference, "name"));
    if (out->name == NULL || out->name[0] == 0 || strlen(out->name) > SUBJECT_BYTES_MAX ||
        subject == NULL || !read_number(member(reference, "version"), &out->version) ||
        out->version == 0)
        return REFUSE(call, REGISTRY_BAD_SCHEMA,
                      "invalid schema: references[%zu] needs a \"name\" of 1 to %d bytes, a "
                      "\"subject\" and a \"version\"",
                      index, SUBJECT_BYTES_MAX);
    return registry_name_subject(call, subject, &out->subject);
}

static bool read_links(struct exchange *exchange, struct registry_proposal *out)
{
    struct registry_call *call = &exchange->call;
    json_t *references = member(exchange->body, "references");
    if (references && !json_is_array(references))
        return REFUSE(call, REGISTRY_BAD_SCHEMA, "\"references\" must be a list");
    out->link_count = json_array_size(references);
    if (out->link_count > SCHEMA_REFERENCES_MAX)
        return REFUSE(call, REGISTRY_TOO_LARGE, "a schema may refer to %d others",
                      SCHEMA_REFERENCES_MAX);
    struct meta_link *links = arena_alloc(call->arena, out->link_count, sizeof *links);
    out->links = links;
    for (size_t i = 0; i < out->link_count; i++)
        if (!read_link(call, json_array_get(references, i), i, &links[i]))
            return false;
    return true;
}

static bool read_identity(struct exchange *exchange, struct registry_proposal *out)
{
    struct registry_call *call = &exchange->call;
    const char *guid_text = NULL;
    if (!read_number(member(exchange->body, "version"), &out->version))
        return REFUSE(call, REGISTRY_BAD_VERSION, "\"version\" must be from 1 to %d", INT32_MAX);
    if (!read_number(member(exchange->body, "id"), &out->id))
        return REFUSE(call, REGISTRY_BAD_SCHEMA, "\"id\" must be from 1 to %d", INT32_MAX);
    out->id = MAX(out->id, 0);
    if (!read_text(exchange, "guid", &guid_text))
        return false;
    if (guid_text == NULL || guid_text[0] == 0)
        return true;
    struct uuid *guid = arena_alloc(call->arena, 1, sizeof *guid);
    out->guid = guid;
    return parse_guid(guid_text, guid) ||
           REFUSE(call, REGISTRY_BAD_SCHEMA, "\"%s\" is not a GUID", guid_text);
}

bool exchange_proposal(struct exchange *exchange, struct registry_proposal *out)
{
    struct registry_call *call = &exchange->call;
    *out = (struct registry_proposal){
        .subject = exchange->subject,
        .metadata = member(exchange->body, "metadata"),
        .rules = member(exchange->body, "ruleSet"),
        .normalize = exchange_flag(exchange, "normalize"),
        .force = exchange_flag(exchange, "force"),
    };
    for (size_t i = 0; i < ARRAY_COUNT(LACKING); i++) {
        json_t *value = member(exchange->body, LACKING[i]);
        if (json_is_true(value) || json_array_size(value) > 0)
            return REFUSE(call, REGISTRY_NOT_PERMITTED,
                          "this registry does not take \"%s\"; write the tags into the schema",
                          LACKING[i]);
    }
    const char *text = "";
    const char *type = "";
    if (!read_text(exchange, "schema", &text) || !read_text(exchange, "schemaType", &type))
        return false;
    out->text = slice_of_text(text);
    if (!language_find(type[0] ? type : "AVRO", &out->language))
        return REFUSE(call, REGISTRY_BAD_SCHEMA,
                      "\"schemaType\" must be AVRO, PROTOBUF or JSON, not \"%s\"", type);
    return read_links(exchange, out) && read_identity(exchange, out);
}
