#include "protocol/registry/exchange.h"

/* The level is "compatibility" when it is set, and "compatibilityLevel" when it is read. */
static bool rename_key(json_t *config, const char *from, const char *to)
{
    json_t *value = json_object_get(config, from);
    if (value && !json_is_null(value))
        jansson_set(config, to, json_incref(value));
    json_object_del(config, from);
    return true;
}

bool configs_get(struct exchange *exchange)
{
    return registry_config(&exchange->call, exchange->subject,
                           exchange_flag(exchange, "defaultToGlobal"), &exchange->reply) &&
           rename_key(exchange->reply, "compatibility", "compatibilityLevel");
}

bool configs_set(struct exchange *exchange)
{
    return rename_key(exchange->body, "compatibilityLevel", "compatibility") &&
           registry_set_config(&exchange->call, exchange->subject, exchange->body,
                               &exchange->reply);
}

bool configs_delete(struct exchange *exchange)
{
    return registry_delete_config(&exchange->call, exchange->subject, &exchange->reply) &&
           rename_key(exchange->reply, "compatibility", "compatibilityLevel");
}

static bool reply_mode(struct exchange *exchange, bool inherit)
{
    const char *mode;
    if (!registry_mode(&exchange->call, exchange->subject, inherit, &mode))
        return false;
    exchange->reply = json_pack("{ss}", "mode", mode);
    return true;
}

bool modes_get(struct exchange *exchange)
{
    return reply_mode(exchange, exchange_flag(exchange, "defaultToGlobal"));
}

bool modes_set(struct exchange *exchange)
{
    json_t *mode = json_object_get(exchange->body, "mode");
    const char *name = json_is_string(mode) ? json_string_value(mode) : "";
    if (!registry_set_mode(&exchange->call, exchange->subject, json_is_null(mode) ? NULL : name,
                           exchange_flag(exchange, "force")))
        return false;
    exchange->reply = json_pack("{sO}", "mode", mode);
    return true;
}

bool modes_delete(struct exchange *exchange)
{
    struct registry_call *call = &exchange->call;
    if (exchange->subject[0] == 0 && exchange_flag(exchange, "recursive"))
        return REFUSE(call, REGISTRY_NOT_PERMITTED,
                      "this registry does not take recursive=true; delete each subject's mode");
    if (reply_mode(exchange, false))
        return registry_set_mode(call, exchange->subject, NULL, false);
    if (call->code == REGISTRY_NO_MODE)
        call->code = REGISTRY_NO_SUBJECT;
    return false;
}
