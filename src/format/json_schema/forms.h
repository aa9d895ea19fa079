/* Rules as Confluent's compatibility check sees them, where a subschema is of one sort. A list of
 * types is an anyOf of them, and keywords of several sorts side by side are an allOf. */
#pragma once

#include "format/json_schema/rule.h"

enum form_sort {
    FORM_ANYTHING,
    FORM_NOTHING,
    FORM_NULL,
    FORM_BOOLEAN,
    FORM_NUMBER,
    FORM_STRING,
    FORM_ARRAY,
    FORM_OBJECT,
    FORM_CONST,
    FORM_ENUM,
    FORM_NOT,
    FORM_CONDITION,
    FORM_COMBINED,
    FORM_LINK, /* to `rule`; never compared itself */
};

struct form {
    enum form_sort sort;
    const struct rule *rule;
    bool is_integer;
    enum keyword combinator; /* allOf, anyOf or oneOf */
    struct form *branches;
    size_t branch_count;
};

/* Starts zeroed. */
struct forms {
    struct arena arena;
    struct map by_rule;
};

/* The same one for the same rule. */
const struct form *form_of(struct forms *forms, const struct rule *rule);
const struct form *form_branch(struct forms *forms, const struct form *form, size_t index);
void forms_free(struct forms *forms);
