/* Finds the version of a subject that has a candidate already. */
#include "base/text.h"
#include "schema/annotations.h"
#include "schema/candidate.h"

static void take_pin(const struct meta_schema *schema, struct arena *arena,
                     struct meta_version *wanted)
{
    const char *pin = metadata_property(schema->metadata, METADATA_VERSION, arena);
    int64_t pinned;
    if (wanted->number == 0 && pin && text_parse_integer(slice_of_text(pin), &pinned) &&
        pinned > 0 && pinned <= INT32_MAX)
        wanted->number = (int32_t)pinned;
}

static bool suits(const struct meta_version *version, const struct meta_version *wanted)
{
    return (wanted->id == 0 || version->id == wanted->id) &&
           (wanted->number == 0 || version->number == wanted->number) &&
           (wanted->deleted || !version->deleted);
}

bool candidate_find(struct attempt *attempt, const struct candidate *candidate,
                    struct meta_version wanted, struct registry_entry *out)
{
    const struct meta_schema *schema = &candidate->schema;
    take_pin(schema, attempt->call->arena, &wanted);
    for (size_t i = attempt->subject.versions.count; i-- > 0;) {
        const struct meta_version *version = &attempt->subject.versions.items[i];
        if (!suits(version, &wanted) || version->digest.low != schema->digest.low ||
            version->digest.high != schema->digest.high)
            continue;
        if (!attempt_load(attempt, version, out))
            return false;
        if (slice_equal(out->schema.text, schema->text))
            return true;
    }
    out->schema.id = 0;
    return true;
}

static bool resolves_to(struct attempt *attempt, const struct meta_version *version,
                        const struct meta_schema *schema, bool *out)
{
    struct registry_call *call = attempt->call;
    struct arena *results = call->arena;
    struct arena arena = {0};
    call->arena = &arena;
    struct registry_entry old;
    struct slice text;
    bool ok = attempt_load(attempt, version, &old) &&
              registry_print(call, &old.schema, SCHEMA_RESOLVED, &text);
    *out = ok && old.schema.language == schema->language && slice_equal(text, schema->text) &&
           strcmp(old.schema.rules, schema->rules) == 0 &&
           strcmp(metadata_with(old.schema.metadata, METADATA_VERSION, NULL, &arena),
                  metadata_with(schema->metadata, METADATA_VERSION, NULL, &arena)) == 0;
    call->arena = results;
    arena_free(&arena);
    return ok;
}

bool candidate_find_resolved(struct attempt *attempt, const struct candidate *candidate,
                             struct meta_version wanted, struct registry_entry *out)
{
    const struct meta_schema *schema = &candidate->schema;
    out->schema.id = 0;
    if (schema->language != LANGUAGE_AVRO || schema->link_count > 0)
        return true;
    take_pin(schema, attempt->call->arena, &wanted);
    for (size_t i = attempt->subject.versions.count; i-- > 0;) {
        const struct meta_version *version = &attempt->subject.versions.items[i];
        bool same;
        if (!version->has_links || !suits(version, &wanted))
            continue;
        if (!resolves_to(attempt, version, schema, &same))
            return false;
        if (same)
            return attempt_load(attempt, version, out);
    }
    return true;
}
