#include "policy/value.h"

#include "base/text.h"
#include "base/utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define DOUBLE_DIGITS_MAX 17

bool value_list_has(struct slice list, struct slice item)
{
    bool found = false;
    for (struct slice rest = list; !found && rest.size > 0;)
        found = slice_equal(text_trim(text_split(&rest, ',')), item);
    return found;
}

static bool check_word(const struct setting_definition *definition, struct slice word,
                       struct error *err)
{
    return definition->words == NULL || value_list_has(slice_of_text(definition->words), word) ||
           FAIL(err, ERROR_INVALID_SETTING, "\"%.*s\" is not supported; this Tarn takes: %s",
                SLICE_PRINT(slice_part(word, 0, MIN(word.size, 100))), definition->words);
}

static bool spell_text(const struct setting_definition *definition, const char *text,
                       struct buf *out, struct error *err)
{
    buf_put_text(out, text);
    return definition->check ? definition->check(text, err)
                             : check_word(definition, slice_of_text(text), err);
}

static bool spell_switch(const struct setting_definition *definition, const char *text,
                         struct buf *out, struct error *err)
{
    bool on = strcasecmp(text, "true") == 0;
    if (!on && strcasecmp(text, "false") != 0)
        return FAIL(err, ERROR_INVALID_SETTING, "\"%.100s\" is neither true nor false", text);
    return spell_text(definition, on ? "true" : "false", out, err);
}

static bool spell_integer(const struct setting_definition *definition, const char *text,
                          struct buf *out, struct error *err)
{
    int64_t number;
    const char *digits = text[0] == '+' && text[1] != '-' ? text + 1 : text;
    if (!text_parse_integer(slice_of_text(digits), &number))
        return FAIL(err, ERROR_INVALID_SETTING, "\"%.100s\" is not a whole number", text);
    if (definition->words == NULL && (number < definition->min || number > definition->max))
        return FAIL(err, ERROR_INVALID_SETTING,
                    "\"%.100s\" is not a whole number from %lld to %lld", text,
                    (long long)definition->min, (long long)definition->max);
    char spelled[32];
    (void)snprintf(spelled, sizeof spelled, "%lld", (long long)number);
    return spell_text(definition, spelled, out, err);
}

/* As Java prints a double: the fewest digits that give it back, at least one after the point, and
 * an exponent below a thousandth. */
static void put_ratio(struct buf *out, double ratio)
{
    char text[32];
    int decimals = 0;
    do
        (void)snprintf(text, sizeof text, "%.*E", decimals++, ratio);
    while (decimals < DOUBLE_DIGITS_MAX && strtod(text, NULL) != ratio);
    const char *mark = strchr(text, 'E');
    int exponent = (int)strtol(mark + 1, NULL, 10);
    if (exponent >= -3)
        buf_printf(out, "%.*f", MAX(decimals - 1 - exponent, 1), ratio);
    else
        buf_printf(out, "%.*s%sE%d", (int)(mark - text), text, decimals == 1 ? ".0" : "", exponent);
}

static bool spell_ratio(const struct setting_definition *definition, const char *text,
                        struct buf *out, struct error *err)
{
    char *end;
    double ratio = strtod(text, &end);
    if (end == text || *end != '\0' || !(ratio >= 0 && ratio <= 1))
        return FAIL(err, ERROR_INVALID_SETTING, "\"%.100s\" is not a number from 0 to 1", text);
    put_ratio(out, ratio);
    return true;
}

static bool spell_list(const struct setting_definition *definition, const char *text,
                       struct buf *out, struct error *err)
{
    const char *separator = "";
    for (struct slice rest = *text ? slice_of_text(text) : SLICE_NULL; rest.data; separator = ",") {
        struct slice item = text_trim(text_split(&rest, ','));
        if (!check_word(definition, item, err))
            return false;
        if (definition->words == NULL || !value_list_has(buf_slice(out), item))
            buf_printf(out, "%s%.*s", separator, SLICE_PRINT(item));
    }
    return definition->check == NULL || definition->check(buf_text(out), err);
}

bool value_spell(const struct setting_definition *definition, const char *text, struct buf *out,
                 struct error *err)
{
    static bool (*const SPELLERS[])(const struct setting_definition *, const char *, struct buf *,
                                    struct error *) = {
        [SETTING_IS_TEXT] = spell_text,   [SETTING_IS_SWITCH] = spell_switch,
        [SETTING_IS_INT] = spell_integer, [SETTING_IS_LONG] = spell_integer,
        [SETTING_IS_RATIO] = spell_ratio, [SETTING_IS_LIST] = spell_list,
    };
    struct slice value = slice_of_text(text);
    if (value.size > SETTING_VALUE_BYTES_MAX || !utf8_valid(value))
        return FAIL(err, ERROR_INVALID_SETTING, "a value must be UTF-8, and at most %zu bytes",
                    SETTING_VALUE_BYTES_MAX);
    struct buf trimmed = {0};
    buf_put_slice(&trimmed, text_trim(value));
    bool ok = SPELLERS[definition->type](definition, buf_text(&trimmed), out, err);
    buf_free(&trimmed);
    return ok;
}
