/* A compiled JSON Schema: a rule for each subschema, with its references linked. The drafts'
 * differences are settled here, so that a keyword means one thing to all that read it. */
#pragma once

#include "base/map.h"
#include "format/json_schema/instance.h"
#include "format/json_schema/numeral.h"
#include "format/json_schema/regex.h"
#include "format/typed/language.h"

/* Of a schema and all that it refers to. */
#define JSON_SCHEMA_RULES_MAX 50000
#define JSON_SCHEMA_REGEX_BYTES_MAX (16 * MIB) /* once compiled */

#define JSON_SCHEMA_NESTING_MAX 256 /* objects and arrays in its text */
#define JSON_SCHEMA_CHAIN_MAX 100   /* subschemas that apply each other to one and the same value */
#define JSON_SCHEMA_URI_BYTES_MAX 2048

enum draft {
    DRAFT_4,
    DRAFT_6,
    DRAFT_7,
    DRAFT_2019,
    DRAFT_2020,
};

/* In the order in which they are checked. */
enum keyword {
    KEYWORD_TYPE,
    KEYWORD_CONST,
    KEYWORD_ENUM,
    KEYWORD_MINIMUM,
    KEYWORD_MAXIMUM,
    KEYWORD_EXCLUSIVE_MINIMUM,
    KEYWORD_EXCLUSIVE_MAXIMUM,
    KEYWORD_MULTIPLE_OF,
    KEYWORD_MIN_LENGTH,
    KEYWORD_MAX_LENGTH,
    KEYWORD_PATTERN,
    KEYWORD_MIN_ITEMS,
    KEYWORD_MAX_ITEMS,
    KEYWORD_PREFIX_ITEMS,
    KEYWORD_ITEMS, /* for those past the prefix */
    KEYWORD_CONTAINS,
    KEYWORD_UNIQUE_ITEMS, /* only if true */
    KEYWORD_MIN_PROPERTIES,
    KEYWORD_MAX_PROPERTIES,
    KEYWORD_REQUIRED,
    KEYWORD_PROPERTIES,
    KEYWORD_PATTERN_PROPERTIES,
    KEYWORD_ADDITIONAL_PROPERTIES,
    KEYWORD_PROPERTY_NAMES,
    KEYWORD_DEPENDENCIES,
    KEYWORD_DEPENDENT_REQUIRED,
    KEYWORD_DEPENDENT_SCHEMAS,
    KEYWORD_REF,
    KEYWORD_DYNAMIC_REF,
    KEYWORD_RECURSIVE_REF,
    KEYWORD_ALL_OF,
    KEYWORD_ANY_OF,
    KEYWORD_ONE_OF,
    KEYWORD_NOT,
    KEYWORD_IF,
    KEYWORD_UNEVALUATED_ITEMS,
    KEYWORD_UNEVALUATED_PROPERTIES,

    /* These check nothing by themselves. */
    KEYWORD_THEN,
    KEYWORD_ELSE,
    KEYWORD_MIN_CONTAINS,
    KEYWORD_MAX_CONTAINS,
    KEYWORD_ADDITIONAL_ITEMS, /* becomes KEYWORD_ITEMS */
    KEYWORD_DEFINITIONS,
    KEYWORD_DEFS,
    KEYWORD_FORMAT,
    KEYWORD_DEFAULT,
    KEYWORD_TITLE,
    KEYWORD_CONNECT_TYPE,
    KEYWORD_CONNECT_PARAMETERS,
    KEYWORD_COUNT,
};

#define KEYWORD_BIT(keyword) (UINT64_C(1) << (keyword))
#define KEYWORD_RANGE(first, last) (2 * KEYWORD_BIT(last) - KEYWORD_BIT(first))

/* The keywords that concern one kind of value. */
#define KEYWORDS_OF_NUMBERS KEYWORD_RANGE(KEYWORD_MINIMUM, KEYWORD_MULTIPLE_OF)
#define KEYWORDS_OF_STRINGS KEYWORD_RANGE(KEYWORD_MIN_LENGTH, KEYWORD_PATTERN)
#define KEYWORDS_OF_ARRAYS \
    (KEYWORD_RANGE(KEYWORD_MIN_ITEMS, KEYWORD_UNIQUE_ITEMS) | \
     KEYWORD_BIT(KEYWORD_UNEVALUATED_ITEMS))
#define KEYWORDS_OF_OBJECTS \
    (KEYWORD_RANGE(KEYWORD_MIN_PROPERTIES, KEYWORD_DEPENDENT_SCHEMAS) | \
     KEYWORD_BIT(KEYWORD_UNEVALUATED_PROPERTIES))

const char *keyword_name(enum keyword keyword);

struct document {
    const char *name; /* NULL for the schema itself */
    struct buf text;
    struct instances instances;
};

/* A document, or a subschema that has an `$id`. */
struct resource {
    const struct document *document;
    const struct instance *source;
    struct slice uri;
    enum draft draft;
    struct map *anchors; /* rules by name */
    struct map *dynamic_anchors;
};

/* An item of a keyword's array or object. */
struct entry {
    struct slice name;
    const struct instance *source;
    struct rule *rule; /* NULL for a required name, and for a dependency on an array of names */
    const struct regex *regex;
};

struct entries {
    size_t count;
    struct entry *items;
    struct map *by_name;
};

struct link {
    struct rule *rule;
    struct slice anchor; /* not null if the outermost resource that has it is meant instead */
};

struct choices {
    const struct instance *source;
    struct map *identities;
    unsigned kinds; /* by value */
};

/* What a keyword is set to. All zero if it is absent. */
union setting {
    const struct instance *instance;
    struct rule *rule;
    const struct entries *entries;
    const struct link *link;
    const struct choices *choices;
    const struct numeral *numeral;
    const struct regex *regex;
    size_t count;
};

struct rule {
    unsigned kinds; /* that `type` allows; none for the schema `false` */
    uint64_t keywords;
    const struct instance *source;
    const struct resource *resource;
    size_t chain; /* the longest that starts here */
    union setting settings[KEYWORD_COUNT];
};

static inline bool rule_has(const struct rule *rule, enum keyword keyword)
{
    return rule->keywords >> keyword & 1;
}

/* Never NULL. */
static inline const struct entries *rule_entries(const struct rule *rule, enum keyword keyword)
{
    static const struct entries NONE;
    return rule_has(rule, keyword) ? rule->settings[keyword].entries : &NONE;
}

static inline const struct entry *entries_find(const struct entries *entries, struct slice name)
{
    return entries->by_name ? map_get(entries->by_name, name) : NULL;
}

/* Appends the place of a rule's source, or of something within it: "#/properties/id". */
void rule_put_place(struct buf *out, const struct resource *resource,
                    const struct instance *target);

struct json_schema {
    struct writer_schema base;
    const struct rule *root;
    struct parts *parts;

    /* What those point into. */
    struct document *documents; /* the schema's own is first */
    size_t document_count;
    VEC(struct rule *) rules;
    VEC(struct map *) maps;
    VEC(struct regex *) regexes;
    struct arena arena;
};

static inline const struct json_schema *json_schema_of(const struct writer_schema *schema)
{
    return (const struct json_schema *)schema;
}

/* Fills a zeroed schema but for `base` and `parts`. It needs freeing after a failure too. */
MUST_USE bool json_schema_compile(struct json_schema *schema, const struct schema_source *source,
                                  struct error *err);
void json_schema_free(struct json_schema *schema);

/* An empty map that lives as long as the schema. */
struct map *json_schema_new_map(struct json_schema *schema);
