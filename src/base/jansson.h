/* Building JSON with jansson, which reports invalid UTF-8 and exhausted memory by a NULL that is
 * easily lost. These stop on one instead. Each takes the reference to `value`. */
#pragma once

#include "base/buf.h"

#include <jansson.h>

void jansson_append(json_t *array, json_t *value);
void jansson_set(json_t *object, const char *key, json_t *value);

/* Appends compact text, with keys in the order in which they were set. */
void jansson_put(struct buf *out, json_t *value);
