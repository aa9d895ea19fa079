/* The built-in schema registry, with the rules and the error numbers of Confluent's. It keeps no
 * state of its own: the metadata plane has it all. Any thread; every call blocks, and a change is
 * durable when it returns. Results lie in the call's arena. */
#pragma once

#include "base/clock.h"
#include "meta/schemas.h"
#include "schema/finder.h"

#include <jansson.h>

/* The first three digits are an HTTP status. */
enum registry_code {
    REGISTRY_NO_SUBJECT = 40401,
    REGISTRY_NO_VERSION = 40402,
    REGISTRY_NO_SCHEMA = 40403,
    REGISTRY_SUBJECT_DELETED = 40404,
    REGISTRY_SUBJECT_NOT_DELETED = 40405,
    REGISTRY_VERSION_DELETED = 40406,
    REGISTRY_VERSION_NOT_DELETED = 40407,
    REGISTRY_NO_CONFIG = 40408,
    REGISTRY_NO_MODE = 40409,
    REGISTRY_INCOMPATIBLE = 40901,
    REGISTRY_BAD_SCHEMA = 42201,
    REGISTRY_BAD_VERSION = 42202,
    REGISTRY_BAD_LEVEL = 42203,
    REGISTRY_BAD_MODE = 42204,
    REGISTRY_NOT_PERMITTED = 42205,
    REGISTRY_REFERENCED = 42206,
    REGISTRY_BAD_SUBJECT = 42208,
    REGISTRY_TOO_LARGE = 42209,
    REGISTRY_BAD_RULES = 42210,
    REGISTRY_STORE_FAILED = 50001,
    REGISTRY_TIMED_OUT = 50002,
};

/* How the registry asks tables, which lie in a later layer, about TOPIC-value and TOPIC-key. */
struct registry_tables {
    bool (*exists)(void *context, const char *topic);

    /* Given the subject's live versions in order, then the candidate. ERROR_CONFLICT is a no. */
    bool (*check)(void *context, const char *topic, bool for_key,
                  const struct schema_source *sources, size_t count, struct error *err);
    void *context;
};

struct registry_call {
    struct meta *meta;
    const struct clock *clock;
    const struct registry_tables *tables;
    struct arena *arena;

    /* After a failure. A code of 0 means that the registry refused nothing, but could not work. */
    int code;
    struct error err;
    const char **reasons; /* why a schema is incompatible */
    size_t reason_count;
};

/* Fills the call's code and error, and is false. */
#define REFUSE(call, number, ...) \
    ((call)->code = (number), \
     FAIL(&(call)->err, (number) / 100 == 404 ? ERROR_NOT_FOUND : ERROR_INVALID, __VA_ARGS__))

/* ---- Reading ---- */

/* A version with its schema. */
struct registry_entry {
    struct meta_version version;
    struct meta_schema schema;
};

/* Checks a subject's name, and takes the default context's ":.:" off it. */
MUST_USE bool registry_name_subject(struct registry_call *call, const char *given,
                                    const char **out);

/* Fails if it has no version, or without `deleted` no live one. */
MUST_USE bool registry_subject(struct registry_call *call, const char *name, bool deleted,
                               struct meta_subject *out);

/* SCHEMA_LATEST_VERSION is the last live one. */
MUST_USE bool registry_version(struct registry_call *call, const char *subject, int32_t number,
                               bool deleted, struct registry_entry *out);

/* The last version whose metadata has all these properties. */
MUST_USE bool registry_version_with(struct registry_call *call, const char *subject,
                                    json_t *properties, bool deleted, struct registry_entry *out);

MUST_USE bool registry_schema(struct registry_call *call, const struct schema_key *key,
                              struct meta_schema *out);

/* With all that it refers to. */
MUST_USE bool registry_source(struct registry_call *call, const struct meta_schema *schema,
                              struct schema_source *out);

MUST_USE bool registry_print(struct registry_call *call, const struct meta_schema *schema,
                             enum schema_form form, struct slice *out);

/* ---- Registering ---- */

struct registry_proposal {
    const char *subject;
    enum language_id language;
    struct slice text;             /* blank for the latest version's, with its references */
    const struct meta_link *links; /* without ids; SCHEMA_LATEST_VERSION is taken */
    size_t link_count;
    json_t *metadata; /* NULL for the latest version's */
    json_t *rules;    /* likewise */

    int32_t version; /* 0 for any; SCHEMA_LATEST_VERSION if only the latest may stand for it */
    int32_t id;      /* 0 unless it is imported */
    const struct uuid *guid; /* counts only if it is imported; or NULL */
    bool normalize;
    bool force; /* whatever the compatibility level says; a table still has its say */
};

/* Gives the version that has the schema already, or adds one. */
MUST_USE bool registry_register(struct registry_call *call,
                                const struct registry_proposal *proposal,
                                struct registry_entry *out);

MUST_USE bool registry_look_up(struct registry_call *call, const struct registry_proposal *proposal,
                               bool deleted, struct registry_entry *out);

/* Against one version, or for 0 against those that registering would consider. An incompatible
 * schema is no failure: it leaves reasons in the call. */
MUST_USE bool registry_test(struct registry_call *call, const struct registry_proposal *proposal,
                            int32_t against);

/* ---- Deleting. Only what was deleted softly can be deleted permanently. ---- */

MUST_USE bool registry_delete_subject(struct registry_call *call, const char *subject,
                                      bool permanent, struct meta_versions *deleted);
MUST_USE bool registry_delete_version(struct registry_call *call, const char *subject,
                                      int32_t number, bool permanent, int32_t *deleted);

/* ---- Configs and modes, of a subject or of META_GLOBAL_SUBJECT ----
 * A config is an object with the keys of Confluent's update request, for json_decref(). With
 * `inherit`, what a subject does not set comes from the global one. */

MUST_USE bool registry_config(struct registry_call *call, const char *subject, bool inherit,
                              json_t **out);

/* Sets the keys that `changes` has, and unsets those that are null there. Gives the result. */
MUST_USE bool registry_set_config(struct registry_call *call, const char *subject, json_t *changes,
                                  json_t **out);

/* Gives what was there. */
MUST_USE bool registry_delete_config(struct registry_call *call, const char *subject, json_t **out);

MUST_USE bool registry_mode(struct registry_call *call, const char *subject, bool inherit,
                            const char **out);

/* A NULL mode unsets it. Without `force`, IMPORT is only for where no live version is. */
MUST_USE bool registry_set_mode(struct registry_call *call, const char *subject, const char *mode,
                                bool force);
