/* The topics that a member's names and its pattern select. */
#include "base/hash.h"
#include "base/reader.h"
#include "group/assigned.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* NULL on failure. */
static pcre2_code *compile(struct slice pattern, struct error *err)
{
    if (pattern.size > GROUP_PATTERN_BYTES_MAX) {
        error_set(err, ERROR_TOO_LARGE, "a pattern has at most %d bytes", GROUP_PATTERN_BYTES_MAX);
        return NULL;
    }
    int number;
    size_t position;
    pcre2_code *code = pcre2_compile(pattern.data, pattern.size, PCRE2_ANCHORED | PCRE2_ENDANCHORED,
                                     &number, &position, NULL);
    if (code == NULL) {
        uint8_t words[128] = {0};
        pcre2_get_error_message(number, words, sizeof words);
        error_set(err, ERROR_INVALID, "the pattern is invalid at byte %zu: %s", position,
                  (const char *)words);
    }
    return code;
}

bool subscription_check_pattern(struct slice pattern, struct error *err)
{
    pcre2_code *code = compile(pattern, err);
    bool valid = code != NULL;
    pcre2_code_free(code);
    return valid;
}

static bool select_matching(struct slice pattern, const struct assigned_catalog *catalog,
                            bool *selected)
{
    struct error err;
    pcre2_code *code = compile(pattern, &err);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    ASSERT(code && match && limits);
    pcre2_set_match_limit(limits, GROUP_PATTERN_STEPS_MAX);
    pcre2_set_heap_limit(limits, GROUP_PATTERN_HEAP_BYTES_MAX / KIB);
    bool ok = true;
    for (size_t i = 0; ok && i < catalog->count; i++) {
        struct slice name = catalog->topics[i].name;
        int result = pcre2_match(code, name.data, name.size, 0, 0, match, limits);
        selected[i] = result >= 0;
        ok = result >= 0 || result == PCRE2_ERROR_NOMATCH;
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    return ok;
}

static int compare_name(const void *name, const void *topic)
{
    return slice_compare(*(const struct slice *)name, ((const struct assigned_topic *)topic)->name);
}

static void select_named(struct slice names, const struct assigned_catalog *catalog, bool *selected)
{
    for (struct reader r = reader_of(names); catalog->count > 0 && r.left > 0;) {
        struct slice name = reader_sized(&r);
        const struct assigned_topic *topic =
            bsearch(&name, catalog->topics, catalog->count, sizeof *topic, compare_name);
        if (topic)
            selected[topic - catalog->topics] = true;
    }
}

void subscription_resolve(struct assigned_member *member, const struct assigned_catalog *catalog,
                          const struct assigned_member *alike)
{
    struct slice pattern = member->who.pattern;
    bool *selected = mem_zeroed(catalog->count + 1, sizeof *selected);
    if (alike && slice_equal(alike->names, member->names) &&
        slice_equal(alike->who.pattern, pattern)) {
        member->pattern_failed = alike->pattern_failed;
        for (size_t i = 0; i < alike->topics.count; i++)
            selected[alike->topics.items[i]] = true;
    } else {
        member->pattern_failed = pattern.size > 0 && !select_matching(pattern, catalog, selected);
        select_named(member->names, catalog, selected);
    }
    member->topics.count = 0;
    member->topics_hash = 0;
    for (uint32_t i = 0; i < catalog->count; i++) {
        if (!selected[i])
            continue;
        struct group_partition end = {catalog->topics[i].id, catalog->topics[i].partition_count};
        member->topics_hash = hash_bytes(member->topics_hash, MAP_KEY(end));
        VEC_PUSH(&member->topics, i);
    }
    free(selected);
}
