/* The walk, and the keywords that do not look inside arrays and objects. */
#include "format/json_schema/validating.h"

#define BYTES_PER_STEP 8

struct slice trial_identity(const struct trial *t, const struct instance *value)
{
    struct buf *identity = &t->validator->identity;
    identity->size = 0;
    instance_put(identity, value, STYLE_IDENTITY);
    trial_charge(t, value->span * 4U + instance_bytes(value) / BYTES_PER_STEP);
    return buf_slice(identity);
}

static bool check_choices(const struct trial *t)
{
    const struct choices *choices = t->setting.choices;
    bool possible = instance_is(t->value, choices->kinds | KINDS_NUMERIC);
    return (possible && map_get(choices->identities, trial_identity(t, t->value))) ||
           trial_fail(t, NULL, 0);
}

static bool check_number(const struct trial *t)
{
    struct numeral numeral = numeral_of(instance_text(t->value));
    trial_charge(t, t->value->size / 2);
    if (t->keyword == KEYWORD_MULTIPLE_OF)
        return numeral_is_multiple(&numeral, t->setting.numeral) || trial_fail(t, NULL, 0);
    int order = numeral_compare(&numeral, t->setting.numeral);
    bool is_lower = t->keyword == KEYWORD_MINIMUM || t->keyword == KEYWORD_EXCLUSIVE_MINIMUM;
    bool within = order == 0 ? t->keyword <= KEYWORD_MAXIMUM : (order > 0) == is_lower;
    return within || trial_fail(t, NULL, 0);
}

/* In characters, items or properties. */
static size_t length_of(const struct trial *t)
{
    if (t->value->kind != INSTANCE_STRING)
        return t->value->size;
    size_t count = 0;
    for (size_t i = 0; i < t->value->size; i++)
        count += (t->value->text[i] & 0xc0) != 0x80;
    trial_charge(t, t->value->size / BYTES_PER_STEP);
    return count;
}

static bool check_least(const struct trial *t)
{
    size_t length = length_of(t);
    return length >= t->setting.count || trial_fail(t, NULL, length);
}

static bool check_most(const struct trial *t)
{
    size_t length = t->value->size <= t->setting.count ? 0 : length_of(t);
    return length <= t->setting.count || trial_fail(t, NULL, length);
}

static bool check_pattern(const struct trial *t)
{
    struct validator *v = t->validator;
    return regex_search(t->setting.regex, instance_text(t->value), &v->regexes, &v->steps) ||
           trial_fail(t, NULL, 0);
}

static bool apply_here(const struct trial *t, const struct rule *rule)
{
    return validator_apply(t->validator, rule, t->value, t->tracks);
}

static bool check_link(const struct trial *t)
{
    const struct link *link = t->setting.link;
    const struct validator *v = t->validator;
    for (size_t i = 0; link->anchor.data && i < v->scope.count; i++) {
        const struct rule *outer = map_get(v->scope.items[i]->dynamic_anchors, link->anchor);
        trial_charge(t, 1 + link->anchor.size / BYTES_PER_STEP);
        if (outer)
            return apply_here(t, outer);
    }
    return apply_here(t, link->rule);
}

static bool check_all(const struct trial *t)
{
    for (size_t i = 0; i < t->setting.entries->count; i++) {
        if (!apply_here(t, t->setting.entries->items[i].rule))
            return false;
    }
    return true;
}

/* Where just one branch is for this kind of value, as with a nullable type, its cause is given. */
static bool check_some(const struct trial *t)
{
    struct validator *v = t->validator;
    size_t enough = t->keyword == KEYWORD_ONE_OF ? 2 : t->tracks ? SIZE_MAX : 1;
    size_t matches = 0;
    size_t near_misses = 0;
    struct violation nearest = {0};
    for (size_t i = 0; i < t->setting.entries->count && matches < enough && v->steps >= 0; i++) {
        if (apply_here(t, t->setting.entries->items[i].rule)) {
            matches++;
        } else if (v->violation.keyword != KEYWORD_TYPE || v->violation.value != t->value) {
            near_misses++;
            nearest = v->violation;
        }
    }
    if (matches == 0 && near_misses == 1) {
        v->violation = nearest;
        return false;
    }
    return matches == 1 || (matches > 1 && t->keyword == KEYWORD_ANY_OF) ||
           trial_fail(t, NULL, matches);
}

