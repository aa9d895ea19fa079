#include "protocol/kafka/change.h"

struct outcome outcome_refused(int16_t code, const char *message)
{
    return (struct outcome){code, slice_of_text(message)};
}

struct outcome outcome_of_error(struct request *request, const struct error *err)
{
    return (struct outcome){kafka_code_of(err->code), request_explain(request, err)};
}

void mentions_add(struct mentions *mentions, struct request *request, struct slice key)
{
    size_t *count = map_get(&mentions->counts, key);
    if (count == NULL) {
        count = arena_alloc(&request->arena, 1, sizeof *count);
        map_put(&mentions->counts, key, count);
    }
    (*count)++;
}

bool mentions_repeat(const struct mentions *mentions, struct slice key)
{
    const size_t *count = map_get(&mentions->counts, key);
    return count && *count > 1;
}

void mentions_free(struct mentions *mentions)
{
    map_free(&mentions->counts);
}

struct outcome change_begin(struct request *request, bool repeated, struct slice name,
                            const struct uuid *id, struct topic **out)
{
    *out = NULL;
    if (repeated)
        return outcome_refused(KAFKA_INVALID_REQUEST, "the request names this twice");
    if (request_hurried(request))
        return outcome_refused(KAFKA_REQUEST_TIMED_OUT, "the server is stopping");
    int16_t code = KAFKA_NONE;
    *out = request_find_topic(request, name, id, &code);
    return *out ? (struct outcome){0} : outcome_refused(code, "there is no such topic");
}
