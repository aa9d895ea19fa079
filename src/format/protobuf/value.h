/* A value as somebody wrote it, in JSON or in an option, before it has met its type. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Both count from 1. A descriptor has no places, so they are 0. */
struct proto_place {
    uint32_t line;
    uint32_t column;
};

enum value_kind {
    VALUE_NULL,
    VALUE_WORD, /* a number, a boolean or an identifier */
    VALUE_STRING,
    VALUE_OBJECT,
    VALUE_LIST,
};

struct proto_value {
    enum value_kind kind;
    bool dotted; /* an object of one member, written as in "a.b = 1" */
    struct proto_place place;
    struct slice name;               /* in its object; like `text`, followed by a NUL */
    struct slice text;               /* of a word or a string */
    const struct proto_field *field; /* if it was looked up already */
    struct proto_value *first;
    struct proto_value *next;
};

ALLOCATES struct proto_value *proto_value_new(struct arena *arena, enum value_kind kind,
                                              struct slice text);

MUST_USE bool proto_value_of_json(struct slice json, struct arena *arena, struct proto_value **out,
                                  struct error *err);
