/* "Did you mean": the known word that is nearest to a mistyped one. It borrows every word. */
#pragma once

#include "base/error.h"

struct suggestion {
    const char *typed;
    const char *nearest; /* NULL while none is near enough */
    size_t distance;
};

struct suggestion suggestion_for(const char *typed);
void suggestion_consider(struct suggestion *suggestion, const char *known);

/* Sets the hint if a word was near enough. `prefix` goes before the word, as "--" does. */
void suggestion_hint(const struct suggestion *suggestion, const char *prefix, struct error *err);
