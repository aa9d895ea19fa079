/* The types whose column holds a JSON value whole. Their spellings are in style.h and geometry.h.
 */
#pragma once

#include "column/schema.h"
#include "format/json/geometry.h"
#include "format/json/variant.h"

static inline bool whole_is_type(enum type type)
{
    return type == TYPE_VARIANT || type_is_shape(type);
}

/* Appends the value's text. Fails, and appends nothing, if the spelling does not suit it. */
static inline bool whole_put(struct json_variant *state, enum type type, struct slice value,
                             uint32_t spelling, struct buf *out)
{
    struct style style;
    if (type != TYPE_VARIANT)
        return json_from_geometry(value, spelling, out);
    return style_unpack(spelling, &style) && json_from_variant(state, value, style, out);
}
