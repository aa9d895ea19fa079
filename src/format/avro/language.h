/* Avro 1.12, as a language of registered schemas. */
#pragma once

#include "format/typed/language.h"

extern const struct language AVRO_LANGUAGE;
