/* A schema's metadata and rule set. The registry checks their shape, keeps them and hands them on;
 * it is clients that act on them. Each json_t that is returned is for json_decref(), and NULL
 * stands for none throughout. */
#pragma once

#include "schema/registry.h"

/* The property that pins a schema to one version. */
#define METADATA_VERSION "confluent:version"

/* `name` is the member that held it. */
MUST_USE bool metadata_check(struct registry_call *call, const char *name, json_t *metadata);
MUST_USE bool rules_check(struct registry_call *call, const char *name, json_t *rules);

/* Each lays the second over the first. The result has no nulls or empty members, and no repeated
 * tags, so that equal things have equal texts. */
json_t *metadata_merge(json_t *under, json_t *over);
json_t *rules_merge(json_t *under, json_t *over);

/* The stored form, with sorted keys, and back. None is "". */
const char *annotation_text(json_t *value, struct arena *arena);
json_t *annotation_parse(const char *text);

/* Of stored metadata. NULL if it has no such property. */
const char *metadata_property(const char *metadata, const char *key, struct arena *arena);
bool metadata_has(const char *metadata, json_t *properties);

/* A NULL value removes the property. */
const char *metadata_with(const char *metadata, const char *key, const char *value,
                          struct arena *arena);
