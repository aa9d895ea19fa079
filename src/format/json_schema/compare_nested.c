/* Objects and arrays. What is not listed, as a property or in a tuple, falls to the content model:
 * an open one takes anything, a closed one nothing, and a partly open one has a subschema for it.
 */
#include "format/json_schema/comparing.h"

#include "base/utf8.h"

#define NAME_BYTES_PER_STEP 64
#define NAME_SHOWN(name) SLICE_PRINT(utf8_truncate(name, 100))

/* How objects, or arrays, spell all this. */
struct container {
    enum keyword additional;
    enum keyword unevaluated;
    const char *additional_changes[2]; /* to false, and to a subschema */
    const char *unevaluated_changes[2];
    const char *removed_from_closed;
    const char *removed_uncovered;
    const char *added_uncovered;
};

static const struct container OBJECT = {
    KEYWORD_ADDITIONAL_PROPERTIES,
    KEYWORD_UNEVALUATED_PROPERTIES,
    {"ADDITIONAL_PROPERTIES_REMOVED", "ADDITIONAL_PROPERTIES_NARROWED"},
    {"UNEVALUATED_PROPERTIES_REMOVED", "UNEVALUATED_PROPERTIES_NARROWED"},
    "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL",
    "PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
    "PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
};

static const struct container ARRAY = {
    KEYWORD_ADDITIONAL_ITEMS,
    KEYWORD_UNEVALUATED_ITEMS,
    {"ADDITIONAL_ITEMS_REMOVED", "ADDITIONAL_ITEMS_NARROWED"},
    {"UNEVALUATED_ITEMS_REMOVED", "UNEVALUATED_ITEMS_NARROWED"},
    "ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL",
    "ITEM_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
    "ITEM_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
};

static bool is_sort(struct comparison *c, const struct rule *rule, enum form_sort sort)
{
    return form_of(&c->forms, rule)->sort == sort;
}

/* NULL if it is absent or `true`. After a tuple, `items` is what `additionalItems` was. */
static const struct rule *restriction(const struct rule *rule, enum keyword keyword)
{
    if (keyword == KEYWORD_ADDITIONAL_ITEMS && rule_has(rule, KEYWORD_PREFIX_ITEMS))
        keyword = KEYWORD_ITEMS;
    const struct rule *given = rule->settings[keyword].rule;
    return given && !instance_is_true(given->source) ? given : NULL;
}

struct content {
    bool is_open;
    const struct rule *cover; /* NULL if it is open or closed */
};

/* `name` is null for an item. */
static struct content content_of(struct comparison *c, const struct container *container,
                                 const struct rule *rule, struct slice name)
{
    const struct entries *patterns = rule_entries(rule, KEYWORD_PATTERN_PROPERTIES);
    size_t count = name.data ? patterns->count : 0;
    for (size_t i = 0; i < count && c->steps >= 0; i++) {
        if (regex_search(patterns->items[i].regex, name, &c->regexes, &c->steps))
            return (struct content){false, patterns->items[i].rule};
    }
    const struct rule *rest = restriction(rule, container->additional);
    if (rest == NULL) {
        rest = restriction(rule, container->unevaluated);
        if (rest == NULL || is_sort(c, rest, FORM_ANYTHING))
            return (struct content){count == 0, NULL};
    }
    return (struct content){false, rest->kinds == 0 ? NULL : rest};
}

static bool compare_restriction(struct comparison *c, struct sides sides, enum keyword keyword,
                                const char *const changes[2])
{
    const struct rule *written = restriction(sides.writer, keyword);
    const struct rule *read = restriction(sides.reader, keyword);
    if (read == NULL || (written && written->kinds == 0))
        return true;
    if (written && read->kinds != 0)
        return comparison_of_rules(c, written, read);
    return comparison_refuse(c, read, changes[read->kinds != 0],
                             "the reader restricts what the writer need not list");
}

static bool compare_content(struct comparison *c, const struct container *container,
                            struct sides sides)
{
    bool ok = compare_restriction(c, sides, container->additional, container->additional_changes);
    return compare_restriction(c, sides, container->unevaluated, container->unevaluated_changes) &&
           ok;
}

