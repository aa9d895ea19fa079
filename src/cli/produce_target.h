/* Where the records of `tarn produce` go: the topic, its table, and the subject that --subject
 * names. Blocks. */
#pragma once

#include "cli/kafka_client.h"
#include "cli/registry_client.h"

#include <jansson.h>

struct target {
    struct invocation *call;
    const char *topic;
    struct kafka_client client;
    struct registry_client registry;

    struct writer_schema *schema; /* the subject's, or NULL */
    struct message_path message;
    struct outline *outline;
    struct buf framing; /* of the subject's schema, or of the present file's */
    struct arena arena;
};

/* Close it whatever the result. */
MUST_USE bool target_open(struct target *target, struct invocation *call, struct error *err);
void target_close(struct target *target);

/* Registers a file's Avro schema under TOPIC-value, and sets the framing. */
MUST_USE bool target_register(struct target *target, struct slice schema, struct error *err);

/* The admin API's description of the topic, for json_decref(); NULL if there is no topic yet. */
MUST_USE bool target_describe(struct target *target, json_t **out, struct error *err);

/* Adds to the setting tarn.table.columns, after creating the topic as a first record would. */
MUST_USE bool target_add_hints(struct target *target, const char *hints, struct error *err);
