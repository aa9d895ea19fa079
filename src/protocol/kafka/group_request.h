/* What the handlers of the group APIs share. */
#pragma once

#include "group/groups.h"
#include "protocol/kafka/request.h"

/* No access is controlled yet, so a client that asks may read, delete and describe a group, and
 * describe and alter its configs. */
#define GROUP_OPERATIONS ((1 << 3) | (1 << 6) | (1 << 8) | (1 << 10) | (1 << 11))

int16_t kafka_code_of_outcome(enum group_outcome outcome);

/* Sets `request->wait`, for the coordinator. It lasts until the next one, or the request's end. */
struct group_wait *request_new_wait(struct request *request);

/* Runs `next` once that wait is answered, or given up because the request is hurried. */
void request_await(struct request *request, request_step *next);

/* Answers once a restart would not undo what the answer says of the group. If the log fails or is
 * slow it answers all the same, so that consumers can go on reading. */
void request_answer_once_saved(struct request *request, struct slice group_id);

/* As request_answer_large(), for `bytes` that the coordinator has measured. Groups may grow
 * meanwhile, so `build` refuses what is left once request_has_overgrown(). */
void request_answer_about_groups(struct request *request, size_t bytes, request_step *build);
bool request_has_overgrown(const struct request *request);

/* For request_answer_about_groups(): of describing these. */
size_t request_measure_members(struct request *request, const struct slice *ids, size_t count);

#define GROUP_OVERGROWN_TEXT SLICE_LITERAL("the answer is too large; ask about fewer groups")

/* A small request can ask for the same large thing many times. Once its answer has grown past
 * BROKER_GROUP_ANSWER_BYTES_MAX this hangs up, and is false. */
MUST_USE bool request_check_growth(struct request *request);

/* The member that speaks, with its client's id and host. */
struct group_member request_member(struct request *request, struct slice id,
                                   struct slice instance_id);

/* The offsets that a request commits or deletes, and where each one's error code goes. */
struct offset_changes {
    struct group_offsets offsets;
    int16_t **codes;

    /* Of the offsets that are added next, from request_find_topic(). */
    struct topic *topic;
    int16_t topic_code;
};

/* Makes room for `count`, as the request's state. Hangs up, and is NULL, if they are too many. */
struct offset_changes *request_start_changes(struct request *request, size_t count);

/* Refuses at once a partition that does not exist. */
void offset_changes_add(struct offset_changes *changes, struct group_offset offset, int16_t *code);

/* Gives each its own outcome, or else the code of the whole call. */
void offset_changes_report(const struct offset_changes *changes, int16_t call_code);

/* The indexes of the first partition and of those after it that have the same topic. */
int32_t *partitions_of_first_topic(const struct group_partition *partitions, size_t count,
                                   struct arena *arena, size_t *taken);
