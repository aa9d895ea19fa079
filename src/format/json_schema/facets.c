/* allOf and $ref narrow facets; the branches of anyOf, oneOf and if widen each other first. */
#include "format/json_schema/facets.h"

#define NAME_BYTES_PER_STEP 32

static bool take_steps(struct surveyor *s, size_t steps)
{
    s->steps += steps;
    return s->steps <= FACETS_STEPS_MAX;
}

static struct facets *new_facets(struct surveyor *s, unsigned kinds)
{
    struct facets *facets = arena_alloc(&s->arena, 1, sizeof *facets);
    facets->kinds = kinds;
    return facets;
}

const struct term *term_of(struct surveyor *surveyor, const struct rule *rule)
{
    if (rule == NULL)
        return NULL;
    struct term *term = arena_alloc(&surveyor->arena, 1, sizeof *term);
    *term = (struct term){.rule = rule, .rules = 1};
    return term;
}

/* One that is too large has no parts, and allows anything. */
static const struct term *combine(struct surveyor *s, const struct term *left,
                                  const struct term *right, bool either)
{
    if (left == NULL || right == NULL || (left->rule && left->rule == right->rule))
        return left ? left : right;
    struct term *term = arena_alloc(&s->arena, 1, sizeof *term);
    term->rules = MIN(left->rules + right->rules, FACETS_TERM_RULES_MAX + 1);
    if (term->rules <= FACETS_TERM_RULES_MAX)
        *term = (struct term){NULL, left, right, either, term->rules};
    return term;
}

/* Adds one if there is none. NULL once the steps are used up. */
static struct member *member_of(struct surveyor *s, struct facets *facets, struct slice name)
{
    if (!take_steps(s, 1 + name.size / NAME_BYTES_PER_STEP))
        return NULL;
    s->key.size = 0;
    buf_put_le64(&s->key, (uintptr_t)facets);
    buf_put_slice(&s->key, name);
    struct member *member = map_get(&s->members, buf_slice(&s->key));
    if (member)
        return member;
    member = arena_alloc(&s->arena, 1, sizeof *member);
    member->name = name;
    map_put(&s->members, buf_slice(&s->key), member);
    *(facets->last_member ? &facets->last_member->next : &facets->members) = member;
    facets->last_member = member;
    return member;
}

/* With no `type`, properties are meant for an object and items for an array. */
static unsigned kinds_meant(const struct rule *rule)
{
    unsigned kinds = rule->kinds;
    if (!rule_has(rule, KEYWORD_TYPE) && rule_entries(rule, KEYWORD_PROPERTIES)->count > 0)
        kinds &= KIND(OBJECT) | KIND(NULL);
    else if (!rule_has(rule, KEYWORD_TYPE) && rule_has(rule, KEYWORD_ITEMS))
        kinds &= KIND(ARRAY) | KIND(NULL);
    for (enum keyword keyword = KEYWORD_CONST; keyword <= KEYWORD_ENUM; keyword++) {
        const struct choices *choices = rule->settings[keyword].choices;
        kinds &= choices ? choices->kinds : KINDS_ALL;
    }
    return kinds;
}

static void narrow_members(struct surveyor *s, struct facets *into, const struct rule *rule)
{
    for (enum keyword keyword = KEYWORD_PROPERTIES; keyword >= KEYWORD_REQUIRED; keyword--) {
        const struct entries *entries = rule_entries(rule, keyword);
        for (size_t i = 0; i < entries->count; i++) {
            struct member *member = member_of(s, into, entries->items[i].name);
            if (member == NULL)
                return;
            member->term = combine(s, member->term, term_of(s, entries->items[i].rule), false);
            member->required |= keyword == KEYWORD_REQUIRED;
        }
    }
}

