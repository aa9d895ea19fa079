/* DescribeConfigs: a topic's settings, and the few of the server's that have a name in Kafka. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/change.h"
#include "protocol/kafka/configs.h"
#include "protocol/kafka/describe.h"

struct asked_resource {
    int8_t resource_type;
    struct slice resource_name;
    KAFKA_ARRAY(struct slice) configuration_keys;
};

static const struct kafka_field asked_resource[] = {
    FIELD(asked_resource, resource_type),
    FIELD(asked_resource, resource_name),
    ARRAY(asked_resource, configuration_keys, NULLABLE(0)),
    {0},
};

struct describe_configs_request {
    KAFKA_ARRAY(struct asked_resource) resources;
    bool include_synonyms;
    bool include_documentation;
};

static const struct kafka_field describe_configs_request[] = {
    STRUCTS(describe_configs_request, resources, asked_resource),
    FIELD(describe_configs_request, include_synonyms, .since = 1),
    FIELD(describe_configs_request, include_documentation, .since = 3),
    {0},
};

struct synonym {
    struct slice name;
    struct slice value;
    int8_t source;
};

static const struct kafka_field synonym[] = {
    FIELD(synonym, name, .since = 1),
    FIELD(synonym, value, .since = 1, NULLABLE(0)),
    FIELD(synonym, source, .since = 1),
    {0},
};

struct config {
    struct slice name;
    struct slice value;
    bool read_only;
    int8_t config_source;
    bool is_sensitive;
    KAFKA_ARRAY(struct synonym) synonyms;
    int8_t config_type;
    struct slice documentation;
};

static const struct kafka_field config[] = {
    FIELD(config, name),
    FIELD(config, value, NULLABLE(0)),
    FIELD(config, read_only),
    FIELD(config, config_source, .since = 1, .preset = -1),
    FIELD(config, is_sensitive),
    STRUCTS(config, synonyms, synonym, .since = 1),
    FIELD(config, config_type, .since = 3),
    FIELD(config, documentation, .since = 3, NULLABLE(0)),
    {0},
};

struct described_resource {
    int16_t error_code;
    struct slice error_message;
    int8_t resource_type;
    struct slice resource_name;
    KAFKA_ARRAY(struct config) configs;
};

static const struct kafka_field described_resource[] = {
    FIELD(described_resource, error_code),
    FIELD(described_resource, error_message, NULLABLE(0)),
    FIELD(described_resource, resource_type),
    FIELD(described_resource, resource_name),
    STRUCTS(described_resource, configs, config),
    {0},
};

struct describe_configs_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct described_resource) results;
};

static const struct kafka_field describe_configs_response[] = {
    FIELD(describe_configs_response, throttle_time_ms),
    STRUCTS(describe_configs_response, results, described_resource),
    {0},
};

enum config_type {
    CONFIG_STRING = 2,
    CONFIG_LONG = 5,
};

struct value {
    const char *key;
    const char *text;
    enum config_source source;
    bool is_number;
    const char *help;
};

static bool is_asked_for(const struct asked_resource *asked, struct slice key)
{
    bool found = asked->configuration_keys.count == 0;
    for (size_t i = 0; !found && i < asked->configuration_keys.count; i++)
        found = slice_equal(asked->configuration_keys.items[i], key);
    return found;
}

static void show_values(struct request *request, const struct asked_resource *asked,
                        const struct value *values, size_t count, struct described_resource *out)
{
    const struct describe_configs_request *question = request->question;
    KAFKA_ARRAY_INIT(&out->configs, &request->arena, count);
    out->configs.count = 0;
    for (const struct value *value = values; value < values + count; value++) {
        if (!is_asked_for(asked, slice_of_text(value->key)))
            continue;
        struct config *shown = &out->configs.items[out->configs.count++];
        *shown = (struct config){
            .name = slice_of_text(value->key),
            .value = arena_copy(&request->arena, slice_of_text(value->text)),
            .read_only = value->source == SOURCE_BROKER_FILE,
            .config_source = (int8_t)value->source,
            .config_type = value->is_number ? CONFIG_LONG : CONFIG_STRING,
            .documentation =
                question->include_documentation ? slice_of_text(value->help) : SLICE_NULL,
        };
        KAFKA_ARRAY_INIT(&shown->synonyms, &request->arena, question->include_synonyms);
        if (question->include_synonyms)
            shown->synonyms.items[0] =
                (struct synonym){shown->name, shown->value, shown->config_source};
    }
}

static struct outcome describe_topic(struct request *request, bool repeated,
                                     const struct asked_resource *asked,
                                     struct described_resource *out)
{
    struct error err;
    if (!topic_check_name(asked->resource_name, &err))
        return outcome_of_error(request, &err);
    struct topic *topic;
    struct outcome outcome = change_begin(request, repeated, asked->resource_name, NULL, &topic);
    if (topic == NULL)
        return outcome;
    struct settings settings;
    topic_settings(topic, &settings);
    struct value values[SETTING_KNOWN_COUNT];
    for (enum setting_id id = 0; id < ARRAY_COUNT(values); id++)
        values[id] =
            (struct value){setting_key(id), settings_text(&settings, id),
                           settings.values[id] ? SOURCE_TOPIC : SOURCE_DEFAULT,
                           setting_definition(id)->type == SETTING_IS_LONG, setting_help(id)};
    show_values(request, asked, values, ARRAY_COUNT(values), out);
    settings_free(&settings);
    return outcome;
}

static struct outcome describe_broker(struct request *request, bool repeated,
                                      const struct asked_resource *asked,
                                      struct described_resource *out)
{
    /* The empty name means the defaults that were set for all brokers, and there are none. */
    if (asked->resource_name.size == 0)
        return (struct outcome){0};
    const char *id = arena_format(&request->arena, "%d", BROKER_NODE_ID);
    if (repeated || !slice_equal(asked->resource_name, slice_of_text(id)))
        return outcome_refused(KAFKA_INVALID_REQUEST, "name this broker by its id, and once");
    const struct topics *topics = request->services->topics;
    const struct value values[] = {
        {"auto.create.topics.enable", topics_auto_create(topics) ? "true" : "false",
         SOURCE_BROKER_FILE, false, "Whether a topic is created when a client first asks for it"},
        {"node.id", id, SOURCE_BROKER_FILE, true, "This broker's id"},
        {"num.partitions",
         arena_format(&request->arena, "%d", topics_default_partition_count(topics)),
         SOURCE_BROKER_FILE, true, "The partitions of a new topic that names no number"},
    };
    show_values(request, asked, values, ARRAY_COUNT(values), out);
    return (struct outcome){0};
}

