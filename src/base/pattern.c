#include "base/pattern.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

bool pattern_open(struct slice text, struct pattern **out, struct error *err)
{
    *out = NULL;
    if (text.size > PATTERN_BYTES_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "a pattern has at most %d bytes", PATTERN_BYTES_MAX);
    int number;
    size_t position;
    pcre2_code *code = pcre2_compile(text.data, text.size, PCRE2_ANCHORED | PCRE2_ENDANCHORED,
                                     &number, &position, NULL);
    if (code == NULL) {
        uint8_t words[128] = {0};
        pcre2_get_error_message(number, words, sizeof words);
        return FAIL(err, ERROR_INVALID, "the pattern is invalid at byte %zu: %s", position,
                    (const char *)words);
    }
    struct pattern *pattern = mem_alloc(sizeof *pattern);
    *pattern =
        (struct pattern){code, pcre2_match_data_create(1, NULL), pcre2_match_context_create(NULL)};
    ASSERT(pattern->match && pattern->limits);
    pcre2_set_match_limit(pattern->limits, PATTERN_STEPS_MAX);
    pcre2_set_heap_limit(pattern->limits, PATTERN_HEAP_BYTES_MAX / KIB);
    *out = pattern;
    return true;
}

void pattern_expect_names(struct pattern *pattern, size_t count)
{
    size_t share = PATTERN_ALL_STEPS_MAX / MAX(count, 1);
    share = MIN(share, PATTERN_STEPS_MAX);
    pcre2_set_match_limit(pattern->limits, (uint32_t)MAX(share, PATTERN_STEPS_MIN));
}

bool pattern_match(struct pattern *pattern, struct slice name, bool *matches)
{
    int result =
        pcre2_match(pattern->code, name.data, name.size, 0, 0, pattern->match, pattern->limits);
    *matches = result >= 0;
    return result >= 0 || result == PCRE2_ERROR_NOMATCH;
}

void pattern_close(struct pattern *pattern)
{
    if (pattern == NULL)
        return;
    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}
