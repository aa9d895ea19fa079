#include "protocol/kafka/change.h"

struct outcome outcome_refused(int16_t code, const char *message)
{
    return (struct outcome){code, slice_of_text(message)};
}

struct outcome outcome_of_error(struct request *request, const struct error *err)
{
    return (struct outcome){kafka_code_of(err->code), request_explain(request, err)};
}

struct mention {
    size_t count;
    bool answered;
};

void mentions_add(struct mentions *mentions, struct request *request, struct slice key)
{
    struct mention *mention = map_get(&mentions->counts, key);
    if (mention == NULL) {
        mention = arena_alloc(&request->arena, 1, sizeof *mention);
        map_put(&mentions->counts, key, mention);
    }
    mention->count++;
}

bool mentions_first(struct mentions *mentions, struct slice key)
{
    struct mention *mention = map_get(&mentions->counts, key);
    bool first = !mention->answered;
    mention->answered = true;
    return first;
}

bool mentions_repeat(const struct mentions *mentions, struct slice key)
{
    const struct mention *mention = map_get(&mentions->counts, key);
    return mention && mention->count > 1;
}

void mentions_free(struct mentions *mentions)
{
    map_free(&mentions->counts);
}

struct outcome change_check_replicas(const int32_t *broker_ids, size_t count)
{
    struct map seen = {0};
    for (size_t i = 0; i < count && seen.count == i; i++)
        map_put(&seen, MAP_KEY(broker_ids[i]), &seen);
    bool ok = count > 0 && seen.count == count;
    map_free(&seen);
    return ok ? (struct outcome){0}
              : outcome_refused(KAFKA_INVALID_REPLICA_ASSIGNMENT,
                                "a partition's replicas are one or more brokers, each named once");
}

struct outcome change_check(const struct request *request, bool repeated)
{
    if (repeated)
        return outcome_refused(KAFKA_INVALID_REQUEST, "the request names this twice");
    if (request_hurried(request))
        return outcome_refused(KAFKA_REQUEST_TIMED_OUT, "the server is stopping");
    return (struct outcome){0};
}

struct outcome change_begin(struct request *request, bool repeated, struct slice name,
                            const struct uuid *id, struct topic **out)
{
    *out = NULL;
    struct outcome outcome = change_check(request, repeated);
    if (outcome.code != KAFKA_NONE)
        return outcome;
    int16_t code = KAFKA_NONE;
    *out = request_find_topic(request, name, id, &code);
    return *out ? (struct outcome){0} : outcome_refused(code, "there is no such topic");
}
