/* The keywords, what each takes, and the drafts that have it. Others are ignored. */
#include "format/json_schema/compiling.h"

/* One keyword of one subschema. */
struct clause {
    struct compiler *compiler;
    struct rule *rule;
    enum keyword keyword;
    const struct instance *value;
};

#define REFUSE(clause, source, ...) \
    compiler_fail((clause)->compiler, (clause)->rule->resource, source, __VA_ARGS__)

static void *allocate(const struct clause *k, size_t count, size_t size)
{
    return arena_alloc(&k->compiler->schema->arena, count, size);
}

static bool set(const struct clause *k, union setting setting)
{
    k->rule->keywords |= KEYWORD_BIT(k->keyword);
    k->rule->settings[k->keyword] = setting;
    return true;
}

static bool expect(const struct clause *k, const struct instance *value, unsigned kinds,
                   const char *what)
{
    return instance_is(value, kinds) || REFUSE(k, value, "expected %s", what);
}

static bool read_annotation(const struct clause *k)
{
    return set(k, (union setting){.instance = k->value});
}

static bool add_type(const struct clause *k, const struct instance *name)
{
    for (unsigned kind = 0; kind < INSTANCE_KINDS; kind++) {
        if (instance_is_text(name, INSTANCE_KIND_NAMES[kind])) {
            k->rule->kinds |= kind == INSTANCE_NUMBER ? KINDS_NUMERIC : 1U << kind;
            return true;
        }
    }
    return REFUSE(k, name,
                  "a type is one of null, boolean, integer, number, string, array, object");
}

static bool read_type(const struct clause *k)
{
    k->rule->kinds = 0;
    if (k->value->kind != INSTANCE_ARRAY)
        return add_type(k, k->value) && read_annotation(k);
    EACH_ELEMENT (name, k->value) {
        if (!add_type(k, name))
            return false;
    }
    return read_annotation(k);
}

static void add_choice(struct compiler *c, struct choices *choices, const struct instance *value)
{
    c->scratch.size = 0;
    instance_put(&c->scratch, value, STYLE_IDENTITY);
    map_put(choices->identities, buf_slice(&c->scratch), choices);
    choices->kinds |= instance_kind_by_value(value);
}

static bool read_choices(const struct clause *k)
{
    struct choices *choices = allocate(k, 1, sizeof *choices);
    *choices = (struct choices){k->value, json_schema_new_map(k->compiler->schema), 0};
    if (k->keyword == KEYWORD_CONST) {
        add_choice(k->compiler, choices, k->value);
    } else if (expect(k, k->value, KIND(ARRAY), "an array")) {
        EACH_ELEMENT (value, k->value)
            add_choice(k->compiler, choices, value);
    } else {
        return false;
    }
    return set(k, (union setting){.choices = choices});
}

static bool read_number(const struct clause *k)
{
    if (!expect(k, k->value, KINDS_NUMERIC, "a number"))
        return false;
    struct numeral *numeral = allocate(k, 1, sizeof *numeral);
    *numeral = numeral_of(instance_text(k->value));
    if (k->keyword == KEYWORD_MULTIPLE_OF &&
        (numeral->sign <= 0 || numeral->count > NUMERAL_DIVISOR_DIGITS_MAX))
        return REFUSE(k, k->value, "expected a number above 0, of at most %d digits",
                      NUMERAL_DIVISOR_DIGITS_MAX);
    return set(k, (union setting){.numeral = numeral});
}

/* In draft 4 the exclusive keywords are flags on these. */
static bool read_bound(const struct clause *k)
{
    struct clause bound = *k;
    enum keyword exclusive = k->keyword + (KEYWORD_EXCLUSIVE_MINIMUM - KEYWORD_MINIMUM);
    if (k->rule->resource->draft == DRAFT_4 &&
        instance_is_true(instance_member(k->rule->source, keyword_name(exclusive))))
        bound.keyword = exclusive;
    return read_number(&bound);
}

static bool read_count(const struct clause *k)
{
    if (instance_is(k->value, KINDS_NUMERIC)) {
        struct numeral numeral = numeral_of(instance_text(k->value));
        if (numeral.sign >= 0 && numeral_is_whole(&numeral))
            return set(k, (union setting){.count = numeral_to_count(&numeral)});
    }
    return REFUSE(k, k->value, "expected an integer of 0 or more");
}

