/* A setting's value as text. It is read as leniently as Kafka reads it, and kept in the spelling in
 * which Kafka reports it, so that tools that compare the two see no drift. */
#pragma once

#include "base/buf.h"
#include "policy/settings.h"

/* Appends the usual spelling of `text`, or refuses it as ERROR_INVALID_SETTING. */
MUST_USE bool value_spell(const struct setting_definition *definition, const char *text,
                          struct buf *out, struct error *err);

/* `list` is separated by commas, with or without spaces. */
bool value_list_has(struct slice list, struct slice item);
