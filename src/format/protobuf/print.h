/* A schema as .proto text, with full type names and no comments. Every message keeps its index,
 * which records name it by. */
#pragma once

#include "format/protobuf/model.h"

/* If `normalized`, imports, fields, constants, ranges, enums, services and extensions are sorted.
 */
void proto_print(const struct proto_schema *schema, bool normalized, struct buf *out);
