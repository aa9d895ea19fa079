#include "protocol/registry/exchange.h"

#include "base/text.h"
#include "base/utf8.h"
#include "schema/annotations.h"
#include "schema/languages.h"
#include "schema/limits.h"

#include <ctype.h>
#include <strings.h>

bool exchange_flag(const struct exchange *exchange, const char *name)
{
    const char *value = http_request_query(exchange->request, name);
    return value && strcasecmp(value, "true") == 0;
}

static bool read_number(struct exchange *exchange, const char *name, int64_t least, int64_t *out)
{
    const char *text = http_request_query(exchange->request, name);
    return text == NULL || text[0] == 0 ||
           (text_parse_integer(slice_of_text(text), out) && *out >= least && *out <= INT32_MAX) ||
           REFUSE(&exchange->call, REGISTRY_BAD_REQUEST, "\"%s\" is no valid %s", text, name);
}

bool exchange_page(struct exchange *exchange, struct meta_query *query)
{
    int64_t offset = 0;
    int64_t limit = -1;
    if (!read_number(exchange, "offset", 0, &offset) ||
        !read_number(exchange, "limit", INT32_MIN, &limit))
        return false;
    query->offset = (int32_t)offset;
    query->limit = limit > 0 && limit <= REGISTRY_PAGE_ITEMS_MAX ? (int32_t)limit
                                                                 : REGISTRY_PAGE_ITEMS_MAX + 1;
    return true;
}

bool exchange_list(struct exchange *exchange, struct meta_query query,
                   json_t *(*render)(const struct meta_version *))
{
    struct registry_call *call = &exchange->call;
    struct meta_versions found;
    query.deleted |= exchange_flag(exchange, "deleted");
    if (!exchange_page(exchange, &query) ||
        !meta_list_versions(call->meta, &query, call->arena, &found, &call->err))
        return false;
    if (found.count > REGISTRY_PAGE_ITEMS_MAX)
        return REFUSE(call, REGISTRY_BAD_REQUEST,
                      "the list has more than %d items; ask for it with offset and limit",
                      REGISTRY_PAGE_ITEMS_MAX);
    exchange->reply = json_array();
    for (size_t i = 0; i < found.count; i++)
        jansson_append(exchange->reply, render(&found.items[i]));
    return true;
}

json_t *render_subject(const struct meta_version *version)
{
    return json_string(version->subject);
}

const char *exchange_prefix(const struct exchange *exchange)
{
    const char *prefix = http_request_query(exchange->request, "subjectPrefix");
    if (prefix == NULL)
        return "";
    return strncmp(prefix, ":.:", 3) == 0 || strncmp(prefix, ":*:", 3) == 0 ? prefix + 3 : prefix;
}

/* A format that means nothing for the schema's language is ignored, as in Confluent's. */
bool exchange_format(struct exchange *exchange, struct meta_schema *schema)
{
    const char *format = http_request_query(exchange->request, "format");
    if (format == NULL)
        return true;
    if (schema->language == LANGUAGE_PROTOBUF && strcasecmp(format, "serialized") == 0)
        return registry_print(&exchange->call, schema, SCHEMA_SERIALIZED, &schema->text);
    if (schema->language == LANGUAGE_AVRO && strcasecmp(format, "resolved") == 0)
        return registry_print(&exchange->call, schema, SCHEMA_RESOLVED, &schema->text);
    return true;
}

static json_t *render_links(const struct meta_schema *schema)
{
    json_t *links = schema->link_count > 0 ? json_array() : NULL;
    for (size_t i = 0; i < schema->link_count; i++) {
        const struct meta_link *link = &schema->links[i];
        jansson_append(links, json_pack("{ss ss si}", "name", link->name, "subject", link->subject,
                                        "version", link->version));
    }
    return links;
}

json_t *render_entry(const struct registry_entry *entry)
{
    const struct meta_version *version = &entry->version;
    const struct meta_schema *schema = &entry->schema;
    char guid[UUID_TEXT_BYTES];
    uuid_format(schema->guid, guid);
    bool placed = version->subject != NULL;
    // clang-format off
    return json_pack("{ss* so* si ss ss so* so* so* ss% so* so*}",
        "subject", version->subject,
        "version", placed ? json_integer(version->number) : NULL,
        "id", schema->id,
        "guid", guid,
        "schemaType", language_name(schema->language),
        "references", render_links(schema),
        "metadata", annotation_parse(schema->metadata),
        "ruleSet", annotation_parse(schema->rules),
        "schema", (const char *)schema->text.data, schema->text.size,
        "ts", placed ? json_integer(version->time_ms) : NULL,
        "deleted", placed ? json_boolean(version->deleted) : NULL);
    // clang-format on
}

bool exchange_reply_entry(struct exchange *exchange, struct registry_entry *entry)
{
    if (!exchange_format(exchange, &entry->schema))
        return false;
    exchange->reply = render_entry(entry);
    return exchange->reply || FAIL(&exchange->call.err, ERROR_CORRUPT,
                                   "the stored schema %d is not UTF-8", entry->schema.id);
}

bool parse_guid(const char *text, struct uuid *out)
{
    *out = (struct uuid){0};
    size_t count = 0;
    for (; *text; text++) {
        int digit = tolower((unsigned char)*text);
        if (digit == '-')
            continue;
        if (!isxdigit(digit) || count == 2 * sizeof out->bytes)
            return false;
        uint8_t *byte = &out->bytes[count++ / 2];
        *byte = (uint8_t)(*byte << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10));
    }
    return count == 2 * sizeof out->bytes;
}

json_t *render_text(const char *text)
{
    struct buf repaired = {0};
    utf8_repair(slice_of_text(text), &repaired);
    json_t *result = json_string(buf_text(&repaired));
    buf_free(&repaired);
    return result;
}