static bool check_not(const struct trial *t)
{
    return !validator_apply(t->validator, t->setting.rule, t->value, false) ||
           trial_fail(t, NULL, 0);
}

static bool check_if(const struct trial *t)
{
    enum keyword branch = apply_here(t, t->setting.rule) ? KEYWORD_THEN : KEYWORD_ELSE;
    return !rule_has(t->rule, branch) || apply_here(t, t->rule->settings[branch].rule);
}

static trial_check *const CHECKS[KEYWORD_THEN] = {
    [KEYWORD_CONST] = check_choices,
    [KEYWORD_ENUM] = check_choices,
    [KEYWORD_MINIMUM] = check_number,
    [KEYWORD_MAXIMUM] = check_number,
    [KEYWORD_EXCLUSIVE_MINIMUM] = check_number,
    [KEYWORD_EXCLUSIVE_MAXIMUM] = check_number,
    [KEYWORD_MULTIPLE_OF] = check_number,
    [KEYWORD_MIN_LENGTH] = check_least,
    [KEYWORD_MAX_LENGTH] = check_most,
    [KEYWORD_PATTERN] = check_pattern,
    [KEYWORD_MIN_ITEMS] = check_least,
    [KEYWORD_MAX_ITEMS] = check_most,
    [KEYWORD_PREFIX_ITEMS] = trial_prefix_items,
    [KEYWORD_ITEMS] = trial_items,
    [KEYWORD_CONTAINS] = trial_contains,
    [KEYWORD_UNIQUE_ITEMS] = trial_unique_items,
    [KEYWORD_MIN_PROPERTIES] = check_least,
    [KEYWORD_MAX_PROPERTIES] = check_most,
    [KEYWORD_REQUIRED] = trial_required,
    [KEYWORD_PROPERTIES] = trial_members,
    [KEYWORD_PATTERN_PROPERTIES] = trial_members,
    [KEYWORD_ADDITIONAL_PROPERTIES] = trial_members,
    [KEYWORD_PROPERTY_NAMES] = trial_property_names,
    [KEYWORD_DEPENDENCIES] = trial_dependencies,
    [KEYWORD_DEPENDENT_REQUIRED] = trial_dependencies,
    [KEYWORD_DEPENDENT_SCHEMAS] = trial_dependencies,
    [KEYWORD_REF] = check_link,
    [KEYWORD_DYNAMIC_REF] = check_link,
    [KEYWORD_RECURSIVE_REF] = check_link,
    [KEYWORD_ALL_OF] = check_all,
    [KEYWORD_ANY_OF] = check_some,
    [KEYWORD_ONE_OF] = check_some,
    [KEYWORD_NOT] = check_not,
    [KEYWORD_IF] = check_if,
    [KEYWORD_UNEVALUATED_ITEMS] = trial_unevaluated,
    [KEYWORD_UNEVALUATED_PROPERTIES] = trial_unevaluated,
};

#define KEYWORDS_OF_ALL \
    (KEYWORD_RANGE(KEYWORD_CONST, KEYWORD_ENUM) | KEYWORD_RANGE(KEYWORD_REF, KEYWORD_IF))

static const uint64_t CONCERNS[INSTANCE_KINDS] = {
    [INSTANCE_NULL] = KEYWORDS_OF_ALL,
    [INSTANCE_BOOLEAN] = KEYWORDS_OF_ALL,
    [INSTANCE_INTEGER] = KEYWORDS_OF_ALL | KEYWORDS_OF_NUMBERS,
    [INSTANCE_NUMBER] = KEYWORDS_OF_ALL | KEYWORDS_OF_NUMBERS,
    [INSTANCE_STRING] = KEYWORDS_OF_ALL | KEYWORDS_OF_STRINGS,
    [INSTANCE_ARRAY] = KEYWORDS_OF_ALL | KEYWORDS_OF_ARRAYS,
    [INSTANCE_OBJECT] = KEYWORDS_OF_ALL | KEYWORDS_OF_OBJECTS,
};

