/* Grows a draft to suit records: it fetches the writers that they name from the registry, and
 * infers columns for plain JSON. Any thread; blocks. */
#pragma once

#include "table/evolve.h"
#include "table/scan.h"

/* On a topic that has no schemas, bytes that look framed are probably not. After this many ids that
 * came to nothing, one run asks for no more. */
#define ADOPTION_GUESSES_MAX 64

/* What the registry has said of a topic's subjects, so that one conversion asks once. Start with
 * only the table set. */
struct subjects {
    struct table *table;
    enum answer {
        ANSWER_NOT_ASKED,
        ANSWER_NO,
        ANSWER_YES,
        ANSWER_NONE, /* the registry could not be asked */
    } answers[2];    /* of values and of keys */
};

/* Whether a run may give the record what it wants, of `enum want`. */
bool adoption_may_help(struct subjects *subjects, const struct typing *typing,
                       const struct record *record, unsigned wants);

/* `count` of the source's records, after the first `skipped`. */
struct adoption_range {
    const struct source *source;
    int64_t skipped;
    int64_t count;
};

/* `*grew` says whether the draft changed. It fails if a schema is needed and the registry cannot
 * say whether it has it, so that no record becomes a dead letter for that. */
MUST_USE bool adoption_run(struct draft *draft, struct subjects *subjects,
                           struct adoption_range range, bool *grew, struct error *err);

/* The same for the writer of one record's value. */
MUST_USE bool adoption_run_for(struct draft *draft, const struct record *record, struct error *err);