static void narrow_others(struct surveyor *s, struct facets *into, const struct rule *rule)
{
    const struct entries *patterns = rule_entries(rule, KEYWORD_PATTERN_PROPERTIES);
    const struct rule *rest = rule->settings[KEYWORD_ADDITIONAL_PROPERTIES].rule;
    rest = rest ? rest : rule->settings[KEYWORD_UNEVALUATED_PROPERTIES].rule;
    bool is_shut = rest && rest->kinds == 0;
    bool says_something = rest && rest->source->kind == INSTANCE_OBJECT && rest->source->size > 0;
    const struct term *others = says_something ? term_of(s, rest) : NULL;
    for (size_t i = 0; i < patterns->count && take_steps(s, 1); i++)
        others = combine(s, others, term_of(s, patterns->items[i].rule), true);
    into->others = combine(s, into->others, others, false);
    into->is_closed |= is_shut && patterns->count == 0;
}

static void narrow_by_facets(struct surveyor *s, struct facets *into, const struct facets *by)
{
    into->kinds &= by->kinds;
    into->format = into->format ? into->format : by->format;
    into->connect = into->connect ? into->connect : by->connect;
    into->items = combine(s, into->items, by->items, false);
    into->is_tuple |= by->is_tuple;
    into->others = combine(s, into->others, by->others, false);
    into->is_closed |= by->is_closed;
    for (const struct member *given = by->members; given; given = given->next) {
        struct member *member = member_of(s, into, given->name);
        if (member == NULL)
            return;
        member->in_branch = given->in_branch && (member->term == NULL || member->in_branch);
        member->term = combine(s, member->term, given->term, false);
        member->required |= given->required;
    }
}

/* The branches of a union so far. */
struct branches {
    struct facets *facets;
    size_t objects;
};

static bool same_format(const struct instance *a, const struct instance *b)
{
    return instance_is(a, KIND(STRING)) && instance_is(b, KIND(STRING)) &&
           slice_equal(instance_text(a), instance_text(b));
}

static void widen_objects(struct surveyor *s, struct branches *branches, const struct facets *by)
{
    struct facets *into = branches->facets;
    bool is_first = branches->objects++ == 0;
    into->others = is_first || (into->others && by->others)
                       ? combine(s, into->others, by->others, true)
                       : NULL;
    into->is_closed = by->is_closed && (is_first || into->is_closed);
    for (const struct member *given = by->members; given; given = given->next) {
        struct member *member = member_of(s, into, given->name);
        if (member == NULL)
            return;
        member->term = combine(s, member->term, given->term, true);
        member->listings += given->term && !given->in_branch;
        member->requirements += given->required;
    }
}

/* What a branch says about a kind of value counts only if it allows that kind. */
static void widen(struct surveyor *s, struct branches *branches, const struct facets *by)
{
    struct facets *into = branches->facets;
    unsigned both = into->kinds & by->kinds;
    if (by->kinds & KIND(STRING))
        into->format =
            !(both & KIND(STRING)) || same_format(into->format, by->format) ? by->format : NULL;
    if (by->kinds & KINDS_NUMERIC)
        into->connect = into->kinds & KINDS_NUMERIC ? NULL : by->connect;
    if (by->kinds & KIND(ARRAY)) {
        into->items = !(both & KIND(ARRAY)) || (into->items && by->items)
                          ? combine(s, into->items, by->items, true)
                          : NULL;
        into->is_tuple |= by->is_tuple;
    }
    if (by->kinds & KIND(OBJECT))
        widen_objects(s, branches, by);
    into->kinds |= by->kinds;
}

static void narrow_by_branches(struct surveyor *s, struct facets *into, struct branches branches)
{
    for (struct member *member = branches.facets->members; member; member = member->next) {
        member->required = member->requirements == branches.objects;
        member->in_branch = member->listings < branches.objects;
    }
    narrow_by_facets(s, into, branches.facets);
}

static void narrow_by_rule(struct surveyor *s, struct facets *into, const struct rule *rule,
                           size_t depth);

static void add_branch(struct surveyor *s, struct branches *branches, const struct rule *rule,
                       size_t depth)
{
    struct facets *branch = new_facets(s, KINDS_ALL);
    narrow_by_rule(s, branch, rule, depth + 1);
    widen(s, branches, branch);
}

