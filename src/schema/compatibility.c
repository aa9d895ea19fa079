#include "schema/compatibility.h"

#include "schema/annotations.h"
#include "schema/closure.h"
#include "schema/languages.h"

#include <strings.h>

/* Each direction may give its most. */
#define REASONS_MAX ((size_t)2 * INCOMPATIBILITIES_MAX)

static const struct level LEVELS[] = {
    {"NONE", false, false, false},
    {"BACKWARD", true, false, false},
    {"BACKWARD_TRANSITIVE", true, false, true},
    {"FORWARD", false, true, false},
    {"FORWARD_TRANSITIVE", false, true, true},
    {"FULL", true, true, false},
    {"FULL_TRANSITIVE", true, true, true},
};

const struct level *level_find(const char *name)
{
    for (size_t i = 0; name && i < ARRAY_COUNT(LEVELS); i++)
        if (strcasecmp(name, LEVELS[i].name) == 0)
            return &LEVELS[i];
    return NULL;
}

static void add_reason(struct registry_call *call, const char *reason)
{
    if (call->reason_count == 0)
        call->reasons = arena_alloc(call->arena, REASONS_MAX, sizeof *call->reasons);
    if (call->reason_count < REASONS_MAX)
        call->reasons[call->reason_count++] = reason;
}

static void compare(struct registry_call *call, const struct writer_schema *reader,
                    const struct writer_schema *writer, const char *direction)
{
    incompatibilities found = {0};
    reader->language->compare(reader, writer, &found);
    for (size_t i = 0; i < found.count; i++) {
        add_reason(call, arena_format(call->arena, "%s: %s", direction, found.items[i]));
        free(found.items[i]);
    }
    VEC_FREE(&found);
}

static bool compare_with(struct registry_call *call, const struct level *level,
                         const struct candidate *candidate, const struct registry_entry *old)
{
    int32_t number = old->version.number;
    if (old->schema.language != candidate->schema.language) {
        add_reason(call, arena_format(call->arena, "%s: version %d is %s, and the new schema is %s",
                                      level->name, number, language_name(old->schema.language),
                                      language_name(candidate->schema.language)));
        return true;
    }
    struct schema_source source;
    struct writer_schema *parsed;
    if (!registry_source(call, &old->schema, &source) ||
        !writer_schema_parse(&source, &parsed, &call->err)) {
        error_wrap(&call->err, "version %d of subject \"%s\"", number, old->version.subject);
        return false;
    }
    if (level->backward)
        compare(call, candidate->parsed, parsed,
                arena_format(call->arena, "%s: the new schema cannot read version %d", level->name,
                             number));
    if (level->forward)
        compare(call, parsed, candidate->parsed,
                arena_format(call->arena, "%s: version %d cannot read the new schema", level->name,
                             number));
    writer_schema_free(parsed);
    return true;
}

static bool in_same_group(struct attempt *attempt, const char *metadata, const char *other)
{
    const char *key = json_string_value(json_object_get(attempt->config, "compatibilityGroup"));
    if (key == NULL)
        return true;
    const char *first = metadata_property(metadata, key, attempt->call->arena);
    const char *second = metadata_property(other, key, attempt->call->arena);
    return first && second ? strcmp(first, second) == 0 : first == second;
}

/* Holds only one old version in memory at a time. */
static bool check_version(struct attempt *attempt, const struct level *level,
                          const struct candidate *candidate, const struct meta_version *version,
                          bool *compared)
{
    struct registry_call *call = attempt->call;
    struct arena *results = call->arena;
    struct arena arena = {0};
    call->arena = &arena;
    struct registry_entry old;
    bool ok = attempt_load(attempt, version, &old);
    *compared = ok && in_same_group(attempt, candidate->schema.metadata, old.schema.metadata);
    if (*compared)
        ok = compare_with(call, level, candidate, &old);
    call->arena = results;
    if (call->reason_count > 0)
        arena_adopt(results, &arena);
    arena_free(&arena);
    return ok;
}

bool compatibility_check_level(struct attempt *attempt, const struct candidate *candidate,
                               const struct meta_version *only)
{
    struct registry_call *call = attempt->call;
    const struct level *level =
        level_find(json_string_value(json_object_get(attempt->config, "compatibility")));
    if (level == NULL)
        return FAIL(&call->err, ERROR_CORRUPT, "the stored compatibility level is unknown");
    const struct meta_versions *versions = &attempt->subject.versions;
    bool done = !level->backward && !level->forward;
    for (size_t i = versions->count; i-- > 0 && !done;) {
        const struct meta_version *version = &versions->items[i];
        bool compared;
        if (version->deleted || (only && version != only))
            continue;
        if (!check_version(attempt, level, candidate, version, &compared))
            return false;
        done = call->reason_count > 0 || (compared && !level->transitive);
    }
    return true;
}

/* NULL unless the subject is named after a topic. */
static const char *topic_of(const char *subject, struct arena *arena, bool *for_key)
{
    const char *hyphen = strrchr(subject, '-');
    *for_key = hyphen && strcmp(hyphen, "-key") == 0;
    if (hyphen == NULL || (!*for_key && strcmp(hyphen, "-value") != 0))
        return NULL;
    return arena_text(arena, slice_of(subject, (size_t)(hyphen - subject)));
}

bool compatibility_check_table(struct attempt *attempt, const struct candidate *candidate)
{
    struct registry_call *call = attempt->call;
    const struct registry_tables *tables = call->tables;
    bool for_key;
    const char *topic = topic_of(attempt->subject.name, call->arena, &for_key);
    if (attempt->mode == MODE_IMPORT || topic == NULL || !tables->exists(tables->context, topic))
        return true;

    const struct meta_versions *versions = &attempt->subject.versions;
    struct schema_source *sources = arena_alloc(call->arena, versions->count + 1, sizeof *sources);
    size_t first = versions->count;
    sources[first] = candidate->source;
    size_t bytes = 0;
    for (size_t i = versions->count; i-- > 0 && bytes < REGISTRY_HISTORY_BYTES_MAX;) {
        struct registry_entry old;
        if (versions->items[i].deleted)
            continue;
        if (!attempt_load(attempt, &versions->items[i], &old) ||
            !registry_source(call, &old.schema, &sources[--first]))
            return false;
        bytes += closure_bytes(&sources[first]);
    }
    struct error *err = &call->err;
    if (tables->check(tables->context, topic, for_key, sources + first, versions->count + 1 - first,
                      err))
        return true;
    if (err->code != ERROR_CONFLICT) {
        error_wrap(err, "asking the table of topic \"%s\"", topic);
        return false;
    }
    add_reason(call, arena_format(call->arena, "the table of topic \"%s\" cannot take it: %s%s%s",
                                  topic, err->message, err->hint[0] ? "; " : "", err->hint));
    return true;
}
