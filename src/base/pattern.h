/* Regular expressions from clients, which must match a whole name. The syntax is PCRE2's, and the
 * work is bounded. One thread at a time for each. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#define PATTERN_BYTES_MAX 8192

/* Of matching against one name. */
#define PATTERN_STEPS_MAX 100000
#define PATTERN_HEAP_BYTES_MAX (8 * MIB)

/* Of matching against many; each name is allowed the minimum all the same. */
#define PATTERN_ALL_STEPS_MAX 10000000
#define PATTERN_STEPS_MIN 2000

struct pattern;

/* ERROR_INVALID or ERROR_TOO_LARGE. */
MUST_USE bool pattern_open(struct slice text, struct pattern **out, struct error *err);

/* Gives each of that many names its share of PATTERN_ALL_STEPS_MAX. */
void pattern_expect_names(struct pattern *pattern, size_t count);

/* False if matching passes a limit. */
MUST_USE bool pattern_match(struct pattern *pattern, struct slice name, bool *matches);

/* NULL is allowed. */
void pattern_close(struct pattern *pattern);