static bool apply_keywords(struct validator *v, const struct rule *rule,
                           const struct instance *value, bool tracks, uint64_t keywords)
{
    if (v->depth == VALIDATOR_DEPTH_MAX) {
        v->too_deep = true;
        v->steps = -1;
        return false;
    }
    size_t scopes = v->scope.count;
    if (scopes == 0 || v->scope.items[scopes - 1] != rule->resource)
        VEC_PUSH(&v->scope, rule->resource);
    struct trial t = {v, rule, value, .first = v->evaluated.count};
    t.tracks = tracks || keywords >= KEYWORD_BIT(KEYWORD_UNEVALUATED_ITEMS);
    v->depth++;
    bool ok = true;
    for (; ok && keywords != 0; keywords &= keywords - 1) {
        t.keyword = (enum keyword)__builtin_ctzll(keywords);
        t.setting = rule->settings[t.keyword];
        ok = CHECKS[t.keyword](&t) && v->steps >= 0;
    }
    v->depth--;
    v->scope.count = scopes;
    if (!ok || !tracks)
        v->evaluated.count = t.first;
    return ok;
}

/* Since draft 6, 1.0 is an integer. */
static bool passes_for_integer(struct validator *v, const struct rule *rule,
                               const struct instance *value)
{
    if (value->kind != INSTANCE_NUMBER || rule->resource->draft == DRAFT_4)
        return false;
    v->steps -= value->size / BYTES_PER_STEP;
    return rule->kinds & instance_kind_by_value(value);
}

bool validator_apply(struct validator *v, const struct rule *rule, const struct instance *value,
                     bool tracks)
{
    if (UNLIKELY(--v->steps < 0))
        return false;
    if (!(rule->kinds >> value->kind & 1) && !passes_for_integer(v, rule, value)) {
        v->violation = (struct violation){.rule = rule, .keyword = KEYWORD_TYPE, .value = value};
        return false;
    }
    uint64_t keywords = rule->keywords & CONCERNS[value->kind];
    return keywords == 0 || apply_keywords(v, rule, value, tracks, keywords);
}

const struct instance *validator_read(struct validator *validator, struct slice text,
                                      struct error *err)
{
    validator->text.size = 0;
    buf_put_slice(&validator->text, text);
    const uint8_t *copy = (const uint8_t *)buf_text(&validator->text);
    return instances_read(&validator->instances, copy, PAYLOAD_DEPTH_MAX, err)
               ? validator->instances.all.items
               : NULL;
}

bool validator_check(struct validator *validator, const struct json_schema *schema,
                     struct error *err)
{
    struct validator *v = validator;
    const struct instance *root = v->instances.all.items;
    size_t steps =
        MIN(VALIDATOR_STEPS_MIN + v->text.size * VALIDATOR_STEPS_PER_BYTE, VALIDATOR_STEPS_MAX);
    v->steps = (int64_t)steps;
    v->too_deep = false;
    bool valid = validator_apply(v, schema->root, root, false);
    if (v->too_deep)
        return FAIL(err, ERROR_TOO_LARGE, "validating it goes more than %d subschemas deep",
                    VALIDATOR_DEPTH_MAX);
    if (v->steps < 0)
        return FAIL(err, ERROR_TOO_LARGE,
                    "validating it takes more than %zu steps, or a pattern more than %zu MiB",
                    steps, REGEX_HEAP_BYTES_MAX / MIB);
    if (!valid)
        violation_explain(&v->violation, root, err);
    return valid;
}

void validator_free(struct validator *validator)
{
    instances_free(&validator->instances);
    buf_free(&validator->text);
    VEC_FREE(&validator->scope);
    VEC_FREE(&validator->evaluated);
    buf_free(&validator->identity);
    regex_scratch_free(validator->regexes);
}
