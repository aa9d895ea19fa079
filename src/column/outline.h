/* The columns that a writer's schema asks for, before any table has given them ids and names. It is
 * a tree in an arena, whose root is a struct. */
#pragma once

#include "base/arena.h"
#include "column/schema.h"

/* A part that would lie deeper than this, the root included, or would take the outline past this
 * many leaves, is given as JSON text, as a recursive part is. */
#define OUTLINE_DEPTH_MAX 16
#define OUTLINE_LEAVES_MAX 1000

/* What a value means, where only Iceberg v3 has a type to say so. */
enum meaning {
    MEANING_PLAIN,
    MEANING_JSON,           /* a string; see format/typed/free_form.h */
    MEANING_TIMESTAMP_NS,   /* a long: nanoseconds since 1970, with no zone */
    MEANING_TIMESTAMPTZ_NS, /* the same, in UTC */
    MEANING_GEOMETRY,       /* a binary: WKB */
    MEANING_GEOGRAPHY,
};

struct outline {
    size_t number;    /* 0 for the root, then 1, 2 and so on in the order in which they are added */
    const char *name; /* UTF-8, and unlike its siblings'; a list's or a map's parts have none */
    enum type type;   /* one that Iceberg v2 has */
    uint8_t precision;
    uint8_t scale;
    uint32_t length;
    enum meaning meaning;
    bool required; /* in records; columns are optional regardless, but for a map's keys */

    /* What else a table may know this field by, which counts for more than its name: an Avro alias,
     * or "package.Message#7" for a Protobuf number. One with a '#' is never a name. */
    const char **aliases;
    size_t alias_count;

    /* Of a type that is not nested, as a column holds it, with one byte for a boolean; or null. */
    struct slice default_value;

    struct outline *first_child; /* a struct may have none; a list has one, a map two */
    struct outline *last_child;
    struct outline *next;

    struct outline *root;
    size_t depth;      /* 1 for the root */
    size_t node_count; /* these two in the root, for the whole tree */
    size_t leaf_count;
};

struct outline *outline_new(struct arena *arena);

/* Adds a child. Copies the name, which is NULL in a list or a map. */
struct outline *outline_add(struct arena *arena, struct outline *parent, const char *name,
                            enum type type);

/* The type that Iceberg v3 has for the node. */
enum type outline_v3_type(const struct outline *node);

/* Whether a nested child of `parent` is within the limits. */
static inline bool outline_has_room(const struct outline *parent)
{
    return parent->depth < OUTLINE_DEPTH_MAX && parent->root->leaf_count < OUTLINE_LEAVES_MAX;
}
