#include "protocol/registry/exchange.h"

bool subjects_list(struct exchange *exchange)
{
    bool gone = exchange_flag(exchange, "deletedOnly");
    struct meta_query query = {gone ? META_LIST_GONE : META_LIST_LATEST, exchange_prefix(exchange),
                               .deleted = gone};
    return exchange_list(exchange, query, render_subject);
}

bool subjects_look_up(struct exchange *exchange)
{
    struct registry_proposal proposal;
    struct registry_entry entry;
    return exchange_proposal(exchange, &proposal) &&
           registry_look_up(&exchange->call, &proposal, exchange_flag(exchange, "deleted"),
                            &entry) &&
           exchange_reply_entry(exchange, &entry);
}

bool subjects_delete(struct exchange *exchange)
{
    struct meta_versions deleted;
    if (!registry_delete_subject(&exchange->call, exchange->subject,
                                 exchange_flag(exchange, "permanent"), &deleted))
        return false;
    exchange->reply = json_array();
    for (size_t i = 0; i < deleted.count; i++)
        jansson_append(exchange->reply, json_integer(deleted.items[i].number));
    return true;
}

bool subjects_find_by_metadata(struct exchange *exchange)
{
    json_t *properties = json_object();
    for (size_t i = 0;; i++) {
        const char *key = http_request_query_at(exchange->request, "key", i);
        const char *value = http_request_query_at(exchange->request, "value", i);
        if (key == NULL || value == NULL)
            break;
        jansson_set(properties, key, json_string(value));
    }
    struct registry_entry entry;
    bool ok = registry_version_with(&exchange->call, exchange->subject, properties,
                                    exchange_flag(exchange, "deleted"), &entry) &&
              exchange_reply_entry(exchange, &entry);
    json_decref(properties);
    return ok;
}

bool versions_list(struct exchange *exchange)
{
    bool negative = exchange_flag(exchange, "deletedAsNegative");
    bool only_deleted = !negative && exchange_flag(exchange, "deletedOnly");
    bool deleted = negative || only_deleted || exchange_flag(exchange, "deleted");
    struct meta_query page;
    struct meta_subject subject;
    if (!exchange_page(exchange, &page) ||
        !registry_subject(&exchange->call, exchange->subject, deleted, &subject))
        return false;
    exchange->reply = json_array();
    for (size_t i = 0; i < subject.versions.count; i++) {
        const struct meta_version *version = &subject.versions.items[i];
        if ((version->deleted ? !deleted : only_deleted) || page.offset-- > 0 || page.limit-- <= 0)
            continue;
        jansson_append(
            exchange->reply,
            json_integer(negative && version->deleted ? -version->number : version->number));
    }
    return true;
}

bool versions_register(struct exchange *exchange)
{
    struct registry_proposal proposal;
    struct registry_entry entry;
    return exchange_proposal(exchange, &proposal) &&
           registry_register(&exchange->call, &proposal, &entry) &&
           exchange_reply_entry(exchange, &entry);
}

static bool find_version(struct exchange *exchange, struct registry_entry *out)
{
    return registry_version(&exchange->call, exchange->subject, exchange->version,
                            exchange_flag(exchange, "deleted"), out);
}

bool versions_get(struct exchange *exchange)
{
    struct registry_entry entry;
    return find_version(exchange, &entry) && exchange_reply_entry(exchange, &entry);
}

bool versions_get_text(struct exchange *exchange)
{
    struct registry_entry entry;
    if (!find_version(exchange, &entry) || !exchange_format(exchange, &entry.schema))
        return false;
    exchange->text = entry.schema.text;
    return true;
}

static json_t *render_id(const struct meta_version *version)
{
    return json_integer(version->id);
}

bool versions_list_referrers(struct exchange *exchange)
{
    struct registry_entry entry;
    if (!registry_version(&exchange->call, exchange->subject, exchange->version, true, &entry))
        return false;
    struct meta_query query = {META_LIST_REFERRERS, exchange->subject,
                               .number = entry.version.number};
    return exchange_list(exchange, query, render_id);
}

bool versions_delete(struct exchange *exchange)
{
    int32_t deleted;
    if (!registry_delete_version(&exchange->call, exchange->subject, exchange->version,
                                 exchange_flag(exchange, "permanent"), &deleted))
        return false;
    exchange->reply = json_integer(deleted);
    return true;
}

/* Whoever asks for the reasons gets an invalid schema as one of them. */
bool versions_test(struct exchange *exchange)
{
    struct registry_call *call = &exchange->call;
    bool verbose = exchange_flag(exchange, "verbose");
    struct registry_proposal proposal;
    bool valid =
        exchange_proposal(exchange, &proposal) && registry_test(call, &proposal, exchange->version);
    if (!valid && !(verbose && call->code == REGISTRY_BAD_SCHEMA))
        return false;
    json_t *messages = verbose ? json_array() : NULL;
    if (!valid)
        jansson_append(messages, render_text(http_error_text(exchange->request, &call->err)));
    for (size_t i = 0; verbose && i < call->reason_count; i++)
        jansson_append(messages, render_text(call->reasons[i]));
    exchange->reply = json_pack("{sb so*}", "is_compatible", valid && call->reason_count == 0,
                                "messages", messages);
    return true;
}