static void narrow_by_unions(struct surveyor *s, struct facets *into, const struct rule *rule,
                             size_t depth)
{
    for (enum keyword keyword = KEYWORD_ANY_OF; keyword <= KEYWORD_ONE_OF; keyword++) {
        const struct entries *entries = rule_entries(rule, keyword);
        if (entries->count == 0)
            continue;
        struct branches branches = {new_facets(s, 0), 0};
        for (size_t i = 0; i < entries->count && take_steps(s, 1); i++)
            add_branch(s, &branches, entries->items[i].rule, depth);
        narrow_by_branches(s, into, branches);
    }
    if (rule_has(rule, KEYWORD_IF)) {
        struct branches branches = {new_facets(s, 0), 0};
        add_branch(s, &branches, rule->settings[KEYWORD_THEN].rule, depth);
        add_branch(s, &branches, rule->settings[KEYWORD_ELSE].rule, depth);
        narrow_by_branches(s, into, branches);
    }
}

/* The depth matters only for dynamic references, which alone may form a cycle. */
static void narrow_by_rule(struct surveyor *s, struct facets *into, const struct rule *rule,
                           size_t depth)
{
    if (rule == NULL || depth > JSON_SCHEMA_CHAIN_MAX || !take_steps(s, 1))
        return;
    const union setting *settings = rule->settings;
    narrow_by_facets(s, into,
                     &(struct facets){
                         .kinds = kinds_meant(rule),
                         .format = settings[KEYWORD_FORMAT].instance,
                         .connect = rule_has(rule, KEYWORD_CONNECT_TYPE) ? rule : NULL,
                         .items = term_of(s, settings[KEYWORD_ITEMS].rule),
                         .is_tuple = rule_has(rule, KEYWORD_PREFIX_ITEMS),
                     });
    into->fallback = into->fallback ? into->fallback : settings[KEYWORD_DEFAULT].instance;
    for (enum keyword keyword = KEYWORD_REF; keyword <= KEYWORD_RECURSIVE_REF; keyword++) {
        if (rule_has(rule, keyword))
            narrow_by_rule(s, into, settings[keyword].link->rule, depth + 1);
    }
    const struct entries *all = rule_entries(rule, KEYWORD_ALL_OF);
    for (size_t i = 0; i < all->count && take_steps(s, 1); i++)
        narrow_by_rule(s, into, all->items[i].rule, depth + 1);
    narrow_members(s, into, rule);
    narrow_others(s, into, rule);
    narrow_by_unions(s, into, rule, depth);
}

static void narrow_by_term(struct surveyor *s, struct facets *into, const struct term *term);

static void add_branches(struct surveyor *s, struct branches *branches, const struct term *term)
{
    if (term->either) {
        add_branches(s, branches, term->left);
        add_branches(s, branches, term->right);
        return;
    }
    struct facets *branch = new_facets(s, KINDS_ALL);
    narrow_by_term(s, branch, term);
    widen(s, branches, branch);
}

static void narrow_by_term(struct surveyor *s, struct facets *into, const struct term *term)
{
    if (term == NULL || !take_steps(s, 1))
        return;
    if (term->either) {
        struct branches branches = {new_facets(s, 0), 0};
        add_branches(s, &branches, term);
        narrow_by_branches(s, into, branches);
        return;
    }
    narrow_by_rule(s, into, term->rule, 0);
    narrow_by_term(s, into, term->left);
    narrow_by_term(s, into, term->right);
}

const struct facets *facets_of(struct surveyor *surveyor, const struct term *term)
{
    struct facets *facets = new_facets(surveyor, KINDS_ALL);
    narrow_by_term(surveyor, facets, term);
    return take_steps(surveyor, 0) ? facets : new_facets(surveyor, KINDS_ALL);
}

void surveyor_free(struct surveyor *surveyor)
{
    arena_free(&surveyor->arena);
    map_free(&surveyor->members);
    buf_free(&surveyor->key);
}
