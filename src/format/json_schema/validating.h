/* What the validator's files share. */
#pragma once

#include "format/json_schema/validator.h"

/* One keyword of a rule, applied to a value of a kind that it concerns. */
struct trial {
    struct validator *validator;
    const struct rule *rule;
    const struct instance *value;
    enum keyword keyword;
    union setting setting;
    bool tracks;  /* an `unevaluated...` wants to know what is evaluated */
    size_t first; /* in `evaluated`, where this rule's notes start */
};

typedef bool trial_check(const struct trial *t);

/* A failure leaves nothing noted as evaluated. */
bool validator_apply(struct validator *v, const struct rule *rule, const struct instance *value,
                     bool tracks);

static inline bool trial_charge(const struct trial *t, size_t steps)
{
    t->validator->steps -= (int64_t)steps;
    return t->validator->steps >= 0;
}

static inline bool trial_fail(const struct trial *t, const struct instance *name, size_t count)
{
    t->validator->violation = (struct violation){t->rule, t->keyword, t->value, name, count};
    return false;
}

/* Leaves it in `identity`, and charges for that. */
struct slice trial_identity(const struct trial *t, const struct instance *value);

/* validate_nested.c */
trial_check trial_prefix_items, trial_items, trial_contains, trial_unique_items, trial_required,
    trial_members, trial_property_names, trial_dependencies, trial_unevaluated;
