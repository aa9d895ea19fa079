/* The schema registry's rows. Nothing is cached, so any number of nodes may share them.
 *
 * A change is worked out from subjects as they were read, outside any transaction. It names their
 * revisions as its premises, and its one transaction does nothing unless they all still hold. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "format/typed/language.h"
#include "meta/meta.h"

/* The subject that holds the global config and mode. It never has versions. */
#define META_GLOBAL_SUBJECT ""

/* A reference of one schema to another. */
struct meta_link {
    const char *name;
    const char *subject;
    int32_t version;
    int32_t id; /* of the schema that it leads to */
};

/* Never changes once it has an id. */
struct meta_schema {
    int32_t id;
    struct uuid guid;
    struct wide_hash digest; /* outlives the schema, so that its id never goes to another */
    enum language_id language;
    struct slice text;
    const char *metadata; /* JSON, or "" */
    const char *rules;    /* likewise */
    struct meta_link *links;
    size_t link_count;
};

struct meta_version {
    const char *subject;
    int32_t number;
    int32_t id;
    struct wide_hash digest;
    int64_t time_ms;
    bool deleted; /* softly */
    bool has_links;
};

struct meta_versions {
    struct meta_version *items;
    size_t count;
};

struct meta_subject {
    const char *name;
    int64_t revision;              /* 0 if nothing is stored for it */
    const char *config;            /* JSON, or "" */
    const char *mode;              /* or "" */
    struct meta_versions versions; /* in order, deleted ones too */
};

/* ---- Reading. Results lie in the arena. ---- */

MUST_USE bool meta_read_subject(struct meta *meta, const char *name, struct arena *arena,
                                struct meta_subject *out, struct error *err);

/* By `guid` unless that is NULL. `out->id` is 0 if there is none. */
MUST_USE bool meta_read_schema(struct meta *meta, int32_t id, const struct uuid *guid,
                               struct arena *arena, struct meta_schema *out, struct error *err);

enum meta_listing {
    META_LIST_VERSIONS,  /* of subjects that start with `subject` */
    META_LIST_LATEST,    /* the last of each of those */
    META_LIST_GONE,      /* likewise, of the subjects that have only deleted versions */
    META_LIST_USES,      /* of the schema `number` */
    META_LIST_USERS,     /* the last of those in each subject */
    META_LIST_REFERRERS, /* one for each schema that refers to version `number` of `subject` */
};

struct meta_query {
    enum meta_listing listing;
    const char *subject;
    int32_t number;
    bool deleted; /* whether deleted versions count */
    int32_t offset;
    int32_t limit;
};

/* By subject and version; referrers by id. */
MUST_USE bool meta_list_versions(struct meta *meta, const struct meta_query *query,
                                 struct arena *arena, struct meta_versions *out, struct error *err);

/* ---- Changing ---- */

struct meta_premise {
    const char *subject;
    int64_t revision;
};

enum meta_outcome {
    META_DONE,
    META_STALE,      /* a premise no longer holds */
    META_REFERENCED, /* by the schema `culprit` */
    META_ID_TAKEN,   /* the id or the GUID stands, or stood, for the other schema `culprit` */
    META_NO_MORE_IDS,
    META_NOT_EMPTY,
};

struct meta_change {
    const char *subject;
    const struct meta_premise *premises;
    size_t premise_count;

    enum meta_outcome outcome;
    int32_t culprit;
};

/* Replaces a deleted version of that number, and drops earlier deleted ones of the same schema that
 * nothing refers to. A schema with id 0 gets the id of its equal, or a new one. Its GUID becomes
 * the stored one, or if another schema has it, a random one unless `guid_given`. */
MUST_USE bool meta_add_version(struct meta *meta, struct meta_change *change, int32_t number,
                               int64_t time_ms, struct meta_schema *schema, bool guid_given,
                               struct error *err);

/* Those from `first` to `last`. A schema goes with its last version, and a config and a mode with
 * their subject's. */
MUST_USE bool meta_delete_versions(struct meta *meta, struct meta_change *change, int32_t first,
                                   int32_t last, bool permanent, struct error *err);

/* With `only_if_empty`, no subject at all may have a live version. */
MUST_USE bool meta_configure_subject(struct meta *meta, struct meta_change *change,
                                     const char *config, const char *mode, bool only_if_empty,
                                     struct error *err);
