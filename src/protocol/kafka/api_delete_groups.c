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
    const struct delete_groups_request *question = request->question;
    struct delete_groups_response *answer = request->answer;
    size_t index = answer->results.count++;
    answer->results.items[index] = (struct deleted_group){
        .group_id = question->groups_names.items[index],
        .error_code = kafka_code_of_outcome(request->wait->outcome),
    };
    delete_next(request);
}

static void delete_next(struct request *request)
{
    const struct delete_groups_request *question = request->question;
    const struct delete_groups_response *answer = request->answer;
    if (answer->results.count == question->groups_names.count) {
        request_answer(request);
        return;
    }
    groups_delete(request->services->groups, question->groups_names.items[answer->results.count],
                  request_new_wait(request));
    request_await(request, note_result);
}

static void serve(struct request *request)
{
    const struct delete_groups_request *question = request->question;
    struct delete_groups_response *answer = request->answer;
    answer->results.items =
        arena_alloc(&request->arena, question->groups_names.count, sizeof *answer->results.items);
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
