/* Protobuf as a language of registered schemas. */
#pragma once

#include "format/typed/language.h"

extern const struct language PROTOBUF_LANGUAGE;
