/* The columns that a schema asks for, chosen once as it is parsed: an outline, and beside each node
 * what the schema says of its values. */
#pragma once

#include "format/json_schema/rule.h"

/* Properties past this many columns get none, and are rescued. */
#define PARTS_LEAVES_MAX (2 * OUTLINE_LEAVES_MAX)

struct part {
    unsigned kinds;
    const struct instance *fallback; /* its `default`, if that is of one of those kinds */
    bool is_demanded;                /* by `required`, even if it may be null */
    struct map *by_name;             /* a struct's outlined children */
};

struct parts {
    const struct outline *root;
    const struct outline *payload; /* the root, or its one field "value" */
    VEC(struct part) by_number;
};

/* Sets `schema->parts`. */
void parts_choose(struct json_schema *schema);

struct outline *parts_copy_outline(const struct parts *parts, struct arena *arena);
