/* What requests that change several topics share: each item succeeds or fails by itself. */
#pragma once

#include "base/map.h"
#include "protocol/kafka/request.h"

/* How one item went. A zeroed struct is success. */
struct outcome {
    int16_t code;
    struct slice message;
};

struct outcome outcome_refused(int16_t code, const char *message);
struct outcome outcome_of_error(struct request *request, const struct error *err);

/* How often each key stands in a request. Kafka refuses every item that is named twice. */
struct mentions {
    struct map counts;
};

void mentions_add(struct mentions *mentions, struct request *request, struct slice key);

/* True once for each key, for the APIs that give one result however often it is named. */
bool mentions_first(struct mentions *mentions, struct slice key);
bool mentions_repeat(const struct mentions *mentions, struct slice key);
void mentions_free(struct mentions *mentions);

/* Any brokers may be named as a partition's replicas, but at least one, and each once. */
struct outcome change_check_replicas(const int32_t *broker_ids, size_t count);

/* Says why an item must not be tried, if so. */
struct outcome change_check(const struct request *request, bool repeated);

/* That, and then finds the item's topic, which the request holds. */
struct outcome change_begin(struct request *request, bool repeated, struct slice name,
                            const struct uuid *id, struct topic **out);
