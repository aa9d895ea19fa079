/* JoinGroup. It is answered once all members have joined. */
#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/group_request.h"

struct offered_protocol {
    struct slice name;
    struct slice metadata;
};

static const struct kafka_field offered_protocol[] = {
    FIELD(offered_protocol, name),
    BYTES(offered_protocol, metadata),
    {0},
};

struct join_group_request {
    struct slice group_id;
    int32_t session_timeout_ms;
    int32_t rebalance_timeout_ms;
    struct slice member_id;
    struct slice group_instance_id;
    struct slice protocol_type;
    KAFKA_ARRAY(struct offered_protocol) protocols;
    struct slice reason;
};

static const struct kafka_field join_group_request[] = {
    FIELD(join_group_request, group_id),
    FIELD(join_group_request, session_timeout_ms),
    FIELD(join_group_request, rebalance_timeout_ms, .since = 1, .preset = -1),
    FIELD(join_group_request, member_id),
    FIELD(join_group_request, group_instance_id, .since = 5, NULLABLE(5)),
    FIELD(join_group_request, protocol_type),
    STRUCTS(join_group_request, protocols, offered_protocol),
    FIELD(join_group_request, reason, .since = 8, NULLABLE(8)),
    {0},
};

struct joined_member {
    struct slice member_id;
    struct slice group_instance_id;
    struct slice metadata;
};

static const struct kafka_field joined_member[] = {
    FIELD(joined_member, member_id),
    FIELD(joined_member, group_instance_id, .since = 5, NULLABLE(5)),
    BYTES(joined_member, metadata),
    {0},
};

struct join_group_response {
    int32_t throttle_time_ms;
    int16_t error_code;
    int32_t generation_id;
    struct slice protocol_type;
    struct slice protocol_name;
    struct slice leader;
    bool skip_assignment;
    struct slice member_id;
    KAFKA_ARRAY(struct joined_member) members;
};

static const struct kafka_field join_group_response[] = {
    FIELD(join_group_response, throttle_time_ms, .since = 2),
    FIELD(join_group_response, error_code),
    FIELD(join_group_response, generation_id),
    FIELD(join_group_response, protocol_type, .since = 7, NULLABLE(7)),
    FIELD(join_group_response, protocol_name, NULLABLE(7)),
    FIELD(join_group_response, leader),
    FIELD(join_group_response, skip_assignment, .since = 9),
    FIELD(join_group_response, member_id),
    STRUCTS(join_group_response, members, joined_member),
    {0},
};

static void finish(struct request *request)
{
    const struct group_wait *wait = request->wait;
    struct join_group_response *answer = request->answer;
    *answer = (struct join_group_response){
        .error_code = kafka_code_of_outcome(wait->outcome),
        .generation_id = wait->outcome == GROUP_OK ? wait->generation : -1,
        .protocol_type = wait->protocol_type,
        .protocol_name = wait->protocol,
        .leader = wait->leader_id,
        .skip_assignment = wait->skip_assignment,
        .member_id = wait->member_id,
    };
    KAFKA_ARRAY_INIT(&answer->members, &request->arena, wait->member_count);
    for (size_t i = 0; i < wait->member_count; i++) {
        const struct group_member *member = &wait->members[i];
        answer->members.items[i] =
            (struct joined_member){member->id, member->instance_id, member->metadata};
    }
    const struct join_group_request *question = request->question;
    request_answer_once_saved(request, question->group_id);
}

static void serve(struct request *request)
{
    const struct join_group_request *question = request->question;
    size_t count = question->protocols.count;
    struct classic_pair *protocols = arena_alloc(&request->arena, count, sizeof *protocols);
    for (size_t i = 0; i < count; i++)
        protocols[i] = (struct classic_pair){question->protocols.items[i].name,
                                             question->protocols.items[i].metadata};
    struct classic_join join = {
        .who = request_member(request, question->member_id, question->group_instance_id),
        .must_know_id = request->version >= 4,
        .can_skip_assignment = request->version >= 9,
        .session_ms = question->session_timeout_ms,
        .rebalance_ms = question->rebalance_timeout_ms < 0 ? question->session_timeout_ms
                                                           : question->rebalance_timeout_ms,
        .protocol_type = question->protocol_type,
        .protocols = protocols,
        .protocol_count = count,
    };
    groups_join(request->services->groups, question->group_id, join, request_new_wait(request));
    request_await(request, finish);
}

const struct kafka_api API_JOIN_GROUP = {
    .name = "JoinGroup",
    .key = 11,
    .version_min = 0,
    .version_max = 9,
    .flexible_since = 6,
    .request = MESSAGE(join_group_request),
    .response = MESSAGE(join_group_response),
    .serve = serve,
};
