#include "format/json_schema/forms.h"

#define SORTS_MAX 16 /* in one subschema */

struct sorts {
    struct form items[SORTS_MAX];
    size_t count;
};

static struct form *add(struct sorts *sorts, enum form_sort sort, const struct rule *rule)
{
    ASSERT(sorts->count < SORTS_MAX);
    sorts->items[sorts->count] = (struct form){.sort = sort, .rule = rule};
    return &sorts->items[sorts->count++];
}

static struct form *add_combined(struct forms *forms, struct sorts *sorts, const struct rule *rule,
                                 enum keyword combinator, size_t room)
{
    struct form *form = add(sorts, FORM_COMBINED, rule);
    form->combinator = combinator;
    form->branches = arena_alloc(&forms->arena, room, sizeof *form->branches);
    return form;
}

static void add_group(struct forms *forms, struct sorts *sorts, const struct rule *rule,
                      enum keyword combinator, const struct sorts *group)
{
    struct form *form = add_combined(forms, sorts, rule, combinator, group->count);
    memcpy(form->branches, group->items, group->count * sizeof *group->items);
    form->branch_count = group->count;
}

/* A branch that is written twice counts once. */
static void add_branches(struct forms *forms, struct sorts *sorts, const struct rule *rule,
                         enum keyword combinator)
{
    const struct entries *entries = rule_entries(rule, combinator);
    struct form *form = add_combined(forms, sorts, rule, combinator, entries->count);
    struct map seen = {0};
    struct buf identity = {0};
    for (size_t i = 0; i < entries->count; i++) {
        identity.size = 0;
        instance_put(&identity, entries->items[i].source, STYLE_IDENTITY);
        if (map_get(&seen, buf_slice(&identity)))
            continue;
        map_put(&seen, buf_slice(&identity), form);
        form->branches[form->branch_count++] =
            (struct form){.sort = FORM_LINK, .rule = entries->items[i].rule};
    }
    map_free(&seen);
    buf_free(&identity);
}

/* With no `type`, keywords imply their own. */
static void add_types(struct forms *forms, struct sorts *sorts, const struct rule *rule)
{
    static const struct {
        enum form_sort sort;
        unsigned kinds;
        uint64_t keywords;
    } TYPES[] = {
        {FORM_NULL, KIND(NULL), 0},
        {FORM_BOOLEAN, KIND(BOOLEAN), 0},
        {FORM_NUMBER, KINDS_NUMERIC, KEYWORDS_OF_NUMBERS},
        {FORM_STRING, KIND(STRING), KEYWORDS_OF_STRINGS | KEYWORD_BIT(KEYWORD_FORMAT)},
        {FORM_ARRAY, KIND(ARRAY), KEYWORDS_OF_ARRAYS | KEYWORD_BIT(KEYWORD_ADDITIONAL_ITEMS)},
        {FORM_OBJECT, KIND(OBJECT), KEYWORDS_OF_OBJECTS},
    };
    const struct instance *type = rule->settings[KEYWORD_TYPE].instance;
    bool is_list = instance_is(type, KIND(ARRAY));
    bool only_link = rule->resource->draft <= DRAFT_7 && rule_has(rule, KEYWORD_REF);
    struct sorts listed = {0};
    for (size_t i = 0; i < ARRAY_COUNT(TYPES) && !only_link; i++) {
        if (type ? rule->kinds & TYPES[i].kinds : rule->keywords & TYPES[i].keywords)
            add(is_list ? &listed : sorts, TYPES[i].sort, rule)->is_integer =
                !(rule->kinds & KIND(NUMBER));
    }
    if (is_list)
        add_group(forms, sorts, rule, KEYWORD_ANY_OF, &listed);
}

static struct form make_form(struct forms *forms, const struct rule *rule)
{
    static const struct {
        enum keyword keyword;
        enum form_sort sort;
    } SIMPLE[] = {{KEYWORD_CONST, FORM_CONST},
                  {KEYWORD_ENUM, FORM_ENUM},
                  {KEYWORD_NOT, FORM_NOT},
                  {KEYWORD_IF, FORM_CONDITION}};
    struct sorts sorts = {0};
    for (size_t i = 0; i < ARRAY_COUNT(SIMPLE); i++) {
        if (rule_has(rule, SIMPLE[i].keyword))
            add(&sorts, SIMPLE[i].sort, rule);
    }
    for (enum keyword keyword = KEYWORD_REF; keyword <= KEYWORD_RECURSIVE_REF; keyword++) {
        if (rule_has(rule, keyword))
            add(&sorts, FORM_LINK, rule->settings[keyword].link->rule);
    }
    for (enum keyword keyword = KEYWORD_ALL_OF; keyword <= KEYWORD_ONE_OF; keyword++) {
        if (rule_has(rule, keyword))
            add_branches(forms, &sorts, rule, keyword);
    }
    add_types(forms, &sorts, rule);
    if (sorts.count == 1)
        return sorts.items[0];
    struct sorts whole = {0};
    if (sorts.count > 1)
        add_group(forms, &whole, rule, KEYWORD_ALL_OF, &sorts);
    else
        add(&whole, rule->kinds == 0 ? FORM_NOTHING : FORM_ANYTHING, rule);
    return whole.items[0];
}

const struct form *form_of(struct forms *forms, const struct rule *rule)
{
    struct form *form;
    size_t links = 0;
    do {
        form = map_get(&forms->by_rule, MAP_KEY(rule));
        if (form == NULL) {
            form = arena_alloc(&forms->arena, 1, sizeof *form);
            *form = make_form(forms, rule);
            map_put(&forms->by_rule, MAP_KEY(rule), form);
        }
        /* Dynamic references may form a cycle, which describes no value. */
        if (form->sort == FORM_LINK && ++links > JSON_SCHEMA_CHAIN_MAX)
            form->sort = FORM_NOTHING;
        rule = form->rule;
    } while (form->sort == FORM_LINK);
    return form;
}

const struct form *form_branch(struct forms *forms, const struct form *form, size_t index)
{
    const struct form *branch = &form->branches[index];
    return branch->sort == FORM_LINK ? form_of(forms, branch->rule) : branch;
}

void forms_free(struct forms *forms)
{
    arena_free(&forms->arena);
    map_free(&forms->by_rule);
}
