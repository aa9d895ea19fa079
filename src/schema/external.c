/* The finder over an external registry. What an id or a GUID stands for never changes, so that is
 * cached. Subjects do change, and absence ends, so neither is. */
#include "base/cache.h"
#include "net/http_text.h"
#include "schema/closure.h"
#include "schema/languages.h"
#include "schema/limits.h"
#include "schema/remote.h"

struct external {
    struct schema_finder finder;
    struct remote *remote;
    struct budget budget;
    struct cache *cache; /* by the request's target */
};

struct cached {
    struct cache_entry entry;
    struct arena arena;
    struct found_schema found;
};

struct search {
    struct external *external;
    struct arena *arena;
};

static struct external *external_of(struct schema_finder *finder)
{
    return CONTAINER_OF(finder, struct external, finder);
}

static const char *text_at(json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool is_absent(json_t *value)
{
    return value == NULL || json_is_null(value);
}

static bool is_int32(json_t *value)
{
    json_int_t number = json_integer_value(value);
    return json_is_integer(value) && number >= -1 && number <= INT32_MAX;
}

static bool is_schema(json_t *reply)
{
    json_t *references = json_object_get(reply, "references");
    for (size_t i = 0; i < json_array_size(references); i++) {
        json_t *reference = json_array_get(references, i);
        if (!text_at(reference, "name") || !text_at(reference, "subject") ||
            !is_int32(json_object_get(reference, "version")))
            return false;
    }
    json_t *type = json_object_get(reply, "schemaType");
    return text_at(reply, "schema") && (is_absent(type) || json_is_string(type)) &&
           (is_absent(references) || json_is_array(references));
}

static bool is_versions(json_t *reply)
{
    return json_is_array(reply) &&
           (json_array_size(reply) == 0 || json_is_integer(json_array_get(reply, 0)));
}

/* A reference from a subject in a context, ":.name:subject", stays in that context. */
static const char *qualify(const char *subject, const char *parent, struct arena *arena)
{
    const char *end = parent && strncmp(parent, ":.", 2) == 0 ? strchr(parent + 2, ':') : NULL;
    int size = end && strncmp(subject, ":.", 2) != 0 ? (int)(end + 1 - parent) : 0;
    return arena_format(arena, "%.*s%s", size, size ? parent : "", subject);
}

static bool read_schema(json_t *reply, struct arena *arena, struct meta_schema *out,
                        struct error *err)
{
    json_t *id = json_object_get(reply, "id");
    json_t *references = json_object_get(reply, "references");
    size_t count = MIN(json_array_size(references), SCHEMA_REFERENCES_MAX + 1);
    *out = (struct meta_schema){
        .id = is_int32(id) ? (int32_t)MAX(0, json_integer_value(id)) : 0,
        .text = arena_copy(arena, slice_of_text(text_at(reply, "schema"))),
        .links = arena_alloc(arena, count, sizeof *out->links),
        .link_count = count,
    };
    for (size_t i = 0; i < count; i++) {
        json_t *reference = json_array_get(references, i);
        out->links[i] = (struct meta_link){
            .name = arena_text(arena, slice_of_text(text_at(reference, "name"))),
            .subject = qualify(text_at(reference, "subject"), text_at(reply, "subject"), arena),
            .version = (int32_t)json_integer_value(json_object_get(reference, "version")),
        };
    }
    const char *type = text_at(reply, "schemaType");
    return language_find(type ? type : "AVRO", &out->language) ||
           FAIL(err, ERROR_UNSUPPORTED, "the registry has a schema of the unknown type \"%s\"",
                type);
}

static bool fetch_schema(const struct search *search, const char *target, bool by_guid,
                         struct meta_schema *out, struct error *err)
{
    json_t *reply;
    struct remote_request request = {target, is_schema, by_guid};
    if (!remote_get(search->external->remote, &request, &reply, err))
        return false;
    bool ok = read_schema(reply, search->arena, out, err);
    json_decref(reply);
    return ok;
}

static void put_versions_path(struct buf *out, const char *subject)
{
    buf_put_text(out, "/subjects/");
    http_put_encoded(out, slice_of_text(subject));
    buf_put_text(out, "/versions");
}

static bool follow_link(void *context, const struct meta_link *link, struct meta_schema *out,
                        struct error *err)
{
    bool latest = link->version == SCHEMA_LATEST_VERSION;
    struct buf target = {0};
    put_versions_path(&target, link->subject);
    if (latest)
        buf_put_text(&target, "/latest");
    else
        buf_printf(&target, "/%d?deleted=true", link->version);
    bool ok = fetch_schema(context, buf_text(&target), false, out, err);
    buf_free(&target);
    if (ok || err->code != ERROR_NOT_FOUND)
        return ok;
    if (latest)
        return FAIL(err, ERROR_NOT_FOUND, "the registry has no subject \"%s\"", link->subject);
    return FAIL(err, ERROR_NOT_FOUND, "the registry has no version %d of subject \"%s\"",
                link->version, link->subject);
}

static bool finish(struct search *search, const struct meta_schema *schema,
                   struct found_schema *out, struct error *err)
{
    out->id = schema->id;
    bool ok = closure_gather(schema, follow_link, search, search->arena, &out->source, err);
    out->source.accepted = true;
    return ok;
}

static bool by_version(struct schema_finder *finder, const char *subject, int32_t version,
                       struct arena *arena, struct found_schema *out, struct error *err)
{
    struct search search = {external_of(finder), arena};
    struct meta_link link = {.subject = subject, .version = version};
    struct meta_schema schema;
    return follow_link(&search, &link, &schema, err) && finish(&search, &schema, out, err);
}

static void destroy_cached(struct cache_entry *entry)
{
    struct cached *cached = CONTAINER_OF(entry, struct cached, entry);
    arena_free(&cached->arena);
    free(cached);
}

static struct cache_entry *fetch_by_key(struct external *external, const struct schema_key *key,
                                        const char *target, struct error *err)
{
    struct cached *cached = mem_zeroed(1, sizeof *cached);
    struct search search = {external, &cached->arena};
    struct meta_schema schema;
    bool fetched = fetch_schema(&search, target, key->by_guid, &schema, err);
    if (!fetched && err->code == ERROR_NOT_FOUND)
        error_set(err, ERROR_NOT_FOUND, "the registry has no schema %s", strrchr(target, '/') + 1);
    if (!fetched || !finish(&search, &schema, &cached->found, err)) {
        destroy_cached(&cached->entry);
        return NULL;
    }
    if (!key->by_guid)
        cached->found.id = key->id;
    cached->entry.destroy = destroy_cached;
    cached->entry.bytes = sizeof *cached + cached->arena.bytes;
    return cache_put(external->cache, target, &cached->entry);
}

static void copy_found(const struct found_schema *found, struct arena *arena,
                       struct found_schema *out)
{
    const struct schema_source *source = &found->source;
    struct schema_reference *references =
        arena_alloc(arena, source->reference_count, sizeof *references);
    for (size_t i = 0; i < source->reference_count; i++) {
        references[i].name = arena_text(arena, slice_of_text(source->references[i].name));
        references[i].text = arena_copy(arena, source->references[i].text);
    }
    *out = *found;
    out->source.text = arena_copy(arena, source->text);
    out->source.references = references;
}

static bool by_key(struct schema_finder *finder, const struct schema_key *key, struct arena *arena,
                   struct found_schema *out, struct error *err)
{
    /* Registries differ in how they refuse such an id, and none gives one out. */
    if (!key->by_guid && key->id < 0)
        return FAIL(err, ERROR_NOT_FOUND, "the registry has no schema %d", key->id);
    struct external *external = external_of(finder);
    char guid[UUID_TEXT_BYTES];
    uuid_format(key->guid, guid);
    const char *target = key->by_guid ? arena_format(arena, "/schemas/guids/%s", guid)
                                      : arena_format(arena, "/schemas/ids/%d", key->id);
    struct cache_entry *entry = cache_get(external->cache, target);
    if (entry == NULL)
        entry = fetch_by_key(external, key, target, err);
    if (entry == NULL)
        return false;
    copy_found(&CONTAINER_OF(entry, struct cached, entry)->found, arena, out);
    cache_release(external->cache, entry);
    return true;
}

static bool has_subject(struct schema_finder *finder, const char *subject, bool *out,
                        struct error *err)
{
    struct buf target = {0};
    put_versions_path(&target, subject);
    buf_put_text(&target, "?deleted=true");
    struct remote_request request = {buf_text(&target), is_versions, false};
    json_t *reply = NULL;
    struct error fault;
    bool ok = remote_get(external_of(finder)->remote, &request, &reply, &fault) ||
              fault.code == ERROR_NOT_FOUND;
    if (!ok)
        *err = fault;
    *out = json_array_size(reply) > 0;
    json_decref(reply);
    buf_free(&target);
    return ok;
}

static void stop_external(struct schema_finder *finder)
{
    remote_stop(external_of(finder)->remote);
}

static void close_external(struct schema_finder *finder)
{
    struct external *external = external_of(finder);
    cache_close(external->cache);
    remote_close(external->remote);
    free(external);
}

bool finder_open_external(const struct external_options *options, struct budget *budget,
                          const struct clock *clock, struct schema_finder **out, struct error *err)
{
    struct remote *remote;
    if (!remote_open(options, clock, &remote, err))
        return false;
    struct external *external = mem_zeroed(1, sizeof *external);
    external->finder = (struct schema_finder){by_key,        by_version,     has_subject,
                                              stop_external, close_external, remote_url(remote)};
    external->remote = remote;
    budget_init(&external->budget, budget, MIN(EXTERNAL_CACHE_BYTES_MAX, budget->limit / 16));
    external->cache = cache_open(&external->budget, clock);
    *out = &external->finder;
    return true;
}
