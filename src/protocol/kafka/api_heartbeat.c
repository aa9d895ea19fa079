/* Heartbeat, of a member in the classic protocol. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"

struct heartbeat_request {
    struct slice group_id;
    int32_t generation_id;
    struct slice member_id;
    struct slice group_instance_id;
};

static const struct kafka_field heartbeat_request[] = {
    FIELD(heartbeat_request, group_id),
    FIELD(heartbeat_request, generation_id),
    FIELD(heartbeat_request, member_id),
    FIELD(heartbeat_request, group_instance_id, .since = 3, NULLABLE(3)),
    {0},
};

struct heartbeat_response {
    int32_t throttle_time_ms;
    int16_t error_code;
};

static const struct kafka_field heartbeat_response[] = {
    FIELD(heartbeat_response, throttle_time_ms, .since = 1),
    FIELD(heartbeat_response, error_code),
    {0},
};

static void serve(struct request *request)
{
    const struct heartbeat_request *question = request->question;
    struct heartbeat_response *answer = request->answer;
    struct group_caller caller = {question->member_id, question->group_instance_id,
                                  question->generation_id};
    answer->error_code = kafka_code_of_outcome(
        groups_heartbeat(request->services->groups, question->group_id, caller));
    request_answer(request);
}

const struct kafka_api API_HEARTBEAT = {
    .name = "Heartbeat",
    .key = 12,
    .version_min = 0,
    .version_max = 4,
    .flexible_since = 4,
    .request = MESSAGE(heartbeat_request),
    .response = MESSAGE(heartbeat_response),
    .serve = serve,
};
