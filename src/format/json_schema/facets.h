/* What subschemas together say about the values at one place, as far as columns care. This may be
 * narrower than what validates, since a value that fits no column is rescued. */
#pragma once

#include "format/json_schema/rule.h"

/* Past either limit, a part is JSON text. A step is about one subschema or property looked at. */
#define FACETS_STEPS_MAX 300000
#define FACETS_TERM_RULES_MAX 1000 /* that describe one place */

/* The subschemas of one place: a rule, or two terms of which both or either hold. NULL says
 * nothing. */
struct term {
    const struct rule *rule;
    const struct term *left;
    const struct term *right;
    bool either;
    size_t rules;
};

struct member {
    struct slice name;
    const struct term *term; /* NULL if it is only required */
    bool required;
    bool in_branch; /* only some branches of a union have it, so its default is not for all */
    size_t listings;
    size_t requirements;
    struct member *next;
};

struct facets {
    unsigned kinds;
    const struct instance *format;
    const struct rule *connect; /* has Kafka Connect's annotations */
    const struct instance *fallback;

    const struct term *items;
    bool is_tuple;

    struct member *members;
    struct member *last_member;
    const struct term *others; /* of properties that are not listed */
    bool is_closed;
};

/* Starts zeroed. */
struct surveyor {
    struct arena arena;
    struct map members; /* by their facets' address and their name */
    struct buf key;
    size_t steps;
};

const struct term *term_of(struct surveyor *surveyor, const struct rule *rule);

/* Lasts as long as the surveyor. Once the steps are used up it allows anything. */
const struct facets *facets_of(struct surveyor *surveyor, const struct term *term);

void surveyor_free(struct surveyor *surveyor);
