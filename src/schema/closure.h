/* Gathers all that a schema refers to, at any remove. */
#pragma once

#include "meta/schemas.h"

/* Gives the text and the links of what `link` leads to, which must outlive the result. */
typedef bool closure_follow(void *context, const struct meta_link *link, struct meta_schema *out,
                            struct error *err);

/* The first use of a name counts, as in Confluent's registry, so a cycle ends too. Gathering stops
 * just past a source's limits, and leaves the refusal to writer_schema_parse(). */
MUST_USE bool closure_gather(const struct meta_schema *schema, closure_follow *follow,
                             void *context, struct arena *arena, struct schema_source *out,
                             struct error *err);

size_t closure_bytes(const struct schema_source *source);
