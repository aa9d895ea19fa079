/* What else a schema's fields have been known by: former names, and outlines' aliases. */
#pragma once

#include "base/vec.h"

struct alias {
    int32_t field_id;
    char *text;
};

typedef VEC(struct alias) aliases;

/* Copies the text. */
void aliases_add(aliases *list, int32_t field_id, const char *text);

aliases aliases_copy(const aliases *list);
void aliases_free(aliases *list);
