/* JSON values, of schemas and of payloads alike, as one array in the order of their text. A
 * container is followed by all that it holds; an object holds a key, its value, a key and so on. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

enum instance_kind {
    INSTANCE_NULL,
    INSTANCE_BOOLEAN,
    INSTANCE_INTEGER, /* spelled as one */
    INSTANCE_NUMBER,
    INSTANCE_STRING,
    INSTANCE_ARRAY,
    INSTANCE_OBJECT,
    INSTANCE_KINDS,
};

/* Sets of kinds. */
#define KIND(name) (1U << INSTANCE_##name)
#define KINDS_NUMERIC (KIND(INTEGER) | KIND(NUMBER))
#define KINDS_ALL ((1U << INSTANCE_KINDS) - 1)

/* As `type` spells them. */
extern const char *const INSTANCE_KIND_NAMES[INSTANCE_KINDS];

struct instance {
    const uint8_t *token;
    const uint8_t *text; /* a string's value; else the token */
    uint32_t size;       /* of `text`; or how many elements or members it has */
    unsigned kind : 4;
    unsigned span : 28; /* instances, this one and all that it holds */
};

/* Starts zeroed. */
struct instances {
    VEC(struct instance) all;
    struct arena strings; /* those that have escapes */
};

/* Fails with the line and column if `text` is not one JSON value. */
MUST_USE bool instances_check(struct slice text, struct error *err);

/* Replaces what `instances` holds, and borrows `text`: a value that was checked, and is followed by
 * a NUL and padding. Fails past PAYLOAD_CELLS_MAX values and keys, or `depth_max` containers. */
MUST_USE bool instances_read(struct instances *instances, const uint8_t *text, size_t depth_max,
                             struct error *err);
void instances_free(struct instances *instances);

static inline const struct instance *instance_after(const struct instance *instance)
{
    return instance + instance->span;
}

#define EACH_ELEMENT(element, array) \
    for (const struct instance *(element) = (array) + 1; (element) < instance_after(array); \
         (element) = instance_after(element))

/* The value is at `key + 1`. */
#define EACH_KEY(key, object) \
    for (const struct instance *(key) = (object) + 1; (key) < instance_after(object); \
         (key) = instance_after((key) + 1))

static inline struct slice instance_text(const struct instance *instance)
{
    return slice_of(instance->text, instance->size);
}

/* About the size of its text. */
static inline size_t instance_bytes(const struct instance *instance)
{
    const struct instance *last = instance_after(instance) - 1;
    return (size_t)(last->token - instance->token) + last->size;
}

/* These four take NULL. */
static inline bool instance_is(const struct instance *instance, unsigned kinds)
{
    return instance && (kinds >> instance->kind & 1);
}

static inline bool instance_is_text(const struct instance *instance, const char *text)
{
    return instance_is(instance, KIND(STRING)) &&
           slice_equal(instance_text(instance), slice_of_text(text));
}

const struct instance *instance_member(const struct instance *object, const char *key);

static inline bool instance_is_true(const struct instance *instance)
{
    return instance_is(instance, KIND(BOOLEAN)) && instance->text[0] == 't';
}

/* As a set of one kind, in which 1.0 is an integer. */
unsigned instance_kind_by_value(const struct instance *instance);

enum instance_style {
    STYLE_VERBATIM, /* each token as it was written, with no white space */
    STYLE_COMPACT,  /* with strings escaped as little as can be */
    STYLE_SORTED,   /* and keys in order */
    STYLE_IDENTITY, /* no JSON, but the same bytes exactly for values that are equal */
};

void instance_put(struct buf *out, const struct instance *instance, enum instance_style style);

/* These append short, valid UTF-8 for a message. The place of `target` within `root` is a JSON
 * pointer, or else is like items[3].price, and is empty for the root itself. */
void instance_put_excerpt(struct buf *out, const struct instance *instance);
void instance_put_place(struct buf *out, const struct instance *root, const struct instance *target,
                        bool as_pointer);
