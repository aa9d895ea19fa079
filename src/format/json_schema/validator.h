/* Checks payloads against a schema, in time that is in proportion to their size. `format` checks
 * nothing. One thread at a time. */
#pragma once

#include "format/json_schema/rule.h"

/* A step is about one subschema applied to one value, or one item of a pattern tried. A payload is
 * allowed the minimum, and more for each of its bytes, up to the maximum. */
#define VALIDATOR_STEPS_MIN 200000
#define VALIDATOR_STEPS_PER_BYTE 100
#define VALIDATOR_STEPS_MAX 200000000

/* Subschemas in progress at once. */
#define VALIDATOR_DEPTH_MAX 1000

/* Why a value failed. It is put into words only if the whole payload does. */
struct violation {
    const struct rule *rule;
    enum keyword keyword;
    const struct instance *value;
    const struct instance *name; /* of a property that is missing or unwelcome */
    size_t count;                /* of characters, items, properties or matches */
};

/* Starts zeroed. */
struct validator {
    struct instances instances; /* of the last payload */
    struct buf text;

    int64_t steps; /* negative once any limit is passed, from when on every check fails */
    size_t depth;
    bool too_deep;
    struct violation violation;
    VEC(const struct resource *) scope; /* that were entered, outermost first */
    VEC(uint32_t) evaluated;            /* items or members, by index, for `unevaluated...` */
    struct buf identity;
    struct regex_scratch *regexes;
};

/* Reads text that instances_check() would pass. The result lasts until the next call, and is NULL
 * past a limit. */
const struct instance *validator_read(struct validator *validator, struct slice text,
                                      struct error *err);

/* Checks what was read. A failure names the path, the cause and the subschema. */
MUST_USE bool validator_check(struct validator *validator, const struct json_schema *schema,
                              struct error *err);
void validator_free(struct validator *validator);

/* violation.c */
void violation_explain(const struct violation *violation, const struct instance *root,
                       struct error *err);
