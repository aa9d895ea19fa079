/* CreateTopics. Replication is the store's business, so any factor or placement is accepted. */
#include "base/map.h"
#include "protocol/kafka/apis.h"
#include "protocol/kafka/broker.h"
#include "protocol/kafka/configs.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/request.h"

struct placement {
    int32_t partition_index;
    KAFKA_ARRAY(int32_t) broker_ids;
};

static const struct kafka_field placement[] = {
    FIELD(placement, partition_index),
    ARRAY(placement, broker_ids),
    {0},
};

struct wanted_config {
    struct slice name;
    struct slice value;
};

static const struct kafka_field wanted_config[] = {
    FIELD(wanted_config, name),
    FIELD(wanted_config, value, NULLABLE(0)),
    {0},
};

struct wanted_topic {
    struct slice name;
    int32_t num_partitions;
    int16_t replication_factor;
    KAFKA_ARRAY(struct placement) assignments;
    KAFKA_ARRAY(struct wanted_config) configs;
};

static const struct kafka_field wanted_topic[] = {
    FIELD(wanted_topic, name),
    FIELD(wanted_topic, num_partitions),
    FIELD(wanted_topic, replication_factor),
    STRUCTS(wanted_topic, assignments, placement),
    STRUCTS(wanted_topic, configs, wanted_config),
    {0},
};

struct create_topics_request {
    KAFKA_ARRAY(struct wanted_topic) topics;
    int32_t timeout_ms;
    bool validate_only;
};

static const struct kafka_field create_topics_request[] = {
    STRUCTS(create_topics_request, topics, wanted_topic),
    FIELD(create_topics_request, timeout_ms),
    FIELD(create_topics_request, validate_only, .since = 1),
    {0},
};

struct created_config {
    struct slice name;
    struct slice value;
    bool read_only;
    int8_t config_source;
    bool is_sensitive;
};

static const struct kafka_field created_config[] = {
    FIELD(created_config, name, .since = 5),
    FIELD(created_config, value, .since = 5, NULLABLE(5)),
    FIELD(created_config, read_only, .since = 5),
    FIELD(created_config, config_source, .since = 5, .preset = -1),
    FIELD(created_config, is_sensitive, .since = 5),
    {0},
};

struct created_topic {
    struct slice name;
    struct uuid topic_id;
    int16_t error_code;
    struct slice error_message;
    int32_t num_partitions;
    int16_t replication_factor;
    KAFKA_ARRAY(struct created_config) configs;
};

static const struct kafka_field created_topic[] = {
    FIELD(created_topic, name),
    FIELD(created_topic, topic_id, .since = 7),
    FIELD(created_topic, error_code),
    FIELD(created_topic, error_message, .since = 1, NULLABLE(0)),
    FIELD(created_topic, num_partitions, .since = 5, .preset = -1),
    FIELD(created_topic, replication_factor, .since = 5, .preset = -1),
    STRUCTS(created_topic, configs, created_config, .since = 5, NULLABLE(5)),
    {0},
};

struct create_topics_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct created_topic) topics;
};

static const struct kafka_field create_topics_response[] = {
    FIELD(create_topics_response, throttle_time_ms, .since = 2),
    STRUCTS(create_topics_response, topics, created_topic),
    {0},
};

static bool refuse(struct created_topic *out, int16_t code, const char *message)
{
    out->error_code = code;
    out->error_message = slice_of_text(message);
    return false;
}

static bool check_shape(struct request *request, const struct wanted_topic *wanted,
                        struct created_topic *out)
{
    size_t count = wanted->assignments.count;
    if (wanted->replication_factor == 0 || wanted->replication_factor < -1)
        return refuse(out, KAFKA_INVALID_REPLICATION_FACTOR,
                      "the replication factor must be positive, or -1");
    if (count > 0 && (wanted->num_partitions != -1 || wanted->replication_factor != -1))
        return refuse(out, KAFKA_INVALID_REQUEST,
                      "with replica assignments, partitions and replication factor must be -1");
    bool *assigned = arena_alloc(&request->arena, count, sizeof *assigned);
    for (size_t i = 0; i < count; i++) {
        size_t index = (size_t)wanted->assignments.items[i].partition_index;
        if (index >= count || assigned[index])
            return refuse(out, KAFKA_INVALID_REPLICA_ASSIGNMENT,
                          "assignments must name each partition once, counting from 0");
        assigned[index] = true;
    }
    return true;
}