/* Of a property or an item that only the writer lists. */
static bool compare_removed(struct comparison *c, const struct container *container,
                            struct sides sides, const struct entry *written)
{
    struct content content = content_of(c, container, sides.reader, written->name);
    if (content.is_open || (content.cover ? comparison_of_rules(c, written->rule, content.cover)
                                          : is_sort(c, written->rule, FORM_NOTHING)))
        return true;
    const char *change =
        content.cover ? container->removed_uncovered : container->removed_from_closed;
    if (written->name.data == NULL)
        return comparison_refuse(c, sides.reader, change,
                                 "the reader does not take an item of the writer's longer tuple");
    return comparison_refuse(c, sides.reader, change,
                             "the reader does not take the writer's property \"%.*s\"",
                             NAME_SHOWN(written->name));
}

static bool compare_covered(struct comparison *c, const struct container *container,
                            const struct rule *cover, const struct rule *read)
{
    return cover == NULL || comparison_of_rules(c, cover, read) ||
           comparison_refuse(c, read, container->added_uncovered,
                             "the writer does not list it, but may write what does not suit it");
}

static bool is_required(const struct rule *rule, struct slice name)
{
    return entries_find(rule_entries(rule, KEYWORD_REQUIRED), name) != NULL;
}

static bool compare_added_property(struct comparison *c, struct sides sides,
                                   const struct entry *read)
{
    struct content content = content_of(c, &OBJECT, sides.writer, read->name);
    bool required = is_required(sides.reader, read->name);
    bool has_default = rule_has(read->rule, KEYWORD_DEFAULT);
    if (content.is_open)
        return is_sort(c, read->rule, FORM_ANYTHING) ||
               comparison_refuse(
                   c, read->rule,
                   !required     ? "OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL"
                   : has_default ? "REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_OPEN_CONTENT_MODEL"
                                 : "REQUIRED_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL",
                   "the writer may have put any value under this name, since it does not have "
                   "\"additionalProperties\": false");
    bool ok = compare_covered(c, &OBJECT, content.cover, read->rule);
    if (required && !has_default)
        return comparison_refuse(c, read->rule, "REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL",
                                 "the reader requires it with no default, and the writer lacks it");
    return ok;
}

static bool compare_property(struct comparison *c, struct sides sides, const struct entry *read)
{
    const struct entry *written =
        entries_find(rule_entries(sides.writer, KEYWORD_PROPERTIES), read->name);
    if (written == NULL)
        return compare_added_property(c, sides, read);
    bool ok = comparison_of_rules(c, written->rule, read->rule);
    if (is_required(sides.reader, read->name) && !is_required(sides.writer, read->name) &&
        !rule_has(read->rule, KEYWORD_DEFAULT))
        return comparison_refuse(c, read->rule, "REQUIRED_ATTRIBUTE_ADDED",
                                 "the reader requires it with no default, and the writer does not");
    return ok;
}

static bool charge_name(struct comparison *c, struct slice name)
{
    return comparison_charge(c, 1 + name.size / NAME_BYTES_PER_STEP);
}

/* Whether each of `names` is among `others`. */
static bool are_among(struct comparison *c, const struct instance *names,
                      const struct instance *others)
{
    EACH_ELEMENT (name, names) {
        const struct instance *other = others + 1;
        while (other < instance_after(others) && charge_name(c, instance_text(name)) &&
               !slice_equal(instance_text(name), instance_text(other)))
            other++;
        if (other == instance_after(others) || c->steps < 0)
            return false;
    }
    return true;
}

static bool compare_dependency(struct comparison *c, struct sides sides, const struct entry *read)
{
    const char *change = read->rule ? "DEPENDENCY_SCHEMA_ADDED" : "DEPENDENCY_ARRAY_ADDED";
    for (enum keyword k = KEYWORD_DEPENDENCIES; k <= KEYWORD_DEPENDENT_SCHEMAS; k++) {
        const struct entry *written = entries_find(rule_entries(sides.writer, k), read->name);
        if (written == NULL || (written->rule == NULL) != (read->rule == NULL))
            continue;
        if (read->rule)
            return comparison_of_rules(c, written->rule, read->rule);
        if (are_among(c, read->source, written->source))
            return true;
        change = are_among(c, written->source, read->source) ? "DEPENDENCY_ARRAY_EXTENDED"
                                                             : "DEPENDENCY_ARRAY_CHANGED";
    }
    return comparison_refuse(c, sides.reader, change,
                             "the reader asks more of an object with the property \"%.*s\"",
                             NAME_SHOWN(read->name));
}

