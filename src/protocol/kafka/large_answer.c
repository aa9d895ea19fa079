/* Answers that may be far larger than their questions. Each lane admits them, oldest first, until
 * those that have not left yet fill three quarters of the budget for answers. That is also the
 * point at which connections that hold memory and do not read are closed, so the queue moves. */
#include "protocol/kafka/broker.h"
#include "protocol/kafka/session.h"

static void wake_oldest(struct lane *lane)
{
    if (!list_empty(&lane->waiting))
        request_wake(&CONTAINER_OF(lane->waiting.next, struct flight, lane_link)->request);
}

void lane_count(struct flight *flight, size_t bytes)
{
    struct lane *lane = flight->lane;
    if (lane == NULL)
        return;
    lane->bytes = lane->bytes - flight->lane_bytes + bytes;
    flight->lane_bytes = bytes;
    wake_oldest(lane);
}

/* The structs are several times the size of their bytes, and are not needed while a client reads.
 */
static void build_and_encode(struct request *request)
{
    struct flight *flight = flight_of(request);
    flight->build(request);
    session_encode(flight);
    struct buf *bytes = &flight->output.bytes;
    bytes->data = mem_resize(bytes->data, bytes->size, 1);
    bytes->capacity = bytes->size;
    if (flight->output.splices.count == 0 && request->cleanup == NULL)
        arena_free(&request->arena);
}

static void send_encoded(struct request *request)
{
    session_send_encoded(flight_of(request));
}

static void try_to_enter(struct request *request)
{
    struct flight *flight = flight_of(request);
    struct lane *lane = flight->lane;
    bool has_room = lane->bytes <= TCP_SHORT_BYTES(request->services->answers->limit);
    if (has_room && lane->waiting.next == &flight->lane_link) {
        list_remove(&flight->lane_link);
        lane_count(flight, flight->expected_bytes);
        request_offload(request, flight->build_pool, build_and_encode, send_encoded);
    } else if (request_hurried(request)) {
        list_remove(&flight->lane_link);
        request_answer_nothing(request);
    } else {
        request_park(request, BROKER_IDLE_MS, try_to_enter);
    }
}

void request_answer_large(struct request *request, struct pool *pool, size_t bytes,
                          request_step *build)
{
    struct flight *flight = flight_of(request);
    const struct services *services = request->services;
    if (bytes > BROKER_ANSWER_BYTES_MAX) {
        struct error err;
        error_set(&err, ERROR_TOO_LARGE, "the answer to a %s request would take more than %zu MiB",
                  flight->api->name, BROKER_ANSWER_BYTES_MAX / MIB);
        request_hang_up(request, &err);
        return;
    }
    bool huge = bytes > BROKER_MEDIUM_ANSWER_BYTES_MAX;
    flight->build = build;
    flight->build_pool = pool ? pool : huge ? services->heavy_pool : services->quick_pool;
    flight->expected_bytes = bytes;
    if (bytes > BROKER_SMALL_ANSWER_BYTES_MAX) {
        flight->lane = &flight->session->broker->lanes[huge];
        list_append(&flight->lane->waiting, &flight->lane_link);
        try_to_enter(request);
    } else if (pool) {
        request_offload(request, pool, build, request_answer);
    } else {
        build(request);
        request_answer(request);
    }
}

static void measure_all_topics(struct request *request)
{
    struct flight *flight = flight_of(request);
    struct topic_list list = topics_list(request->services->topics);
    for (size_t i = 0; i < list.count; i++)
        flight->expected_bytes +=
            REQUEST_ITEM_BYTES + strlen(topic_identity(list.items[i])->name) +
            flight->partition_bytes * (size_t)topic_partition_count(list.items[i]);
    topic_list_free(&list);
}

static void answer_measured(struct request *request)
{
    struct flight *flight = flight_of(request);
    request_answer_large(request, flight->build_pool, flight->expected_bytes, flight->build);
}

void request_answer_for_all_topics(struct request *request, struct pool *pool,
                                   size_t partition_bytes, request_step *build)
{
    flight_of(request)->partition_bytes = partition_bytes;
    flight_of(request)->build = build;
    flight_of(request)->build_pool = pool;
    request_offload(request, request->services->quick_pool, measure_all_topics, answer_measured);
}
