/* What the registry's handlers share. */
#pragma once

#include "base/jansson.h"
#include "protocol/registry/routes.h"

/* Codes that are a bare HTTP status, as for what Confluent's web server refuses. */
#define REGISTRY_BAD_REQUEST 400

struct exchange {
    const struct registry_routes *routes;
    struct http_request *request;
    struct registry_call call;
    const char *subject; /* the path's, or META_GLOBAL_SUBJECT */
    int32_t version;     /* the path's, or 0 */
    json_t *body;

    json_t *reply;     /* a handler sets this, */
    struct slice text; /* or this for a schema by itself */
};

typedef bool registry_handler(struct exchange *exchange);

registry_handler subjects_list, subjects_look_up, subjects_delete, subjects_find_by_metadata,
    versions_list, versions_register, versions_get, versions_get_text, versions_list_referrers,
    versions_delete, versions_test;
registry_handler schemas_list, schemas_list_types, schemas_get, schemas_get_text,
    schemas_list_subjects, schemas_list_versions, schemas_get_by_guid, schemas_list_ids;
registry_handler configs_get, configs_set, configs_delete, modes_get, modes_set, modes_delete;

struct registry_tables registry_tables_of(struct topics *topics);

/* Whether the query has "name=true". */
bool exchange_flag(const struct exchange *exchange, const char *name);

/* Fills in the query's offset and limit. Without a limit, it asks for one more than a page holds.
 */
MUST_USE bool exchange_page(struct exchange *exchange, struct meta_query *query);

/* Replies with a page of the listing, each version as `render` makes it. */
MUST_USE bool exchange_list(struct exchange *exchange, struct meta_query query,
                            json_t *(*render)(const struct meta_version *));
json_t *render_subject(const struct meta_version *version);

/* The query's subjectPrefix, without a context that stands for the default one. */
const char *exchange_prefix(const struct exchange *exchange);

/* The schema's text in the query's format. */
MUST_USE bool exchange_format(struct exchange *exchange, struct meta_schema *schema);

/* Leaves out the version's members if it has no subject. */
json_t *render_entry(const struct registry_entry *entry);

/* Replies with it, in the query's format. */
MUST_USE bool exchange_reply_entry(struct exchange *exchange, struct registry_entry *entry);

/* From the body and the query. It borrows from both. */
MUST_USE bool exchange_proposal(struct exchange *exchange, struct registry_proposal *out);

MUST_USE bool parse_guid(const char *text, struct uuid *out);

/* For a message, which may quote any bytes. */
json_t *render_text(const char *text);
