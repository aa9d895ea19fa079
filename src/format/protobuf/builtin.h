/* The files that a schema may import without a reference: those that Confluent's clients never
 * register. Outlines depend on them, so a field that is here never changes. */
#pragma once

#include "format/protobuf/model.h"

#define PROTO_DESCRIPTOR_PATH "google/protobuf/descriptor.proto"

/* Appends the file's text, in the short form of parse_text.c. False if there is none, or if it
 * gives way to a reference of the same path and `has_reference`. */
bool proto_builtin_text(const char *path, bool has_reference, struct buf *out);

/* For a message of a built-in file. */
enum proto_special proto_builtin_special(const struct proto_message *message);
