/* Finds the fields that an outline's nodes mean, among those that a schema has already. */
#pragma once

#include "base/map.h"
#include "column/aliases.h"
#include "column/outline.h"

struct match {
    struct field *field; /* NULL where the node needs a new one */
    bool by_own_alias;   /* the node says that it was renamed from the field's name */
};

struct matching {
    struct map known;      /* a set: a field's id, then one of its aliases */
    struct match *matches; /* by the node's number */
};

/* Matches the outline's root with `root`, and goes on below wherever the kinds of nesting agree. */
void matching_init(struct matching *matching, const struct outline *outline, struct field *root,
                   const aliases *known);
void matching_free(struct matching *matching);

/* Whether the field has been known by this. */
bool matching_knows(const struct matching *matching, const struct field *field, const char *text);

enum fit {
    FIT_NONE,
    FIT_AS_IT_IS,
    FIT_ONCE_WIDENED, /* in one of the ways that Iceberg allows under one id */
};

/* Whether the field's own type, whatever is below it, holds the node's values unchanged. */
enum fit matching_fit(const struct outline *node, const struct field *field);

/* The same, but a list or a map fits only as well as its items do, down to any struct. */
enum fit matching_fit_with_items(const struct outline *node, const struct field *field);
