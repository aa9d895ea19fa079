/* SyncGroup. It is answered once the leader has assigned. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"

struct given_assignment {
    struct slice member_id;
    struct slice assignment;
};

static const struct kafka_field given_assignment[] = {
    FIELD(given_assignment, member_id),
    BYTES(given_assignment, assignment),
    {0},
};

struct sync_group_request {
    struct slice group_id;
    int32_t generation_id;
    struct slice member_id;
    struct slice group_instance_id;
    struct slice protocol_type;
    struct slice protocol_name;
    KAFKA_ARRAY(struct given_assignment) assignments;
};

static const struct kafka_field sync_group_request[] = {
    FIELD(sync_group_request, group_id),
    FIELD(sync_group_request, generation_id),
    FIELD(sync_group_request, member_id),
    FIELD(sync_group_request, group_instance_id, .since = 3, NULLABLE(3)),
    FIELD(sync_group_request, protocol_type, .since = 5, NULLABLE(5)),
    FIELD(sync_group_request, protocol_name, .since = 5, NULLABLE(5)),
    STRUCTS(sync_group_request, assignments, given_assignment),
    {0},
};

struct sync_group_response {
    int32_t throttle_time_ms;
    int16_t error_code;
    struct slice protocol_type;
    struct slice protocol_name;
    struct slice assignment;
};

static const struct kafka_field sync_group_response[] = {
    FIELD(sync_group_response, throttle_time_ms, .since = 1),
    FIELD(sync_group_response, error_code),
    FIELD(sync_group_response, protocol_type, .since = 5, NULLABLE(5)),
    FIELD(sync_group_response, protocol_name, .since = 5, NULLABLE(5)),
    BYTES(sync_group_response, assignment),
    {0},
};

static void finish(struct request *request)
{
    const struct group_wait *wait = request->wait;
    *(struct sync_group_response *)request->answer = (struct sync_group_response){
        .error_code = kafka_code_of_outcome(wait->outcome),
        .protocol_type = wait->protocol_type,
        .protocol_name = wait->protocol,
        .assignment = wait->assignment,
    };
    const struct sync_group_request *question = request->question;
    request_answer_once_saved(request, question->group_id);
}

static void serve(struct request *request)
{
    const struct sync_group_request *question = request->question;
    if (request->version >= 5 && !(question->protocol_type.data && question->protocol_name.data)) {
        struct sync_group_response *answer = request->answer;
        answer->error_code = KAFKA_INCONSISTENT_GROUP_PROTOCOL;
        request_answer(request);
        return;
    }
    size_t count = question->assignments.count;
    struct classic_pair *assignments = arena_alloc(&request->arena, count, sizeof *assignments);
    for (size_t i = 0; i < count; i++)
        assignments[i] = (struct classic_pair){question->assignments.items[i].member_id,
                                               question->assignments.items[i].assignment};
    struct classic_sync sync = {
        .caller = {question->member_id, question->group_instance_id, question->generation_id},
        .protocol_type = question->protocol_type,
        .protocol = question->protocol_name,
        .assignments = assignments,
        .assignment_count = count,
    };
    groups_sync(request->services->groups, question->group_id, &sync, request_new_wait(request));
    request_await(request, finish);
}

const struct kafka_api API_SYNC_GROUP = {
    .name = "SyncGroup",
    .key = 14,
    .version_min = 0,
    .version_max = 5,
    .flexible_since = 4,
    .request = MESSAGE(sync_group_request),
    .response = MESSAGE(sync_group_response),
    .serve = serve,
};
