/* JSON Schema as a language of registered schemas. */
#pragma once

#include "format/typed/language.h"

extern const struct language JSON_SCHEMA_LANGUAGE;
