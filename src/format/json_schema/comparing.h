/* What the comparison's files share. Each step says whether the reader takes what the writer may
 * write, and goes on after a fault so that all are reported. */
#pragma once

#include "format/json_schema/forms.h"

struct comparison {
    struct forms forms;
    struct map verdicts;           /* by pair of forms */
    VEC(struct verdict *) hopeful; /* may rest on a pair that is still being compared */
    struct regex_scratch *regexes;
    int64_t steps; /* negative past a limit */
    size_t depth;
    incompatibilities *out; /* NULL while alternatives are tried */
};

struct sides {
    const struct rule *writer;
    const struct rule *reader;
};

static inline bool comparison_charge(struct comparison *c, size_t steps)
{
    c->steps -= (int64_t)steps;
    return c->steps >= 0;
}

/* Reports a fault at the reader's subschema, and is false. */
bool comparison_refuse(struct comparison *c, const struct rule *reader, const char *change,
                       const char *format, ...) PRINTF_LIKE(4, 5);

bool comparison_of_rules(struct comparison *c, const struct rule *writer,
                         const struct rule *reader);

/* The same, reporting nothing. */
bool comparison_try(struct comparison *c, const struct form *writer, const struct form *reader);

/* compare_keywords.c, for two forms of that sort. */
bool comparison_of_bounds(struct comparison *c, struct sides sides, uint64_t keywords);
bool comparison_of_numbers(struct comparison *c, struct sides sides);
bool comparison_of_strings(struct comparison *c, struct sides sides);
bool comparison_of_choices(struct comparison *c, struct sides sides, enum keyword keyword);

/* compare_nested.c */
bool comparison_of_arrays(struct comparison *c, struct sides sides);
bool comparison_of_objects(struct comparison *c, struct sides sides);
