#include "protocol/registry/exchange.h"

#include "base/text.h"
#include "schema/languages.h"
#include "schema/limits.h"

/* Parameters of /schemas that would narrow the list. */
static const char *const LACKING_FILTERS[] = {"ruleType", "resourceType", "associationType",
                                              "lifecycle"};

static bool append_entry(struct exchange *exchange, json_t *list,
                         const struct meta_version *version)
{
    struct registry_call *call = &exchange->call;
    struct registry_entry entry = {.version = *version};
    if (!meta_read_schema(call->meta, version->id, NULL, call->arena, &entry.schema, &call->err))
        return false;
    if (entry.schema.id == 0)
        return true; /* it was deleted meanwhile */
    if (call->arena->bytes > REGISTRY_PAGE_BYTES_MAX)
        return REFUSE(
            call, REGISTRY_BAD_REQUEST,
            "these schemas take more than %zu MiB; ask for them with offset and limit=%zu",
            REGISTRY_PAGE_BYTES_MAX / MIB, json_array_size(list));
    if (!exchange_reply_entry(exchange, &entry))
        return false;
    jansson_append(list, exchange->reply);
    exchange->reply = NULL;
    return true;
}

bool schemas_list(struct exchange *exchange)
{
    struct registry_call *call = &exchange->call;
    for (size_t i = 0; i < ARRAY_COUNT(LACKING_FILTERS); i++) {
        const char *value = http_request_query(exchange->request, LACKING_FILTERS[i]);
        if (value && value[0])
            return REFUSE(call, REGISTRY_NOT_PERMITTED, "this registry cannot select by %s",
                          LACKING_FILTERS[i]);
    }
    struct meta_query query = {
        .listing = exchange_flag(exchange, "latestOnly") ? META_LIST_LATEST : META_LIST_VERSIONS,
        .subject = exchange_prefix(exchange),
        .deleted = exchange_flag(exchange, "deleted"),
    };
    if (!exchange_page(exchange, &query))
        return false;
    query.limit = MIN(query.limit, REGISTRY_PAGE_SCHEMAS_MAX);
    struct meta_versions found;
    bool ok = meta_list_versions(call->meta, &query, call->arena, &found, &call->err);
    json_t *list = json_array();
    for (size_t i = 0; ok && i < found.count; i++)
        ok = append_entry(exchange, list, &found.items[i]);
    exchange->reply = list;
    return ok;
}

bool schemas_list_types(struct exchange *exchange)
{
    exchange->reply = json_array();
    for (enum language_id id = 0; id < LANGUAGE_COUNT; id++)
        jansson_append(exchange->reply, json_string(language_name(id)));
    return true;
}

static bool find_by_id(struct exchange *exchange, struct meta_schema *out)
{
    const char *text = http_request_parameter(exchange->request, "id");
    int64_t id;
    if (!text_parse_integer(slice_of_text(text), &id) || id < 0 || id > INT32_MAX)
        return REFUSE(&exchange->call, REGISTRY_NO_SCHEMA, "Schema %s not found", text);
    return registry_schema(&exchange->call, &(struct schema_key){.id = (int32_t)id}, out);
}

static bool find_by_guid(struct exchange *exchange, struct meta_schema *out)
{
    const char *text = http_request_parameter(exchange->request, "guid");
    struct schema_key key = {.by_guid = true};
    if (!parse_guid(text, &key.guid))
        return REFUSE(&exchange->call, REGISTRY_NO_SCHEMA, "Schema %s not found", text);
    return registry_schema(&exchange->call, &key, out);
}

bool schemas_get(struct exchange *exchange)
{
    struct registry_entry entry = {0};
    return find_by_id(exchange, &entry.schema) && exchange_reply_entry(exchange, &entry);
}

bool schemas_get_by_guid(struct exchange *exchange)
{
    struct registry_entry entry = {0};
    return find_by_guid(exchange, &entry.schema) && exchange_reply_entry(exchange, &entry);
}

bool schemas_get_text(struct exchange *exchange)
{
    struct meta_schema schema;
    if (!find_by_id(exchange, &schema) || !exchange_format(exchange, &schema))
        return false;
    exchange->text = schema.text;
    return true;
}

bool schemas_list_ids(struct exchange *exchange)
{
    struct meta_schema schema;
    if (find_by_guid(exchange, &schema))
        exchange->reply = json_pack("[{ss si}]", "context", ".", "id", schema.id);
    else if (exchange->call.code == REGISTRY_NO_SCHEMA)
        exchange->reply = json_array();
    return exchange->reply != NULL;
}

static bool list_uses(struct exchange *exchange, enum meta_listing listing,
                      json_t *(*render)(const struct meta_version *))
{
    struct meta_schema schema;
    return find_by_id(exchange, &schema) &&
           exchange_list(exchange, (struct meta_query){listing, .number = schema.id}, render);
}

bool schemas_list_subjects(struct exchange *exchange)
{
    return list_uses(exchange, META_LIST_USERS, render_subject);
}

static json_t *render_place(const struct meta_version *version)
{
    return json_pack("{ss si}", "subject", version->subject, "version", version->number);
}

bool schemas_list_versions(struct exchange *exchange)
{
    return list_uses(exchange, META_LIST_USES, render_place);
}
