/* The schema registry, for the commands: the one that --registry names, or else the server's. It is
 * looked for when it is first needed. Start with `{.call = ...}`. Blocks. */
#pragma once

#include "cli/command.h"
#include "net/http_client.h"
#include "schema/finder_kinds.h"

#define REGISTRY_CLIENT_TIMEOUT_MS 30000
#define REGISTRY_CLIENT_CACHE_BYTES (16 * MIB)

#define REGISTRY_FLAG \
    { \
        "registry", "URL", .help = "the schema registry, if not the one that the server uses" \
    }

struct registry_client {
    struct invocation *call;
    struct schema_finder *finder;
    struct http_base base;
    struct external_options options;
    struct budget budget;
    struct arena arena;
};

void registry_client_close(struct registry_client *client);

/* A parsed schema, for writer_schema_free(). ERROR_NOT_FOUND only if the registry says so. */
MUST_USE bool registry_client_by_key(struct registry_client *client, const struct schema_key *key,
                                     struct writer_schema **out, struct error *err);

/* Likewise, for SUBJECT, SUBJECT:latest or SUBJECT:VERSION. */
MUST_USE bool registry_client_by_name(struct registry_client *client, const char *name, int32_t *id,
                                      struct writer_schema **out, struct error *err);

MUST_USE bool registry_client_has_subject(struct registry_client *client, const char *subject,
                                          bool *out, struct error *err);

/* Makes an Avro schema a version of the subject, unless it is one already. */
MUST_USE bool registry_client_register(struct registry_client *client, const char *subject,
                                       struct slice schema, int32_t *id, struct error *err);

/* The Protobuf message with this name, or the first if it is NULL or empty. */
MUST_USE bool registry_find_message(const struct writer_schema *schema, const char *name,
                                    struct message_path *out, struct error *err);
