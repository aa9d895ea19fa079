/* Gives writers their fields in a version that is being made. No I/O. */
#pragma once

#include "table/version.h"

/* For a loaded writer that is not shared yet. On success it has fields in `*value`, which is
 * replaced, and the caller adds it to the typing. A failure says why the table refuses it, and
 * changes nothing. */
MUST_USE bool binding_make(struct typing *typing, struct schema **value, struct writer *writer,
                           struct error *err);

/* Makes a writer that is not shared yet one that the table refused, for this cause. */
void binding_refuse(struct writer *writer, const struct error *cause);

/* Calls off, with a warning, each change of type that would turn a writer's rows away. */
void binding_defend(const struct typing *typing, struct schema *value, const char *topic_name);

/* Successors have taken their fields' places. Writers whose fields are gone get those, if they
 * suit as they are, and are otherwise refused. */
void binding_renew(struct typing *typing, struct schema **value);

/* So that they are tried again when their records are next met. Returns whether there was any. */
bool binding_forget_refusals(struct typing *typing);
