/* Changes of type that wait for a table's files to be rebuilt. See `successor` in schema.h. */
#pragma once

#include "column/schema.h"

/* Gives `field`, which has a name of its own, a successor shaped like `model`, in place of any that
 * it had. The successor and all below it get new ids. `model` may be the field itself. */
struct field *successor_set(struct schema *schema, struct field *field, const struct field *model);

bool successor_any(const struct schema *schema);

/* Frees `*field`, which has a successor, and puts that in its place. */
void successor_apply(struct field **field);

/* Puts every successor in its field's place. Returns whether there was one. */
bool successor_apply_all(struct schema *schema);
