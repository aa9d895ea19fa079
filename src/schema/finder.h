/* Finds registered schemas, in the built-in registry or in an external one. Any thread; blocks.
 *
 * ERROR_NOT_FOUND means that the registry itself said that there is none. Every other failure, such
 * as ERROR_UNAVAILABLE, says nothing about the schema: ask again later. */
#pragma once

#include "format/typed/framing.h"

#define SCHEMA_LATEST_VERSION (-1)

struct schema_finder;

/* Lies in the caller's arena. */
struct found_schema {
    int32_t id; /* 0 if an external registry does not say, for a GUID */
    struct schema_source source;
};

/* Soft-deleted schemas are found too. */
MUST_USE bool finder_by_key(struct schema_finder *finder, const struct schema_key *key,
                            struct arena *arena, struct found_schema *out, struct error *err);

MUST_USE bool finder_by_version(struct schema_finder *finder, const char *subject, int32_t version,
                                struct arena *arena, struct found_schema *out, struct error *err);

/* Whether the subject has any version. One that was registered before the call is never missed. */
MUST_USE bool finder_has_subject(struct schema_finder *finder, const char *subject, bool *out,
                                 struct error *err);
