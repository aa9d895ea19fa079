/* PCRE2's own match limit starts again at each position of the text, and overlooks how far a repeat
 * runs. So each item of a pattern calls out, and is charged for the distance that it moved. */
#include "format/json_schema/regex.h"

#include "base/buf.h"
#include "base/pattern.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define BYTES_PER_STEP 8

struct regex {
    pcre2_code *code;
    struct slice source;
    size_t bytes;
    /* For the item at each position, how far it may read and then fail, which no callout sees. */
    uint32_t reaches[];
};

struct regex_scratch {
    pcre2_match_data *match;
    pcre2_match_context *context;
    const struct regex *regex;
    size_t position;
    int64_t steps;
};

static int note_reach(pcre2_callout_enumerate_block *block, void *data)
{
    struct regex *regex = data;
    const uint8_t *item = regex->source.data + block->pattern_position;
    const uint8_t *end = item + block->next_item_length;
    uint32_t reach = 0;
    const uint8_t *brace = memrchr(item, '{', block->next_item_length);
    for (const uint8_t *at = brace ? brace + 1 : end; at < end && *at >= '0' && *at <= '9'; at++)
        reach = MIN(reach * 10 + (*at & 15U), UINT16_MAX);
    bool refers_back = end - item > 1 && ((item[0] == '\\' && memchr("123456789gk", item[1], 11)) ||
                                          memmem(item, block->next_item_length, "(?P=", 4));
    regex->reaches[block->pattern_position] = refers_back ? UINT32_MAX : reach;
    return 0;
}

/* JavaScript's long names for the commonest categories, of which PCRE2 knows only the short. */
static const char *const CATEGORIES[][2] = {
    {"{Letter}", "{L}"},    {"{Uppercase_Letter}", "{Lu}"}, {"{Lowercase_Letter}", "{Ll}"},
    {"{Number}", "{N}"},    {"{Decimal_Number}", "{Nd}"},   {"{digit}", "{Nd}"},
    {"{Mark}", "{M}"},      {"{Punctuation}", "{P}"},       {"{Symbol}", "{S}"},
    {"{Separator}", "{Z}"},
};

/* Also escapes the hyphen of [\w-.], which PCRE2 takes for a bad range. */
static void respell(struct slice rest, struct buf *out)
{
    while (rest.size > 0) {
        size_t size = rest.data[0] == '\\' && rest.size > 1 ? 2 : 1;
        uint8_t letter = size == 2 ? rest.data[1] | 0x20 : 0;
        buf_put(out, rest.data, size);
        rest = slice_from(rest, size);
        if ((letter == 'w' || letter == 'd' || letter == 's') && rest.size > 0 &&
            rest.data[0] == '-')
            buf_put_byte(out, '\\');
        for (size_t i = 0; letter == 'p' && i < ARRAY_COUNT(CATEGORIES); i++) {
            if (slice_starts_with(rest, slice_of_text(CATEGORIES[i][0]))) {
                buf_put_text(out, CATEGORIES[i][1]);
                rest = slice_from(rest, strlen(CATEGORIES[i][0]));
                break;
            }
        }
    }
}

static pcre2_code *compile(struct slice text, struct error *err)
{
    const uint32_t options = PCRE2_UTF | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF |
                             PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    ASSERT(context);
    pcre2_set_compile_extra_options(context,
                                    PCRE2_EXTRA_ALT_BSUX | PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
    int number;
    size_t position;
    pcre2_code *code = pcre2_compile(text.data, text.size, options, &number, &position, context);
    pcre2_compile_context_free(context);
    if (code == NULL) {
        uint8_t words[128] = {0};
        pcre2_get_error_message(number, words, sizeof words);
        error_set(err, ERROR_INVALID, "the pattern is invalid near byte %zu: %s", position,
                  (const char *)words);
    }
    return code;
}

bool regex_open(struct slice text, struct regex **out, struct error *err)
{
    if (text.size > PATTERN_BYTES_MAX)
        return FAIL(err, ERROR_INVALID, "a pattern has at most %d bytes", PATTERN_BYTES_MAX);
    struct buf spelled = {0};
    respell(text, &spelled);
    pcre2_code *code = compile(buf_slice(&spelled), err);
    if (code) {
        size_t size = sizeof **out + (spelled.size + 1) * sizeof(uint32_t);
        struct regex *regex = *out = mem_zeroed(1, size);
        regex->code = code;
        pcre2_pattern_info(code, PCRE2_INFO_SIZE, &regex->bytes);
        regex->bytes += size;
        regex->source = buf_slice(&spelled);
        pcre2_callout_enumerate(code, note_reach, regex);
        regex->source = text;
    }
    buf_free(&spelled);
    return code != NULL;
}

struct slice regex_source(const struct regex *regex)
{
    return regex->source;
}

size_t regex_bytes(const struct regex *regex)
{
    return regex->bytes;
}

void regex_close(struct regex *regex)
{
    pcre2_code_free(regex->code);
    free(regex);
}

static int charge(pcre2_callout_block *block, void *data)
{
    struct regex_scratch *s = data;
    size_t position = block->current_position;
    size_t moved = MAX(position, s->position) - MIN(position, s->position);
    size_t reach =
        MIN(s->regex->reaches[block->pattern_position], block->subject_length - position);
    s->position = position;
    s->steps -= (int64_t)(1 + (moved + reach) / BYTES_PER_STEP);
    return s->steps < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

static struct regex_scratch *open_scratch(void)
{
    struct regex_scratch *s = mem_zeroed(1, sizeof *s);
    s->match = pcre2_match_data_create(1, NULL);
    s->context = pcre2_match_context_create(NULL);
    ASSERT(s->match && s->context);
    pcre2_set_callout(s->context, charge, s);
    pcre2_set_match_limit(s->context, UINT32_MAX);
    pcre2_set_heap_limit(s->context, REGEX_HEAP_BYTES_MAX / KIB);
    return s;
}

bool regex_search(const struct regex *regex, struct slice text, struct regex_scratch **scratch,
                  int64_t *steps)
{
    struct regex_scratch *s = *scratch = *scratch ? *scratch : open_scratch();
    s->regex = regex;
    s->position = 0;
    s->steps = *steps - (int64_t)(1 + text.size / BYTES_PER_STEP);
    int result = *steps < 0 ? PCRE2_ERROR_CALLOUT
                            : pcre2_match(regex->code, text.data, text.size, 0, PCRE2_NO_UTF_CHECK,
                                          s->match, s->context);
    *steps = result >= 0 || result == PCRE2_ERROR_NOMATCH ? s->steps : -1;
    return result >= 0;
}

void regex_scratch_free(struct regex_scratch *scratch)
{
    if (scratch == NULL)
        return;
    pcre2_match_context_free(scratch->context);
    pcre2_match_data_free(scratch->match);
    free(scratch);
}