static bool read_flag(const struct clause *k)
{
    return expect(k, k->value, KIND(BOOLEAN), "true or false") &&
           (!instance_is_true(k->value) || read_annotation(k));
}

static bool open_regex(const struct clause *k, const struct instance *text,
                       const struct regex **out)
{
    struct compiler *c = k->compiler;
    struct regex *regex;
    struct error err;
    if (!expect(k, text, KIND(STRING), "a string"))
        return false;
    if (!regex_open(instance_text(text), &regex, &err))
        return REFUSE(k, text, "%s", err.message);
    VEC_PUSH(&c->schema->regexes, regex);
    *out = regex;
    c->regex_bytes += regex_bytes(regex);
    return c->regex_bytes <= JSON_SCHEMA_REGEX_BYTES_MAX ||
           REFUSE(k, text, "the patterns compile to more than %zu bytes",
                  JSON_SCHEMA_REGEX_BYTES_MAX);
}

static bool read_pattern(const struct clause *k)
{
    union setting setting = {0};
    return open_regex(k, k->value, &setting.regex) && set(k, setting);
}

static struct rule *rule_of(const struct clause *k, const struct instance *source)
{
    return compiler_read_rule(k->compiler, k->rule->resource, source);
}

static bool read_subschema(const struct clause *k)
{
    struct rule *rule = rule_of(k, k->value);
    return rule && set(k, (union setting){.rule = rule});
}

static struct entries *new_entries(const struct clause *k, bool named)
{
    struct entries *entries = allocate(k, 1, sizeof *entries);
    entries->items = allocate(k, k->value->size, sizeof *entries->items);
    entries->by_name = named ? json_schema_new_map(k->compiler->schema) : NULL;
    set(k, (union setting){.entries = entries});
    return entries;
}

static struct entry *add_entry(struct entries *entries, const struct instance *name,
                               const struct instance *source)
{
    struct entry *entry = &entries->items[entries->count++];
    entry->source = source;
    if (name) {
        entry->name = instance_text(name);
        map_put(entries->by_name, entry->name, entry);
    }
    return entry;
}

static bool read_subschemas(const struct clause *k)
{
    if (!expect(k, k->value, KIND(ARRAY), "an array of schemas"))
        return false;
    if (k->value->size > JSON_SCHEMA_RULES_MAX)
        return REFUSE(k, k->value, "there are more than %d subschemas", JSON_SCHEMA_RULES_MAX);
    struct entries *entries = new_entries(k, false);
    EACH_ELEMENT (element, k->value) {
        struct entry *entry = add_entry(entries, NULL, element);
        entry->rule = rule_of(k, element);
        if (entry->rule == NULL)
            return false;
    }
    return true;
}

static bool read_items(const struct clause *k)
{
    if (k->value->kind != INSTANCE_ARRAY)
        return read_subschema(k);
    if (k->rule->resource->draft == DRAFT_2020)
        return REFUSE(k, k->value, "expected a schema; since draft 2020-12, a list is prefixItems");
    return read_subschemas(&(struct clause){k->compiler, k->rule, KEYWORD_PREFIX_ITEMS, k->value});
}

static bool expect_names(const struct clause *k, const struct instance *names)
{
    if (!expect(k, names, KIND(ARRAY), "an array of property names"))
        return false;
    EACH_ELEMENT (name, names) {
        if (!expect(k, name, KIND(STRING), "a property's name"))
            return false;
    }
    return true;
}

static bool read_required(const struct clause *k)
{
    if (!expect_names(k, k->value))
        return false;
    struct entries *entries = new_entries(k, true);
    EACH_ELEMENT (name, k->value)
        add_entry(entries, name, name);
    return true;
}

static bool read_member(const struct clause *k, const struct instance *key, struct entry *entry)
{
    if (k->keyword == KEYWORD_DEPENDENT_REQUIRED ||
        (k->keyword == KEYWORD_DEPENDENCIES && entry->source->kind == INSTANCE_ARRAY))
        return expect_names(k, entry->source);
    entry->rule = rule_of(k, entry->source);
    return entry->rule &&
           (k->keyword != KEYWORD_PATTERN_PROPERTIES || open_regex(k, key, &entry->regex));
}

