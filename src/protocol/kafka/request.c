#include "protocol/kafka/session.h"

struct topic *request_hold(struct request *request, struct topic *topic)
{
    if (topic)
        VEC_PUSH(&flight_of(request)->held, topic);
    return topic;
}

struct topic *request_find_topic(struct request *request, struct slice name, const struct uuid *id,
                                 int16_t *code)
{
    struct topics *topics = request->services->topics;
    struct topic *topic = id ? topics_find_by_uuid(topics, *id) : topics_find(topics, name);
    if (topic)
        *code = KAFKA_NONE;
    else
        *code = id ? KAFKA_UNKNOWN_TOPIC_ID : KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    return request_hold(request, topic);
}

struct topic_list request_all_topics(struct request *request)
{
    struct topic_list list = topics_list(request->services->topics);
    struct topic_list held = {arena_alloc(&request->arena, list.count, sizeof(struct topic *)), 0};
    for (; held.count < list.count; held.count++)
        held.items[held.count] = request_hold(request, topic_retain(list.items[held.count]));
    topic_list_free(&list);
    return held;
}

struct slice request_explain(struct request *request, const struct error *err)
{
    return slice_of_text(
        arena_format(&request->arena, "%s%s%s", err->message, err->hint[0] ? "; " : "", err->hint));
}

bool request_hurried(const struct request *request)
{
    return atomic_load(&flight_of(request)->hurried);
}

bool request_blocks_another(const struct request *request)
{
    return flight_of(request)->session->waiting != NULL;
}

int64_t request_now_ms(const struct request *request)
{
    return (int64_t)uv_now(loop_uv(flight_of(request)->session->broker->loop));
}

static void run_next(struct mail *mail)
{
    struct flight *flight = CONTAINER_OF(mail, struct flight, mail);
    flight->next(&flight->request);
}

void request_return(struct request *request, request_step *next)
{
    struct flight *flight = flight_of(request);
    flight->next = next;
    flight->mail.deliver = run_next;
    loop_send(flight->session->broker->loop, &flight->mail);
}

static void run_work(struct job *job)
{
    struct flight *flight = CONTAINER_OF(job, struct flight, job);
    flight->work(&flight->request);
    request_return(&flight->request, flight->next);
}

void request_offload(struct request *request, struct pool *pool, request_step *work,
                     request_step *next)
{
    struct flight *flight = flight_of(request);
    flight->work = work;
    flight->next = next;
    flight->job.run = run_work;
    pool_submit(pool, &flight->job);
}

void request_in_turn(struct request *request, request_step *next)
{
    struct list *unordered = &flight_of(request)->session->unordered;
    flight_of(request)->in_turn = next;
    while (!list_empty(unordered)) {
        struct flight *oldest = CONTAINER_OF(unordered->next, struct flight, unordered_link);
        if (oldest->in_turn == NULL)
            return;
        list_remove(&oldest->unordered_link);
        oldest->in_turn(&oldest->request);
    }
}

static void end_parking(struct mail *mail)
{
    struct flight *flight = CONTAINER_OF(mail, struct flight, mail);
    uv_timer_stop(&flight->session->timer);
    atomic_store(&flight->parking, PARKING_AWAKE);
    flight->next(&flight->request);
}

void request_wake(struct request *request)
{
    struct flight *flight = flight_of(request);
    if (atomic_exchange(&flight->parking, PARKING_WOKEN) == PARKING_ASLEEP)
        loop_send(flight->session->broker->loop, &flight->mail);
}

static void on_timeout(uv_timer_t *timer)
{
    struct session *session = timer->data;
    request_wake(&CONTAINER_OF(session->started.next, struct flight, link)->request);
}

void request_park(struct request *request, int64_t timeout_ms, request_step *next)
{
    struct flight *flight = flight_of(request);
    ASSERT(flight->session->exclusive);
    session_count_memory(flight);
    flight->next = next;
    flight->mail.deliver = end_parking;
    uv_timer_start(&flight->session->timer, on_timeout, (uint64_t)MAX(timeout_ms, 0), 0);
    if (atomic_exchange(&flight->parking, PARKING_ASLEEP) == PARKING_WOKEN ||
        request_hurried(request))
        request_wake(request);
}

void session_encode(struct flight *flight)
{
    struct kafka_header header = flight->header;
    header.version = flight->request.version;
    struct error err;
    if (!kafka_encode_response(flight->api, header, flight->request.answer, &flight->output, &err))
        flight->encoding_fault = mem_copy_text(err.message);
}

void session_send_encoded(struct flight *flight)
{
    struct request *request = &flight->request;
    if (flight->encoding_fault) {
        tcp_close(flight->session->connection, flight->encoding_fault);
        session_finish(flight);
        return;
    }
    flight->message.parts =
        kafka_frame_parts(&flight->output, &request->arena, &flight->message.part_count);

    size_t total = sizeof *flight + request->arena.bytes + flight->output.bytes.capacity;
    budget_give(&flight->session->broker->requests, flight->decoded_bytes);
    flight->decoded_bytes = 0;
    flight->output_bytes = total;
    budget_take(request->services->answers, total);
    lane_count(flight, total);
    session_finish(flight);
}

void request_answer(struct request *request)
{
    session_encode(flight_of(request));
    session_send_encoded(flight_of(request));
}

void request_answer_nothing(struct request *request)
{
    session_finish(flight_of(request));
}

void request_hang_up(struct request *request, const struct error *cause)
{
    struct flight *flight = flight_of(request);
    tcp_close(flight->session->connection, cause->message);
    session_finish(flight);
}