static bool read_settings(struct request *request, const struct wanted_topic *wanted,
                          struct topic_request *to, struct created_topic *out)
{
    struct setting *settings =
        arena_alloc(&request->arena, wanted->configs.count, sizeof *settings);
    for (size_t i = 0; i < wanted->configs.count; i++) {
        struct wanted_config config = wanted->configs.items[i];
        struct error err;
        if (!configs_read(&request->arena, config.name, config.value, &settings[i], &err))
            return refuse(out, KAFKA_INVALID_CONFIG,
                          arena_format(&request->arena, "%s", err.message));
    }
    to->settings = settings;
    to->setting_count = wanted->configs.count;
    return true;
}

/* A topic that was only validated does not exist, so this goes by what was asked for. */
static void describe_settings(struct request *request, const struct topic_request *accepted,
                              struct created_topic *out)
{
    struct settings settings = {0};
    struct error err;
    bool ok = settings_set_all(&settings, accepted->settings, accepted->setting_count, &err);
    KAFKA_ARRAY_INIT(&out->configs, &request->arena, ok ? SETTING_KNOWN_COUNT : 0);
    for (enum setting_id id = 0; id < out->configs.count; id++) {
        const char *value = settings_text(&settings, id);
        out->configs.items[id] = (struct created_config){
            .name = slice_of_text(setting_key(id)),
            .value = arena_copy(&request->arena, slice_of_text(value)),
            .config_source = settings.values[id] ? SOURCE_TOPIC : SOURCE_DEFAULT,
        };
    }
    settings_free(&settings);
}

static void create_topic(struct request *request, const struct wanted_topic *wanted,
                         struct created_topic *out)
{
    const struct create_topics_request *question = request->question;
    struct topics *topics = request->services->topics;
    struct topic_request to = {
        .name = wanted->name,
        .partition_count = wanted->assignments.count > 0 ? (int32_t)wanted->assignments.count
                                                         : wanted->num_partitions,
        .validate_only = question->validate_only,
    };
    if (!check_shape(request, wanted, out) || !read_settings(request, wanted, &to, out))
        return;
    struct topic *topic = NULL;
    struct error err;
    if (!topics_create(topics, &to, &topic, &err)) {
        out->error_code = kafka_code_of(err.code);
        out->error_message = request_explain(request, &err);
        return;
    }
    if (request_hold(request, topic))
        out->topic_id = topic_identity(topic)->uuid;
    out->num_partitions =
        to.partition_count == -1 ? topics_default_partition_count(topics) : to.partition_count;
    out->replication_factor = 1;
    describe_settings(request, &to, out);
}

static void create_topics(struct request *request)
{
    const struct create_topics_request *question = request->question;
    struct create_topics_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->topics, &request->arena, question->topics.count);
    answer->topics.count = 0;

    /* One result for each name. */
    struct map results = {0};
    for (size_t i = 0; i < question->topics.count; i++) {
        struct slice name = question->topics.items[i].name;
        struct created_topic *out = map_get(&results, name);
        if (out) {
            refuse(out, KAFKA_INVALID_REQUEST, "the request names the topic more than once");
            continue;
        }
        out = &answer->topics.items[answer->topics.count++];
        *out = (struct created_topic){.name = name, .num_partitions = -1, .replication_factor = -1};
        map_put(&results, name, out);
        if (question->topics.count > BROKER_CREATE_TOPICS_MAX)
            refuse(out, KAFKA_POLICY_VIOLATION, "too many topics for one request");
    }
    for (size_t i = 0; i < question->topics.count; i++) {
        struct created_topic *out = map_get(&results, question->topics.items[i].name);
        if (out->error_code == KAFKA_NONE && request_hurried(request))
            refuse(out, KAFKA_REQUEST_TIMED_OUT, "the server is stopping");
        if (out->error_code == KAFKA_NONE)
            create_topic(request, &question->topics.items[i], out);
    }
    map_free(&results);
}

static void serve(struct request *request)
{
    request_offload(request, request->services->slow_pool, create_topics, request_answer);
}

const struct kafka_api API_CREATE_TOPICS = {
    .name = "CreateTopics",
    .key = 19,
    .version_min = 0,
    .version_max = 7,
    .flexible_since = 5,
    .request = MESSAGE(create_topics_request),
    .response = MESSAGE(create_topics_response),
    .serve = serve,
};