static bool read_members(const struct clause *k)
{
    if (!expect(k, k->value, KIND(OBJECT), "an object"))
        return false;
    struct entries *entries = new_entries(k, true);
    EACH_KEY (key, k->value) {
        if (!read_member(k, key, add_entry(entries, key, key + 1)))
            return false;
    }
    return true;
}

static bool read_link(const struct clause *k)
{
    if (!expect(k, k->value, KIND(STRING), "a URI"))
        return false;
    struct link *link = allocate(k, 1, sizeof *link);
    VEC_PUSH(&k->compiler->links,
             (struct pending_link){link, k->rule->resource, k->value, k->keyword});
    return set(k, (union setting){.link = link});
}

#define SINCE(draft) (~0U << (draft))
#define UNTIL(draft) ((2U << (draft)) - 1)
#define ALWAYS (~0U)

static const struct {
    const char *name;
    bool (*read)(const struct clause *k);
    unsigned drafts;
} KEYWORDS[KEYWORD_COUNT] = {
    [KEYWORD_TYPE] = {"type", read_type, ALWAYS},
    [KEYWORD_CONST] = {"const", read_choices, SINCE(DRAFT_6)},
    [KEYWORD_ENUM] = {"enum", read_choices, ALWAYS},
    [KEYWORD_MINIMUM] = {"minimum", read_bound, ALWAYS},
    [KEYWORD_MAXIMUM] = {"maximum", read_bound, ALWAYS},
    [KEYWORD_EXCLUSIVE_MINIMUM] = {"exclusiveMinimum", read_number, SINCE(DRAFT_6)},
    [KEYWORD_EXCLUSIVE_MAXIMUM] = {"exclusiveMaximum", read_number, SINCE(DRAFT_6)},
    [KEYWORD_MULTIPLE_OF] = {"multipleOf", read_number, ALWAYS},
    [KEYWORD_MIN_LENGTH] = {"minLength", read_count, ALWAYS},
    [KEYWORD_MAX_LENGTH] = {"maxLength", read_count, ALWAYS},
    [KEYWORD_PATTERN] = {"pattern", read_pattern, ALWAYS},
    [KEYWORD_MIN_ITEMS] = {"minItems", read_count, ALWAYS},
    [KEYWORD_MAX_ITEMS] = {"maxItems", read_count, ALWAYS},
    [KEYWORD_PREFIX_ITEMS] = {"prefixItems", read_subschemas, SINCE(DRAFT_2020)},
    [KEYWORD_ITEMS] = {"items", read_items, ALWAYS},
    [KEYWORD_CONTAINS] = {"contains", read_subschema, SINCE(DRAFT_6)},
    [KEYWORD_UNIQUE_ITEMS] = {"uniqueItems", read_flag, ALWAYS},
    [KEYWORD_MIN_PROPERTIES] = {"minProperties", read_count, ALWAYS},
    [KEYWORD_MAX_PROPERTIES] = {"maxProperties", read_count, ALWAYS},
    [KEYWORD_REQUIRED] = {"required", read_required, ALWAYS},
    [KEYWORD_PROPERTIES] = {"properties", read_members, ALWAYS},
    [KEYWORD_PATTERN_PROPERTIES] = {"patternProperties", read_members, ALWAYS},
    [KEYWORD_ADDITIONAL_PROPERTIES] = {"additionalProperties", read_subschema, ALWAYS},
    [KEYWORD_PROPERTY_NAMES] = {"propertyNames", read_subschema, SINCE(DRAFT_6)},
    [KEYWORD_DEPENDENCIES] = {"dependencies", read_members, UNTIL(DRAFT_7)},
    [KEYWORD_DEPENDENT_REQUIRED] = {"dependentRequired", read_members, SINCE(DRAFT_2019)},
    [KEYWORD_DEPENDENT_SCHEMAS] = {"dependentSchemas", read_members, SINCE(DRAFT_2019)},
    [KEYWORD_REF] = {"$ref", read_link, ALWAYS},
    [KEYWORD_DYNAMIC_REF] = {"$dynamicRef", read_link, SINCE(DRAFT_2020)},
    [KEYWORD_RECURSIVE_REF] = {"$recursiveRef", read_link, 1U << DRAFT_2019},
    [KEYWORD_ALL_OF] = {"allOf", read_subschemas, ALWAYS},
    [KEYWORD_ANY_OF] = {"anyOf", read_subschemas, ALWAYS},
    [KEYWORD_ONE_OF] = {"oneOf", read_subschemas, ALWAYS},
    [KEYWORD_NOT] = {"not", read_subschema, ALWAYS},
    [KEYWORD_IF] = {"if", read_subschema, SINCE(DRAFT_7)},
    [KEYWORD_UNEVALUATED_ITEMS] = {"unevaluatedItems", read_subschema, SINCE(DRAFT_2019)},
    [KEYWORD_UNEVALUATED_PROPERTIES] = {"unevaluatedProperties", read_subschema, SINCE(DRAFT_2019)},
    [KEYWORD_THEN] = {"then", read_subschema, SINCE(DRAFT_7)},
    [KEYWORD_ELSE] = {"else", read_subschema, SINCE(DRAFT_7)},
    [KEYWORD_MIN_CONTAINS] = {"minContains", read_count, SINCE(DRAFT_2019)},
    [KEYWORD_MAX_CONTAINS] = {"maxContains", read_count, SINCE(DRAFT_2019)},
    [KEYWORD_ADDITIONAL_ITEMS] = {"additionalItems", read_subschema, UNTIL(DRAFT_2019)},
    [KEYWORD_DEFINITIONS] = {"definitions", read_members, ALWAYS},
    [KEYWORD_DEFS] = {"$defs", read_members, ALWAYS},
    [KEYWORD_FORMAT] = {"format", read_annotation, ALWAYS},
    [KEYWORD_DEFAULT] = {"default", read_annotation, ALWAYS},
    [KEYWORD_TITLE] = {"title", read_annotation, ALWAYS},
    [KEYWORD_CONNECT_TYPE] = {"connect.type", read_annotation, ALWAYS},
    [KEYWORD_CONNECT_PARAMETERS] = {"connect.parameters", read_annotation, ALWAYS},
};

