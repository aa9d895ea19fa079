/* How a field of a writer's own schema lies in a table's columns, which may have more children than
 * that schema and in another order. A decoder or an encoder takes an array of these, by field id.
 */
#pragma once

#include "base/core.h"

struct json_binding {
    uint32_t column; /* among the children of its parent's */
    bool is_text;    /* a string that holds any JSON value as it was written */
};
