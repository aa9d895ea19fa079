/* DeleteGroups. They are deleted one after another. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"

struct delete_groups_request {
    KAFKA_ARRAY(struct slice) groups_names;
};

static const struct kafka_field delete_groups_request[] = {
    ARRAY(delete_groups_request, groups_names),
    {0},
};

struct deleted_group {
    struct slice group_id;
    int16_t error_code;
    struct slice error_message;
};

static const struct kafka_field deleted_group[] = {
    FIELD(deleted_group, group_id),
    FIELD(deleted_group, error_code),
    FIELD(deleted_group, error_message, .since = 3, NULLABLE(3)),
    {0},
};

struct delete_groups_response {
    int32_t throttle_time_ms;
    KAFKA_ARRAY(struct deleted_group) results;
};

static const struct kafka_field delete_groups_response[] = {
    FIELD(delete_groups_response, throttle_time_ms),
    STRUCTS(delete_groups_response, results, deleted_group),
    {0},
};

static request_step delete_next;

static void note_result(struct request *request)
{
    struct deleted_group *result = request->state;
    result->error_code = kafka_code_of_outcome(request->wait->outcome);
    request->state = result + 1;
    delete_next(request);
}

static void delete_next(struct request *request)
{
    const struct delete_groups_response *answer = request->answer;
    const struct deleted_group *result = request->state;
    if (result == answer->results.items + answer->results.count) {
        request_answer(request);
        return;
    }
    groups_delete(request->services->groups, result->group_id, request_new_wait(request));
    request_await(request, note_result);
}

static void serve(struct request *request)
{
    const struct delete_groups_request *question = request->question;
    struct delete_groups_response *answer = request->answer;
    answer->results.items =
        arena_alloc(&request->arena, question->groups_names.count, sizeof *answer->results.items);
    struct map named = {0};
    for (size_t i = 0; i < question->groups_names.count; i++) {
        struct slice id = question->groups_names.items[i];
        if (map_get(&named, id) == NULL)
            answer->results.items[answer->results.count++].group_id = id;
        map_put(&named, id, request);
    }
    map_free(&named);
    request->state = answer->results.items;
    delete_next(request);
}

const struct kafka_api API_DELETE_GROUPS = {
    .name = "DeleteGroups",
    .key = 42,
    .version_min = 0,
    .version_max = 3,
    .flexible_since = 2,
    .request = MESSAGE(delete_groups_request),
    .response = MESSAGE(delete_groups_response),
    .serve = serve,
};