const char *keyword_name(enum keyword keyword)
{
    return KEYWORDS[keyword].name;
}

/* Another registry may have taken a check that we cannot read, such as a pattern in Java's dialect.
 * Going without it changes no column's type. */
static bool can_do_without(const struct compiler *c, enum keyword keyword)
{
    const uint64_t checks = KEYWORD_RANGE(KEYWORD_MINIMUM, KEYWORD_MAX_ITEMS) |
                            KEYWORD_RANGE(KEYWORD_UNIQUE_ITEMS, KEYWORD_REQUIRED);
    return c->is_accepted && (checks & KEYWORD_BIT(keyword)) &&
           c->regex_bytes <= JSON_SCHEMA_REGEX_BYTES_MAX;
}

bool compiler_read_keywords(struct compiler *c, struct rule *rule)
{
    enum draft draft = rule->resource->draft;
    /* Up to draft 7, nothing that stands beside a $ref checks anything. */
    bool only_link = draft <= DRAFT_7 && instance_member(rule->source, "$ref");
    EACH_KEY (key, rule->source) {
        enum keyword keyword = 0;
        while (keyword < KEYWORD_COUNT && !instance_is_text(key, KEYWORDS[keyword].name))
            keyword++;
        if (keyword == KEYWORD_COUNT || !(KEYWORDS[keyword].drafts >> draft & 1) ||
            (only_link && keyword != KEYWORD_REF && keyword < KEYWORD_DEFINITIONS))
            continue;
        if (!KEYWORDS[keyword].read(&(struct clause){c, rule, keyword, key + 1}) &&
            !can_do_without(c, keyword))
            return false;
    }
    if (rule_has(rule, KEYWORD_PREFIX_ITEMS) && rule_has(rule, KEYWORD_ADDITIONAL_ITEMS))
        set(&(struct clause){.rule = rule, .keyword = KEYWORD_ITEMS},
            rule->settings[KEYWORD_ADDITIONAL_ITEMS]);
    return true;
}
