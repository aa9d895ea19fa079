/* AlterConfigs, which replaces all of a topic's settings, and IncrementalAlterConfigs. Their
 * messages differ in one field, so they share their structs. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/change.h"
#include "protocol/kafka/configs.h"
#include "protocol/kafka/describe.h"

enum operation {
    OPERATION_SET,
    OPERATION_DELETE,
};

struct alteration {
    struct slice name;
    int8_t config_operation;
    struct slice value;
};

struct altering {
    int8_t resource_type;
    struct slice resource_name;
    KAFKA_ARRAY(struct alteration) configs;
};

struct alter_request {
    KAFKA_ARRAY(struct altering) resources;
    bool validate_only;
};

static const struct kafka_field alteration[] = {
    FIELD(alteration, name),
    FIELD(alteration, config_operation),
    FIELD(alteration, value, NULLABLE(0)),
    {0},
};

static const struct kafka_field altering[] = {
    FIELD(altering, resource_type),
    FIELD(altering, resource_name),
    STRUCTS(altering, configs, alteration),
    {0},
};

static const struct kafka_field alter_request[] = {
    STRUCTS(alter_request, resources, altering),
    FIELD(alter_request, validate_only),
    {0},
};

static const struct kafka_field replacement[] = {
    FIELD(alteration, name),
    FIELD(alteration, value, NULLABLE(0)),
    {0},
};

static const struct kafka_field replacing[] = {
    FIELD(altering, resource_type),
    FIELD(altering, resource_name),
    STRUCTS_AS(altering, configs, replacement),
    {0},
};

static const struct kafka_field replace_request[] = {
    STRUCTS_AS(alter_request, resources, replacing),
    FIELD(alter_request, validate_only),
    {0},
};

struct altered {
    int16_t error_code;
    struct slice error_message;
    int8_t resource_type;
    struct slice resource_name;
};

static const struct kafka_field altered[] = {
    FIELD(altered, error_code),
    FIELD(altered, error_message, NULLABLE(0)),
    FIELD(altered, resource_type),
    FIELD(altered, resource_name),
    {0},
};

struct alter_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct altered) responses;
};

static const struct kafka_field alter_response[] = {
    FIELD(alter_response, throttle_time_ms),
    STRUCTS(alter_response, responses, altered),
    {0},
};

static bool read_alteration(struct request *request, const struct alteration *wanted,
                            const struct mentions *names, struct setting *out, struct error *err)
{
    if (mentions_repeat(names, wanted->name))
        return FAIL(err, ERROR_INVALID, "config %.*s is given twice", SLICE_PRINT(wanted->name));
    if (wanted->config_operation == OPERATION_SET)
        return wanted->value.data
                   ? configs_read(&request->arena, wanted->name, wanted->value, out, err)
                   : FAIL(err, ERROR_INVALID, "config %.*s is null", SLICE_PRINT(wanted->name));
    if (wanted->config_operation != OPERATION_DELETE)
        return FAIL(err, ERROR_INVALID_SETTING, "config %.*s can only be set or deleted",
                    SLICE_PRINT(wanted->name));
    bool ok = configs_read(&request->arena, wanted->name, SLICE_LITERAL(""), out, err);
    out->value = NULL;
    return ok;
}

/* `reset_count` settings go back to their defaults first. */
static bool alter_topic(struct request *request, struct topic *topic, const struct altering *wanted,
                        size_t reset_count, struct error *err)
{
    const struct alter_request *question = request->question;
    size_t count = reset_count + wanted->configs.count;
    struct setting *changes = arena_alloc(&request->arena, count, sizeof *changes);
    for (enum setting_id id = 0; id < reset_count; id++)
        changes[id].key = setting_key(id);
    struct mentions names = {0};
    for (size_t i = 0; i < wanted->configs.count; i++)
        mentions_add(&names, request, wanted->configs.items[i].name);
    bool ok = true;
    for (size_t i = 0; ok && i < wanted->configs.count; i++)
        ok = read_alteration(request, &wanted->configs.items[i], &names, &changes[reset_count + i],
                             err);
    mentions_free(&names);
    if (!ok || !question->validate_only)
        return ok && topic_alter(topic, changes, count, err);
    struct settings trial = {0};
    ok = settings_set_all(&trial, changes, count, err);
    settings_free(&trial);
    return ok;
}

static struct outcome alter_resource(struct request *request, const struct mentions *topics,
                                     const struct altering *wanted, size_t reset_count)
{
    if (wanted->resource_type != RESOURCE_TOPIC)
        return outcome_refused(KAFKA_INVALID_REQUEST,
                               "only topics can be altered; the server reads its options at start");
    struct topic *topic;
    struct outcome outcome = change_begin(request, mentions_repeat(topics, wanted->resource_name),
                                          wanted->resource_name, NULL, &topic);
    struct error err;
    if (topic && !alter_topic(request, topic, wanted, reset_count, &err))
        return outcome_of_error(request, &err);
    return outcome;
}

static void alter_resources(struct request *request, size_t reset_count)
{
    const struct alter_request *question = request->question;
    struct alter_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->responses, &request->arena, question->resources.count);
    struct mentions topics = {0};
    for (size_t i = 0; i < question->resources.count; i++) {
        if (question->resources.items[i].resource_type == RESOURCE_TOPIC)
            mentions_add(&topics, request, question->resources.items[i].resource_name);
    }
    for (size_t i = 0; i < question->resources.count; i++) {
        const struct altering *wanted = &question->resources.items[i];
        struct outcome outcome = alter_resource(request, &topics, wanted, reset_count);
        answer->responses.items[i] = (struct altered){outcome.code, outcome.message,
                                                      wanted->resource_type, wanted->resource_name};
    }
    mentions_free(&topics);
}

static void replace_configs(struct request *request)
{
    alter_resources(request, SETTING_KNOWN_COUNT);
}

static void change_configs(struct request *request)
{
    alter_resources(request, 0);
}

static void serve_replacing(struct request *request)
{
    request_offload(request, request->services->slow_pool, replace_configs, request_answer);
}

static void serve_changing(struct request *request)
{
    request_offload(request, request->services->slow_pool, change_configs, request_answer);
}

const struct kafka_api API_ALTER_CONFIGS = {
    .name = "AlterConfigs",
    .key = 33,
    .version_min = 0,
    .version_max = 2,
    .flexible_since = 2,
    .request = {replace_request, sizeof(struct alter_request)},
    .response = MESSAGE(alter_response),
    .serve = serve_replacing,
};

const struct kafka_api API_INCREMENTAL_ALTER_CONFIGS = {
    .name = "IncrementalAlterConfigs",
    .key = 44,
    .version_min = 0,
    .version_max = 1,
    .flexible_since = 1,
    .request = MESSAGE(alter_request),
    .response = MESSAGE(alter_response),
    .serve = serve_changing,
};