/* A resource is described once, or a small request could ask for an answer of any size. */
static void describe_resources(struct request *request)
{
    const struct describe_configs_request *question = request->question;
    struct describe_configs_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->results, &request->arena, question->resources.count);
    struct mentions seen[2] = {0};
    for (size_t i = 0; i < question->resources.count; i++) {
        const struct asked_resource *asked = &question->resources.items[i];
        struct described_resource *out = &answer->results.items[i];
        struct mentions *names = &seen[asked->resource_type == RESOURCE_TOPIC];
        mentions_add(names, request, asked->resource_name);
        bool repeated = mentions_repeat(names, asked->resource_name);
        struct outcome outcome =
            outcome_refused(KAFKA_INVALID_REQUEST, "only topics and the broker have configs");
        if (asked->resource_type == RESOURCE_TOPIC)
            outcome = describe_topic(request, repeated, asked, out);
        else if (asked->resource_type == RESOURCE_BROKER)
            outcome = describe_broker(request, repeated, asked, out);
        out->error_code = outcome.code;
        out->error_message = outcome.message;
        out->resource_type = asked->resource_type;
        out->resource_name = asked->resource_name;
    }
    mentions_free(&seen[0]);
    mentions_free(&seen[1]);
}

static void serve(struct request *request)
{
    request_offload(request, request->services->slow_pool, describe_resources, request_answer);
}

const struct kafka_api API_DESCRIBE_CONFIGS = {
    .name = "DescribeConfigs",
    .key = 32,
    .version_min = 1,
    .version_max = 4,
    .flexible_since = 4,
    .request = MESSAGE(describe_configs_request),
    .response = MESSAGE(describe_configs_response),
    .serve = serve,
};
