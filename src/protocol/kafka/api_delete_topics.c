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

static bool has_id(const struct deleted_topic *item)
{
    return memcmp(&item->topic_id, &(struct uuid){0}, sizeof(struct uuid)) != 0;
}

static void conclude(struct deleted_topic *item, struct outcome outcome)
{
    item->error_code = outcome.code;
    item->error_message = outcome.message;
}

/* A topic goes by its id if it exists, so that naming it in both ways counts as twice. */
static struct slice key_of(struct request *request, const struct deleted_topic *item)
{
    int16_t code;
    struct topic *topic =
        has_id(item) ? NULL : request_find_topic(request, item->name, NULL, &code);
    const struct uuid *id = topic ? &topic_identity(topic)->uuid : &item->topic_id;
    return topic || has_id(item) ? MAP_KEY(*id) : item->name;
}

static struct outcome delete_topic(struct request *request, struct deleted_topic *out)
{
    struct topic *topic;
    struct outcome outcome =
        change_begin(request, false, out->name, has_id(out) ? &out->topic_id : NULL, &topic);
    if (topic == NULL)
        return outcome;
    out->name = slice_of_text(topic_identity(topic)->name);
    out->topic_id = topic_identity(topic)->uuid;
    struct error err;
    return topic_delete(topic, &err) ? outcome : outcome_of_error(request, &err);
}

/* Gives the item a result of its own, unless an earlier one is for the same topic. */
static void add_item(struct request *request, struct map *results, struct doomed_topic wanted)
{
    struct delete_topics_response *answer = request->answer;
    struct deleted_topic *item = &answer->responses.items[answer->responses.count++];
    *item = (struct deleted_topic){.name = wanted.name, .topic_id = wanted.topic_id};
    if (has_id(item) == (item->name.data != NULL)) {
        conclude(item, outcome_refused(KAFKA_INVALID_REQUEST, "give a topic's name or its id"));
        return;
    }
    struct slice key = key_of(request, item);
    struct deleted_topic *earlier = map_get(results, key);
    if (earlier == NULL) {
        map_put(results, key, item);
        return;
    }
    conclude(earlier, change_check(request, true));
    if (has_id(item))
        earlier->topic_id = item->topic_id;
    else
        earlier->name = item->name;
    answer->responses.count--;
}

static void delete_topics(struct request *request)
{
    const struct delete_topics_request *question = request->question;
    struct delete_topics_response *answer = request->answer;
    KAFKA_ARRAY_INIT(&answer->responses, &request->arena,
                     question->topic_names.count + question->topics.count);
    answer->responses.count = 0;
    struct map results = {0};
    for (size_t i = 0; i < question->topic_names.count; i++)
        add_item(request, &results, (struct doomed_topic){.name = question->topic_names.items[i]});
    for (size_t i = 0; i < question->topics.count; i++)
        add_item(request, &results, question->topics.items[i]);
    map_free(&results);
    for (size_t i = 0; i < answer->responses.count; i++) {
        struct deleted_topic *item = &answer->responses.items[i];
        if (item->error_code == KAFKA_NONE)
            conclude(item, delete_topic(request, item));
    }
}

static void serve(struct request *request)
{
    const struct delete_topics_request *question = request->question;
    size_t count = question->topic_names.count + question->topics.count;
    request_answer_large(request, request->services->slow_pool, count * REQUEST_ITEM_BYTES,
                         delete_topics);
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
