/* Whether a schema may follow a subject's versions. Private to the registry. */
#pragma once

#include "schema/candidate.h"

#define LEVEL_DEFAULT "BACKWARD"

struct level {
    const char *name;
    bool backward; /* the new schema reads what old ones wrote */
    bool forward;
    bool transitive; /* of every live version, rather than the latest */
};

/* In any case of letters. NULL if there is none. */
const struct level *level_find(const char *name);

/* Each adds to the call's reasons, and fails only if it cannot tell. `only` is the one version to
 * compare with, or NULL. */
MUST_USE bool compatibility_check_level(struct attempt *attempt, const struct candidate *candidate,
                                        const struct meta_version *only);
MUST_USE bool compatibility_check_table(struct attempt *attempt, const struct candidate *candidate);
