#include "cli/produce_target.h"

#include "base/text.h"
#include "cli/api.h"
#include "schema/languages.h"

#define HINTS_KEY "tarn.table.columns"

static bool find_subject(struct target *target, const char *subject, struct error *err)
{
    int32_t id;
    if (!registry_client_by_name(&target->registry, subject, &id, &target->schema, err))
        return false;
    const struct language *language = target->schema->language;
    const char *message = invocation_value(target->call, "message");
    if (!registry_find_message(target->schema, message, &target->message, err) ||
        !language->outline(target->schema, &target->message, &target->arena, &target->outline,
                           err)) {
        error_wrap(err, "subject \"%s\"", subject);
        return false;
    }
    framing_put_id(&target->framing, id, language->find_message ? &target->message : NULL);
    return true;
}

bool target_open(struct target *target, struct invocation *call, struct error *err)
{
    *target = (struct target){
        .call = call,
        .topic = call->operands.items[0],
        .client.fd = -1,
        .registry.call = call,
    };
    const char *subject = invocation_value(call, "subject");
    char *address = NULL;
    bool ok = invocation_kafka_address(call, &address, err) &&
              kafka_client_open(&target->client, address, err) &&
              (subject == NULL || find_subject(target, subject, err));
    free(address);
    return ok;
}

void target_close(struct target *target)
{
    writer_schema_free(target->schema);
    registry_client_close(&target->registry);
    kafka_client_close(&target->client);
    buf_free(&target->framing);
    arena_free(&target->arena);
}

bool target_register(struct target *target, struct slice schema, struct error *err)
{
    /* First, so that no subject is left behind for a topic that cannot be. */
    int32_t partition_count;
    if (!kafka_client_find_topic(&target->client, target->topic, true, -1, &partition_count, err))
        return false;
    int32_t id;
    const char *subject = arena_format(&target->arena, "%s-value", target->topic);
    if (!registry_client_register(&target->registry, subject, schema, &id, err))
        return false;
    target->framing.size = 0;
    framing_put_id(&target->framing, id, NULL);
    return true;
}

bool target_describe(struct target *target, json_t **out, struct error *err)
{
    *out = NULL;
    struct api_request request = {.method = "GET", .topic = target->topic};
    return api_call(target->call, request, out, err) || err->code == ERROR_NOT_FOUND;
}

bool target_add_hints(struct target *target, const char *hints, struct error *err)
{
    int32_t partition_count;
    json_t *description;
    if (!kafka_client_find_topic(&target->client, target->topic, true, -1, &partition_count, err) ||
        !target_describe(target, &description, err))
        return false;
    const char *earlier = api_setting(description, HINTS_KEY);
    bool has_earlier = text_trim(slice_of_text(earlier)).size > 0;
    char *all = mem_format("%s%s%s", earlier, has_earlier ? ", " : "", hints);
    json_t *body = json_pack("{s{ss}}", "settings", HINTS_KEY, all);
    struct api_request request = {
        .method = "PATCH", .topic = target->topic, .body = body, .patient = true};
    json_t *reply = NULL;
    bool ok = api_call(target->call, request, &reply, err);
    json_decref(reply);
    json_decref(body);
    json_decref(description);
    free(all);
    return ok;
}
