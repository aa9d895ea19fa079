/* The finder's dispatch, and its built-in kind. */
#include "schema/finder_kinds.h"

#include "schema/registry.h"

bool finder_by_key(struct schema_finder *finder, const struct schema_key *key, struct arena *arena,
                   struct found_schema *out, struct error *err)
{
    return finder->by_key(finder, key, arena, out, err);
}

bool finder_by_version(struct schema_finder *finder, const char *subject, int32_t version,
                       struct arena *arena, struct found_schema *out, struct error *err)
{
    return finder->by_version(finder, subject, version, arena, out, err);
}

bool finder_has_subject(struct schema_finder *finder, const char *subject, bool *out,
                        struct error *err)
{
    return finder->has_subject(finder, subject, out, err);
}

void finder_stop(struct schema_finder *finder)
{
    if (finder && finder->stop)
        finder->stop(finder);
}

void finder_close(struct schema_finder *finder)
{
    if (finder)
        finder->close(finder);
}

struct built_in {
    struct schema_finder finder;
    struct meta *meta;
};

static struct meta *meta_of(struct schema_finder *finder)
{
    return CONTAINER_OF(finder, struct built_in, finder)->meta;
}

static bool finish(struct registry_call *call, const struct meta_schema *schema,
                   struct found_schema *out)
{
    out->id = schema->id;
    return registry_source(call, schema, &out->source);
}

static bool by_key(struct schema_finder *finder, const struct schema_key *key, struct arena *arena,
                   struct found_schema *out, struct error *err)
{
    struct registry_call call = {.meta = meta_of(finder), .arena = arena};
    struct meta_schema schema;
    if (registry_schema(&call, key, &schema) && finish(&call, &schema, out))
        return true;
    if (call.code != REGISTRY_NO_SCHEMA) {
        *err = call.err;
        return false;
    }
    if (!key->by_guid)
        return FAIL(err, ERROR_NOT_FOUND, "the registry has no schema %d", key->id);
    char guid[UUID_TEXT_BYTES];
    uuid_format(key->guid, guid);
    return FAIL(err, ERROR_NOT_FOUND, "the registry has no schema %s", guid);
}

static bool by_version(struct schema_finder *finder, const char *subject, int32_t version,
                       struct arena *arena, struct found_schema *out, struct error *err)
{
    struct registry_call call = {.meta = meta_of(finder), .arena = arena};
    struct registry_entry entry;
    if (registry_version(&call, subject, version, true, &entry) &&
        finish(&call, &entry.schema, out))
        return true;
    if (call.code == 0) {
        *err = call.err;
        return false;
    }
    if (version == SCHEMA_LATEST_VERSION || call.code == REGISTRY_NO_SUBJECT)
        return FAIL(err, ERROR_NOT_FOUND, "the registry has no subject \"%s\"", subject);
    return FAIL(err, ERROR_NOT_FOUND, "the registry has no version %d of subject \"%s\"", version,
                subject);
}

static bool has_subject(struct schema_finder *finder, const char *subject, bool *out,
                        struct error *err)
{
    /* Of all names that start with it, its own comes first. */
    struct meta_query query = {META_LIST_VERSIONS, subject, .deleted = true, .limit = 1};
    struct arena arena = {0};
    struct meta_versions found;
    bool ok = meta_list_versions(meta_of(finder), &query, &arena, &found, err);
    *out = ok && found.count > 0 && strcmp(found.items[0].subject, subject) == 0;
    arena_free(&arena);
    return ok;
}

static void close_built_in(struct schema_finder *finder)
{
    free(CONTAINER_OF(finder, struct built_in, finder));
}

struct schema_finder *finder_open_built_in(struct meta *meta)
{
    struct built_in *built_in = mem_alloc(sizeof *built_in);
    *built_in = (struct built_in){{by_key, by_version, has_subject, .close = close_built_in}, meta};
    return &built_in->finder;
}
