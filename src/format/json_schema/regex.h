/* A schema's regular expressions: PCRE2 in its JavaScript mode, searching anywhere in the text.
 * Unlike those of base/pattern.h they are constant, and all their work counts toward one budget. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* For backtracking in one search. */
#define REGEX_HEAP_BYTES_MAX (32 * MIB)

struct regex;

/* What a search needs for itself. One thread at a time. */
struct regex_scratch;

/* Borrows `text`. */
MUST_USE bool regex_open(struct slice text, struct regex **out, struct error *err);
struct slice regex_source(const struct regex *regex);
size_t regex_bytes(const struct regex *regex);
void regex_close(struct regex *regex);

/* Searches valid UTF-8, and takes its work from `*steps`. Past a limit it leaves that negative and
 * is false. `*scratch` is NULL at first. */
bool regex_search(const struct regex *regex, struct slice text, struct regex_scratch **scratch,
                  int64_t *steps);
void regex_scratch_free(struct regex_scratch *scratch);
