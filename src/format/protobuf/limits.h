/* The limits of Protobuf, beyond those of format/typed/language.h. */
#pragma once

#include "base/core.h"

#define PROTO_DECLARATIONS_MAX \
    100000                       /* messages, fields, constants and so on, imports included \
                                  */
#define PROTO_NESTING_MAX 32     /* messages declared inside each other */
#define PROTO_NAME_BYTES_MAX 512 /* with the package and the enclosing messages */
#define PROTO_ONEOFS_MAX 1000    /* in one message */

/* What a payload may grow to, in columns or as JSON, once names and defaults are spelled out. */
#define PROTO_ROW_BYTES_MAX (256 * MIB)

/* A record whose layout would be larger is not exact. */
#define PROTO_LAYOUT_BYTES_MAX (64 * KIB)
