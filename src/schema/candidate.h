/* A proposed schema as it would be stored. Private to the registry. */
#pragma once

#include "schema/attempt.h"

struct candidate {
    struct meta_schema schema;
    struct slice given_text;
    struct schema_source source;
    struct writer_schema *parsed;
    struct wide_hash body_digest;         /* of all but its metadata and rules */
    const struct meta_link *deleted_link; /* one that leads to a deleted version, or NULL */
    bool inherits_pin; /* the latest version names its own number, so this one will */
};

/* Follows its references, parses it and prints it. It has the metadata and the rules of the
 * proposal. Close it whatever the result. */
MUST_USE bool candidate_open(struct attempt *attempt, const struct registry_proposal *proposal,
                             struct candidate *out);
void candidate_close(struct candidate *candidate);

/* Holds it to the stricter rules for what is neither registered yet nor imported. */
MUST_USE bool candidate_check_new(struct attempt *attempt, const struct candidate *candidate);

/* Gives it the latest version's metadata and rules where the proposal has none, between the
 * config's defaults and overrides. */
MUST_USE bool candidate_inherit(struct attempt *attempt, const struct registry_proposal *proposal,
                                struct candidate *candidate);

/* The last version that has this schema, among those that suit `wanted`: its id and its number
 * unless they are 0, and its `deleted` as an upper bound. `out->schema.id` is 0 if there is none.
 */
MUST_USE bool candidate_find(struct attempt *attempt, const struct candidate *candidate,
                             struct meta_version wanted, struct registry_entry *out);

/* The same for an Avro schema that spells out what a version has by reference, as Java sends it. */
MUST_USE bool candidate_find_resolved(struct attempt *attempt, const struct candidate *candidate,
                                      struct meta_version wanted, struct registry_entry *out);

/* The GUID that Confluent's registry gives the same text with the same references and metadata. */
struct uuid candidate_guid(const struct meta_schema *schema, struct slice text);
