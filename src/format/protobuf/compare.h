/* The compatibility rules of Confluent's registry. Each sentence starts with its name for the
 * change, such as FIELD_KIND_CHANGED. */
#pragma once

#include "format/protobuf/model.h"

void proto_compare(const struct proto_schema *reader, const struct proto_schema *writer,
                   incompatibilities *out);