bool comparison_of_objects(struct comparison *c, struct sides sides)
{
    bool ok = comparison_of_bounds(c, sides, KEYWORDS_OF_OBJECTS);
    const struct entries *written = rule_entries(sides.writer, KEYWORD_PROPERTIES);
    const struct entries *read = rule_entries(sides.reader, KEYWORD_PROPERTIES);
    for (size_t i = 0; i < read->count && (ok || c->out) && charge_name(c, read->items[i].name);
         i++)
        ok &= compare_property(c, sides, &read->items[i]);
    for (size_t i = 0;
         i < written->count && (ok || c->out) && charge_name(c, written->items[i].name); i++) {
        if (entries_find(read, written->items[i].name) == NULL)
            ok &= compare_removed(c, &OBJECT, sides, &written->items[i]);
    }
    for (enum keyword k = KEYWORD_DEPENDENCIES; k <= KEYWORD_DEPENDENT_SCHEMAS; k++) {
        const struct entries *dependencies = rule_entries(sides.reader, k);
        for (size_t i = 0; i < dependencies->count && charge_name(c, dependencies->items[i].name);
             i++)
            ok &= compare_dependency(c, sides, &dependencies->items[i]);
    }
    return compare_content(c, &OBJECT, sides) && ok;
}

static bool compare_added_item(struct comparison *c, struct sides sides, const struct rule *read)
{
    struct content content = content_of(c, &ARRAY, sides.writer, SLICE_NULL);
    if (!content.is_open)
        return compare_covered(c, &ARRAY, content.cover, read);
    return is_sort(c, read, FORM_ANYTHING) ||
           comparison_refuse(c, read, "ITEM_ADDED_TO_OPEN_CONTENT_MODEL",
                             "the writer may have put any value at this position");
}

static const struct rule *every_item(const struct rule *rule)
{
    return rule_has(rule, KEYWORD_PREFIX_ITEMS) ? NULL : rule->settings[KEYWORD_ITEMS].rule;
}

bool comparison_of_arrays(struct comparison *c, struct sides sides)
{
    bool ok = comparison_of_bounds(
        c, sides, KEYWORDS_OF_ARRAYS | KEYWORD_RANGE(KEYWORD_MIN_CONTAINS, KEYWORD_MAX_CONTAINS));
    if (rule_has(sides.reader, KEYWORD_UNIQUE_ITEMS) &&
        !rule_has(sides.writer, KEYWORD_UNIQUE_ITEMS))
        ok = comparison_refuse(c, sides.reader, "UNIQUE_ITEMS_ADDED",
                               "the reader wants unique items, and the writer does not");
    const struct rule *each_written = every_item(sides.writer);
    const struct rule *each_read = every_item(sides.reader);
    if (each_read)
        ok &= each_written ? comparison_of_rules(c, each_written, each_read)
                           : comparison_refuse(c, each_read, "SCHEMA_ADDED",
                                               "the writer has no one schema for all items");
    const struct entries *written = rule_entries(sides.writer, KEYWORD_PREFIX_ITEMS);
    const struct entries *read = rule_entries(sides.reader, KEYWORD_PREFIX_ITEMS);
    for (size_t i = 0; i < MAX(written->count, read->count) && comparison_charge(c, 1); i++) {
        if (i >= read->count)
            ok &= compare_removed(c, &ARRAY, sides, &written->items[i]);
        else if (i >= written->count)
            ok &= compare_added_item(c, sides, read->items[i].rule);
        else
            ok &= comparison_of_rules(c, written->items[i].rule, read->items[i].rule);
    }
    return compare_content(c, &ARRAY, sides) && ok;
}
