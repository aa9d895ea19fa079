/* Bounds, patterns and enums: the reader may loosen or drop them, but not tighten or add them. */
#include "format/json_schema/comparing.h"

#define BYTES_PER_STEP 64

static const struct bound {
    enum keyword keyword;
    bool is_upper;
    const char *added;
    const char *tightened;
} BOUNDS[] = {
    {KEYWORD_MINIMUM, false, "MINIMUM_ADDED", "MINIMUM_INCREASED"},
    {KEYWORD_MAXIMUM, true, "MAXIMUM_ADDED", "MAXIMUM_DECREASED"},
    {KEYWORD_EXCLUSIVE_MINIMUM, false, "EXCLUSIVE_MINIMUM_ADDED", "EXCLUSIVE_MINIMUM_INCREASED"},
    {KEYWORD_EXCLUSIVE_MAXIMUM, true, "EXCLUSIVE_MAXIMUM_ADDED", "EXCLUSIVE_MAXIMUM_DECREASED"},
    {KEYWORD_MIN_LENGTH, false, "MIN_LENGTH_ADDED", "MIN_LENGTH_INCREASED"},
    {KEYWORD_MAX_LENGTH, true, "MAX_LENGTH_ADDED", "MAX_LENGTH_DECREASED"},
    {KEYWORD_MIN_ITEMS, false, "MIN_ITEMS_ADDED", "MIN_ITEMS_INCREASED"},
    {KEYWORD_MAX_ITEMS, true, "MAX_ITEMS_ADDED", "MAX_ITEMS_DECREASED"},
    {KEYWORD_MIN_CONTAINS, false, "MIN_CONTAINS_ADDED", "MIN_CONTAINS_INCREASED"},
    {KEYWORD_MAX_CONTAINS, true, "MAX_CONTAINS_ADDED", "MAX_CONTAINS_DECREASED"},
    {KEYWORD_MIN_PROPERTIES, false, "MIN_PROPERTIES_ADDED", "MIN_PROPERTIES_INCREASED"},
    {KEYWORD_MAX_PROPERTIES, true, "MAX_PROPERTIES_ADDED", "MAX_PROPERTIES_DECREASED"},
};

static bool refuse_added(struct comparison *c, struct sides sides, enum keyword keyword,
                         const char *change)
{
    return comparison_refuse(c, sides.reader, change,
                             "the reader has \"%s\", and the writer has not",
                             keyword_name(keyword));
}

static bool compare_bound(struct comparison *c, struct sides sides, const struct bound *bound)
{
    if (!rule_has(sides.writer, bound->keyword))
        return refuse_added(c, sides, bound->keyword, bound->added);
    union setting written = sides.writer->settings[bound->keyword];
    union setting read = sides.reader->settings[bound->keyword];
    bool is_count = !(KEYWORD_BIT(bound->keyword) & KEYWORDS_OF_NUMBERS);
    comparison_charge(c, is_count ? 0 : read.numeral->digits.size / BYTES_PER_STEP);
    int order = is_count ? COMPARE(read.count, written.count)
                         : numeral_compare(read.numeral, written.numeral);
    return order == 0 || (order > 0) == bound->is_upper ||
           comparison_refuse(c, sides.reader, bound->tightened,
                             "the reader's \"%s\" is %s than the writer's",
                             keyword_name(bound->keyword), bound->is_upper ? "lower" : "higher");
}

bool comparison_of_bounds(struct comparison *c, struct sides sides, uint64_t keywords)
{
    bool ok = true;
    for (size_t i = 0; i < ARRAY_COUNT(BOUNDS); i++) {
        if (keywords & sides.reader->keywords & KEYWORD_BIT(BOUNDS[i].keyword))
            ok &= compare_bound(c, sides, &BOUNDS[i]);
    }
    return ok;
}

bool comparison_of_numbers(struct comparison *c, struct sides sides)
{
    bool ok = comparison_of_bounds(c, sides, KEYWORDS_OF_NUMBERS);
    const struct numeral *written = sides.writer->settings[KEYWORD_MULTIPLE_OF].numeral;
    const struct numeral *read = sides.reader->settings[KEYWORD_MULTIPLE_OF].numeral;
    if (read && written == NULL)
        ok = refuse_added(c, sides, KEYWORD_MULTIPLE_OF, "MULTIPLE_OF_ADDED");
    else if (read && !numeral_is_multiple(written, read))
        ok = comparison_refuse(c, sides.reader,
                               numeral_is_multiple(read, written) ? "MULTIPLE_OF_EXPANDED"
                                                                  : "MULTIPLE_OF_CHANGED",
                               "the reader's \"multipleOf\" does not divide the writer's");
    if (sides.writer->kinds & ~sides.reader->kinds & KIND(NUMBER))
        ok = comparison_refuse(c, sides.reader, "TYPE_NARROWED",
                               "the reader has an integer where the writer has a number");
    return ok;
}

bool comparison_of_strings(struct comparison *c, struct sides sides)
{
    bool ok = comparison_of_bounds(c, sides, KEYWORDS_OF_STRINGS);
    const struct regex *written = sides.writer->settings[KEYWORD_PATTERN].regex;
    const struct regex *read = sides.reader->settings[KEYWORD_PATTERN].regex;
    if (read && written == NULL)
        return refuse_added(c, sides, KEYWORD_PATTERN, "PATTERN_ADDED");
    if (read && !slice_equal(regex_source(read), regex_source(written)))
        return comparison_refuse(c, sides.reader, "PATTERN_CHANGED",
                                 "the reader's \"pattern\" is not the writer's");
    return ok;
}

/* A value of `choices` that `others` lack, or NULL. */
static const struct instance *find_missing(struct comparison *c, const struct choices *choices,
                                           const struct choices *others, enum keyword keyword)
{
    const struct instance *end = instance_after(choices->source);
    const struct instance *value = choices->source + (keyword == KEYWORD_ENUM);
    struct buf identity = {0};
    for (; value < end; value = instance_after(value)) {
        identity.size = 0;
        instance_put(&identity, value, STYLE_IDENTITY);
        if (!comparison_charge(c, value->span + instance_bytes(value) / BYTES_PER_STEP) ||
            map_get(others->identities, buf_slice(&identity)) == NULL)
            break;
    }
    buf_free(&identity);
    return value < end ? value : NULL;
}

bool comparison_of_choices(struct comparison *c, struct sides sides, enum keyword keyword)
{
    const struct choices *written = sides.writer->settings[keyword].choices;
    const struct choices *read = sides.reader->settings[keyword].choices;
    const struct instance *missing = find_missing(c, written, read, keyword);
    if (missing == NULL || c->out == NULL)
        return missing == NULL;
    struct buf excerpt = {0};
    instance_put_excerpt(&excerpt, missing);
    comparison_refuse(c, sides.reader,
                      find_missing(c, read, written, keyword) ? "ENUM_ARRAY_CHANGED"
                                                              : "ENUM_ARRAY_NARROWED",
                      "the reader does not allow the writer's value %s", buf_text(&excerpt));
    buf_free(&excerpt);
    return false;
}
