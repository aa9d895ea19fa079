/* Compatibility by the strict rules of Confluent's registry. They go by how schemas are written, so
 * they refuse some harmless changes, and overlook `if`, `contains` and `propertyNames`. */
#pragma once

#include "format/typed/language.h"

/* Past either, the schemas count as incompatible. A step is about one pair of subschemas. */
#define JSON_COMPARE_STEPS_MAX 1000000
#define JSON_COMPARE_DEPTH_MAX 1000

/* As `struct language` describes it. Each sentence starts with the name that Confluent gives to
 * that kind of change, and its place in the reader. */
void json_schema_compare(const struct writer_schema *reader, const struct writer_schema *writer,
                         incompatibilities *out);
