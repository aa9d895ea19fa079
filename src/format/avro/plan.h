/* A schema unrolled into a tree of steps, each with its node of the outline. Decoding and encoding
 * both walk it. */
#pragma once

#include "format/avro/schema.h"

enum operation {
    STEP_NOTHING, /* a null: no bytes, and no value */
    STEP_BOOLEAN,
    STEP_INTEGER,
    STEP_MICROSECONDS, /* a time, or a timestamp in milliseconds */
    STEP_FLOAT,
    STEP_FIXED, /* bytes that the column holds as they are, a double's too */
    STEP_STRING,
    STEP_BINARY,
    STEP_ENUM,
    STEP_UUID_TEXT,
    STEP_DECIMAL,
    STEP_DECIMAL_TEXT,
    STEP_DURATION, /* its three children only hold columns */
    STEP_RECORD,
    STEP_CHOICE, /* a union of several types; a child for each branch */
    STEP_ARRAY,  /* one child */
    STEP_MAP,    /* two children */
    STEP_FREE_FORM,
};

#define NO_BRANCH SIZE_MAX

struct step {
    enum operation operation;
    const struct avro_type *type;
    struct column *column; /* once a codec has bound it; NULL if there is no node */

    /* A union of one type, with or without null, is that type's step with a branch before it. */
    const struct avro_type *wrapper;
    size_t value_branch;
    size_t null_branch; /* also of a choice */

    struct step *children;
    size_t child_count;

    struct outline *node;
    struct slice name; /* in the paths of faults; null if it has no place there */
    size_t depth;      /* of values around it */

    /* What one slot takes at most, with all below it up to the next list or map, and besides the
     * bytes that are copied from the payload. */
    size_t cells;
    size_t bytes;
};

/* A record or a choice, whose node is the outline's root. */
struct step *avro_plan(const struct avro_schema *schema, struct arena *arena);
