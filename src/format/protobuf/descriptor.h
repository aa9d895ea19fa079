/* The field numbers of google/protobuf/descriptor.proto that are read or written by name. */
#pragma once

#include "format/protobuf/model.h"

enum {
    DESCRIPTOR_NAME = 1, /* in every declaration */

    FILE_PACKAGE = 2,
    FILE_IMPORT = 3,
    FILE_MESSAGE = 4,
    FILE_ENUM = 5,
    FILE_SERVICE = 6,
    FILE_EXTENSION = 7,
    FILE_PUBLIC_IMPORT = 10,
    FILE_WEAK_IMPORT = 11,
    FILE_SYNTAX = 12,
    FILE_EDITION = 14,

    MESSAGE_FIELD = 2,
    MESSAGE_MESSAGE = 3,
    MESSAGE_ENUM = 4,
    MESSAGE_EXTENSION_RANGE = 5,
    MESSAGE_EXTENSION = 6,
    MESSAGE_ONEOF = 8,
    MESSAGE_RESERVED_RANGE = 9,
    MESSAGE_RESERVED_NAME = 10,

    FIELD_EXTENDEE = 2,
    FIELD_NUMBER = 3,
    FIELD_LABEL = 4,
    FIELD_TYPE = 5,
    FIELD_TYPE_NAME = 6,
    FIELD_DEFAULT = 7,
    FIELD_ONEOF = 9,
    FIELD_JSON_NAME = 10,
    FIELD_PROTO3_OPTIONAL = 17,

    ENUM_CONSTANT = 2,
    ENUM_RESERVED_RANGE = 4,
    ENUM_RESERVED_NAME = 5,
    CONSTANT_NUMBER = 2,

    RANGE_START = 1,
    RANGE_END = 2, /* past the last number in a message, and the last itself in an enum */

    SERVICE_METHOD = 2,
    METHOD_TYPES = 2,   /* the request's, then the response's */
    METHOD_STREAMS = 5, /* likewise */

    OPTION_MESSAGE_SET = 1, /* of a message */
    OPTION_MAP_ENTRY = 7,   /* of a message */
    OPTION_PACKED = 2,      /* of a field */
    OPTION_ALLOW_ALIAS = 2, /* of an enum */

    EDITION_2023 = 1000,
};

/* For each kind of declaration. */
struct descriptor_kind {
    const char *options_type;
    uint32_t options_number;
    uint32_t features_number; /* in its options */
};

extern const struct descriptor_kind DESCRIPTOR_KINDS[NODE_METHOD + 1];

/* Appends the FileDescriptorProto of a linked file. */
void proto_put_descriptor(const struct proto_file *file, struct buf *out);
