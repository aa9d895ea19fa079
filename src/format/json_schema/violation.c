/* A violation in words: "items[2].price: -1 is less than the minimum 0 (#/properties/...)". */
#include "format/json_schema/validator.h"

#include "base/utf8.h"

/* V stands for the value, S for the keyword's setting, N for the name, and C for the count. */
static const char *const SENTENCES[KEYWORD_COUNT] = {
    [KEYWORD_TYPE] = "V is not of the type S",
    [KEYWORD_CONST] = "V is not the constant S",
    [KEYWORD_ENUM] = "V is not one of S",
    [KEYWORD_MINIMUM] = "V is less than the minimum S",
    [KEYWORD_MAXIMUM] = "V is more than the maximum S",
    [KEYWORD_EXCLUSIVE_MINIMUM] = "V is not more than S",
    [KEYWORD_EXCLUSIVE_MAXIMUM] = "V is not less than S",
    [KEYWORD_MULTIPLE_OF] = "V is no multiple of S",
    [KEYWORD_MIN_LENGTH] = "the length C is less than the minimum S",
    [KEYWORD_MAX_LENGTH] = "the length C is more than the maximum S",
    [KEYWORD_PATTERN] = "V does not match the pattern S",
    [KEYWORD_MIN_ITEMS] = "the number of items, C, is less than the minimum S",
    [KEYWORD_MAX_ITEMS] = "the number of items, C, is more than the maximum S",
    [KEYWORD_CONTAINS] = "no item matches \"contains\"",
    [KEYWORD_UNIQUE_ITEMS] = "item C repeats an earlier one",
    [KEYWORD_MIN_PROPERTIES] = "the number of properties, C, is less than the minimum S",
    [KEYWORD_MAX_PROPERTIES] = "the number of properties, C, is more than the maximum S",
    [KEYWORD_REQUIRED] = "the required property N is missing",
    [KEYWORD_PROPERTIES] = "the property N is not allowed",
    [KEYWORD_PATTERN_PROPERTIES] = "the property N is not allowed",
    [KEYWORD_ADDITIONAL_PROPERTIES] = "the property N is not allowed",
    [KEYWORD_UNEVALUATED_PROPERTIES] = "the property N is not allowed",
    [KEYWORD_PROPERTY_NAMES] = "the name N does not match \"propertyNames\"",
    [KEYWORD_DEPENDENCIES] = "the property N is missing, which another depends on",
    [KEYWORD_DEPENDENT_REQUIRED] = "the property N is missing, which another depends on",
    [KEYWORD_ANY_OF] = "V matches no branch of \"anyOf\"",
    [KEYWORD_ONE_OF] = "V matches C branches of \"oneOf\", instead of one",
    [KEYWORD_NOT] = "V matches what \"not\" forbids",
    [KEYWORD_MIN_CONTAINS] = "the number of items that match \"contains\", C, is less than S",
    [KEYWORD_MAX_CONTAINS] = "the number of items that match \"contains\", C, is more than S",
};

static const struct instance *setting_of(const struct violation *violation)
{
    enum keyword keyword = violation->keyword;
    if (violation->rule->resource->draft == DRAFT_4 &&
        (keyword == KEYWORD_EXCLUSIVE_MINIMUM || keyword == KEYWORD_EXCLUSIVE_MAXIMUM))
        keyword -= KEYWORD_EXCLUSIVE_MINIMUM - KEYWORD_MINIMUM;
    return instance_member(violation->rule->source, keyword_name(keyword));
}

void violation_explain(const struct violation *violation, const struct instance *root,
                       struct error *err)
{
    const struct rule *rule = violation->rule;
    struct buf text = {0};
    instance_put_place(&text, root, violation->value, false);
    buf_put_text(&text, text.size > 0 ? ": " : "");
    const char *at = rule->kinds == 0 ? "no value is allowed here" : SENTENCES[violation->keyword];
    for (; *at; at++) {
        if (*at == 'V')
            instance_put_excerpt(&text, violation->value);
        else if (*at == 'S')
            instance_put_excerpt(&text, setting_of(violation));
        else if (*at == 'N' && at[1] == ' ')
            instance_put_excerpt(&text, violation->name);
        else if (*at == 'C')
            buf_printf(&text, "%zu", violation->count);
        else
            buf_put_byte(&text, (uint8_t)*at);
    }
    buf_put_text(&text, " (");
    rule_put_place(&text, rule->resource, rule->source);
    buf_put_byte(&text, ')');
    struct slice fitting = utf8_truncate(buf_slice(&text), sizeof err->message - 1);
    error_set(err, ERROR_INVALID, "%.*s", SLICE_PRINT(fitting));
    buf_free(&text);
}
