/* DeleteTopics, by name or by id. A topic's records and tables are gone when it is answered. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/change.h"
#include "protocol/kafka/describe.h"

struct doomed_topic {
    struct slice name;
    struct uuid topic_id;
};

static const struct kafka_field doomed_topic[] = {
    FIELD(doomed_topic, name, .since = 6, NULLABLE(6)),
    FIELD(doomed_topic, topic_id, .since = 6),
    {0},
};

struct delete_topics_request {
    KAFKA_ARRAY(struct doomed_topic) topics;
    KAFKA_ARRAY(struct slice) topic_names;
    int32_t timeout_ms;
};

static const struct kafka_field delete_topics_request[] = {
    STRUCTS(delete_topics_request, topics, doomed_topic, .since = 6),
    ARRAY(delete_topics_request, topic_names, .before = 6),
    FIELD(delete_topics_request, timeout_ms),
    {0},
};

struct deleted_topic {
    struct slice name;
    struct uuid topic_id;
    int16_t error_code;
    struct slice error_message;
};

static const struct kafka_field deleted_topic[] = {
    FIELD(deleted_topic, name, NULLABLE(6)),
    FIELD(deleted_topic, topic_id, .since = 6),
    FIELD(deleted_topic, error_code),
    FIELD(deleted_topic, error_message, .since = 5, NULLABLE(5)),
    {0},
};

struct delete_topics_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct deleted_topic) responses;
};

static const struct kafka_field delete_topics_response[] = {
    FIELD(delete_topics_response, throttle_time_ms, .since = 1),
    STRUCTS(delete_topics_response, responses, deleted_topic),
    {0},
};

static struct slice key_of(const struct deleted_topic *wanted)
{
    return wanted->name.data ? wanted->name : MAP_KEY(wanted->topic_id);
}

static struct outcome delete_topic(struct request *request, bool repeated,
                                   struct deleted_topic *out)
{
    bool has_id = memcmp(&out->topic_id, &(struct uuid){0}, sizeof(struct uuid)) != 0;
    if (has_id == (out->name.data != NULL))
        return outcome_refused(KAFKA_INVALID_REQUEST, "give either a topic's name or its id");
    struct topic *topic;
    struct outcome outcome =
        change_begin(request, repeated, out->name, has_id ? &out->topic_id : NULL, &topic);
    if (topic == NULL)
        return outcome;
    out->name = slice_of_text(topic_identity(topic)->name);
    out->topic_id = topic_identity(topic)->uuid;
    struct error err;
    return topic_delete(topic, &err) ? outcome : outcome_of_error(request, &err);
}

static void delete_topics(struct request *request)
{
    const struct delete_topics_request *question = request->question;
    struct delete_topics_response *answer = request->answer;
    size_t by_name = question->topic_names.count;
    KAFKA_ARRAY_INIT(&answer->responses, &request->arena, by_name + question->topics.count);
    struct mentions mentions = {0};
    for (size_t i = 0; i < answer->responses.count; i++) {
        struct doomed_topic wanted =
            i < by_name ? (struct doomed_topic){.name = question->topic_names.items[i]}
                        : question->topics.items[i - by_name];
        answer->responses.items[i] = (struct deleted_topic){wanted.name, wanted.topic_id, 0, {0}};
        mentions_add(&mentions, request, key_of(&answer->responses.items[i]));
    }
    for (size_t i = 0; i < answer->responses.count; i++) {
        struct deleted_topic *out = &answer->responses.items[i];
        struct outcome outcome =
            delete_topic(request, mentions_repeat(&mentions, key_of(out)), out);
        out->error_code = outcome.code;
        out->error_message = outcome.message;
    }
    mentions_free(&mentions);
}

static void serve(struct request *request)
{
    request_offload(request, request->services->slow_pool, delete_topics, request_answer);
}

const struct kafka_api API_DELETE_TOPICS = {
    .name = "DeleteTopics",
    .key = 20,
    .version_min = 1,
    .version_max = 6,
    .flexible_since = 4,
    .request = MESSAGE(delete_topics_request),
    .response = MESSAGE(delete_topics_response),
    .serve = serve,
};
