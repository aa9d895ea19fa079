/* Macros for tables of fields. A struct's table has the struct's own name:
 *
 *     struct thing { int32_t index; KAFKA_ARRAY(struct part) parts; };
 *
 *     static const struct kafka_field thing[] = {
 *         FIELD(thing, index, .since = 2, .preset = -1),
 *         STRUCTS(thing, parts, part, NULLABLE(0)),
 *         {0},
 *     };
 *
 * Types and sizes come from the members, so a table cannot disagree with its struct. */
#pragma once

#include "protocol/kafka/codec.h"

#define MEMBER_OF(owner, member) (((struct owner *)NULL)->member)

/* clang-format off */
#define TYPE_OF(value) _Generic(value, \
    bool: KAFKA_BOOL, \
    int8_t: KAFKA_INT8, \
    int16_t: KAFKA_INT16, \
    int32_t: KAFKA_INT32, \
    int64_t: KAFKA_INT64, \
    struct uuid: KAFKA_UUID, \
    struct slice: KAFKA_STRING)

#define DESCRIBE(owner, member, value, ...) \
    {.name = #member, .offset = offsetof(struct owner, member), .size = sizeof(value), __VA_ARGS__}

/* Compiles only if `value` is a struct of that name. */
#define TABLE_OF(value, name) _Generic(value, struct name: (name))

#define MESSAGE(name) {name, sizeof(struct name)}
/* clang-format on */

/* A number, a UUID or a string; and an array of them. */
#define FIELD(owner, member, ...) \
    DESCRIBE(owner, member, MEMBER_OF(owner, member), .type = TYPE_OF(MEMBER_OF(owner, member)), \
             __VA_ARGS__)
#define ARRAY(owner, member, ...) \
    DESCRIBE(owner, member, *MEMBER_OF(owner, member).items, .array = true, \
             .type = TYPE_OF(*MEMBER_OF(owner, member).items), __VA_ARGS__)

#define BYTES(owner, member, ...) \
    DESCRIBE(owner, member, MEMBER_OF(owner, member), .type = KAFKA_BYTES, __VA_ARGS__)

/* A pointer to a struct, which is tagged or nullable; and an array of structs. */
#define STRUCT(owner, member, item, ...) \
    DESCRIBE(owner, member, struct item, .type = KAFKA_STRUCT, \
             .fields = TABLE_OF(*MEMBER_OF(owner, member), item), __VA_ARGS__)
#define STRUCTS(owner, member, item, ...) \
    DESCRIBE(owner, member, struct item, .array = true, .type = KAFKA_STRUCT, \
             .fields = TABLE_OF(*MEMBER_OF(owner, member).items, item), __VA_ARGS__)

/* An array whose structs another message shares, and that this one reads by a table of its own. */
#define STRUCTS_AS(owner, member, table) \
    DESCRIBE(owner, member, *MEMBER_OF(owner, member).items, .array = true, .type = KAFKA_STRUCT, \
             .fields = (table))

#define NULLABLE(version) .nullable = true, .nullable_since = (version)
#define TAG(number) .tagged = true, .tag = (number)
