/* Reads one file, in either form, into a file node that has nothing yet. Only the syntax is
 * checked; link.h does the rest. */
#pragma once

#include "format/protobuf/lexer.h"

MUST_USE bool proto_parse_text(struct proto_schema *schema, struct proto_file *file,
                               struct slice text, struct error *err);

/* A serialized FileDescriptorProto. */
MUST_USE bool proto_parse_descriptor(struct proto_schema *schema, struct proto_file *file,
                                     struct slice bytes, struct error *err);

/* "name = value". The option goes to the front of `*options`. */
void proto_parse_option(struct lexer *lexer, struct proto_value **options);

/* "[name = value, ...]", if that is next. */
void proto_parse_option_list(struct lexer *lexer, struct proto_value **options);
