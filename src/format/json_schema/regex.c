/* PCRE2's own match limit starts again at each position of the text, and overlooks how far a repeat
 * runs. So each item of a pattern calls out, and is charged for the distance that it moved. */
#include "format/json_schema/regex.h"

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

bool regex_open(struct slice text, struct regex **out, struct error *err)
{
    if (text.size > PATTERN_BYTES_MAX)
        return FAIL(err, ERROR_INVALID, "a pattern has at most %d bytes", PATTERN_BYTES_MAX);
    const uint32_t options = PCRE2_UTF | PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS |
                             PCRE2_MATCH_UNSET_BACKREF | PCRE2_DOLLAR_ENDONLY |
                             PCRE2_NEVER_BACKSLASH_C | PCRE2_AUTO_CALLOUT;
    int number;
    size_t position;
    pcre2_code *code = pcre2_compile(text.data, text.size, options, &number, &position, NULL);
    if (code == NULL) {
        uint8_t words[128] = {0};
        pcre2_get_error_message(number, words, sizeof words);
        return FAIL(err, ERROR_INVALID, "the pattern is invalid at byte %zu: %s", position,
                    (const char *)words);
    }
    size_t size = sizeof **out + (text.size + 1) * sizeof(uint32_t);
    struct regex *regex = *out = mem_zeroed(1, size);
    regex->code = code;
    regex->source = text;
    pcre2_pattern_info(code, PCRE2_INFO_SIZE, &regex->bytes);
    regex->bytes += size;
    pcre2_callout_enumerate(code, note_reach, regex);
    return true;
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
