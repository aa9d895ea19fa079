/* Reading and deleting subjects, versions and schemas. */
#include "schema/annotations.h"
#include "schema/attempt.h"
#include "schema/closure.h"
#include "schema/languages.h"

static bool has_control_character(const char *name)
{
    for (const uint8_t *at = (const uint8_t *)name; *at; at++)
        if (*at < 0x20 || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
            return true;
    return false;
}

bool registry_name_subject(struct registry_call *call, const char *given, const char **out)
{
    const char *name = strncmp(given, ":.:", 3) == 0 ? given + 3 : given;
    *out = name;
    if (name[0] == 0 || strlen(name) > SUBJECT_BYTES_MAX)
        return REFUSE(call, REGISTRY_BAD_SUBJECT, "a subject has 1 to %d bytes, not %zu",
                      SUBJECT_BYTES_MAX, strlen(name));
    if (has_control_character(name))
        return REFUSE(call, REGISTRY_BAD_SUBJECT, "subject \"%s\" has a control character", name);
    if (strncmp(name, ":.", 2) == 0)
        return REFUSE(call, REGISTRY_BAD_SUBJECT,
                      "this registry has only the default context, and \"%s\" names another", name);
    return true;
}

const struct meta_version *subject_find(const struct meta_subject *subject, int32_t number,
                                        bool deleted)
{
    for (size_t i = subject->versions.count; i-- > 0;) {
        const struct meta_version *version = &subject->versions.items[i];
        if (number == SCHEMA_LATEST_VERSION
                ? !version->deleted
                : version->number == number && (deleted || !version->deleted))
            return version;
    }
    return NULL;
}

bool subject_require(struct registry_call *call, const struct meta_subject *subject, bool deleted)
{
    return (deleted ? subject->versions.count > 0
                    : subject_find(subject, SCHEMA_LATEST_VERSION, false) != NULL) ||
           REFUSE(call, REGISTRY_NO_SUBJECT, "Subject '%s' not found.", subject->name);
}

bool subject_require_version(struct registry_call *call, const struct meta_subject *subject,
                             int32_t number, bool deleted, const struct meta_version **out)
{
    *out = subject_find(subject, number, deleted);
    return *out || (subject_require(call, subject, deleted) &&
                    REFUSE(call, REGISTRY_NO_VERSION, "Version %d not found.", number));
}

bool registry_subject(struct registry_call *call, const char *name, bool deleted,
                      struct meta_subject *out)
{
    return meta_read_subject(call->meta, name, call->arena, out, &call->err) &&
           subject_require(call, out, deleted);
}

bool registry_schema(struct registry_call *call, const struct schema_key *key,
                     struct meta_schema *out)
{
    if (!meta_read_schema(call->meta, key->id, key->by_guid ? &key->guid : NULL, call->arena, out,
                          &call->err))
        return false;
    if (out->id != 0)
        return true;
    if (!key->by_guid)
        return REFUSE(call, REGISTRY_NO_SCHEMA, "Schema %d not found", key->id);
    char guid[UUID_TEXT_BYTES];
    uuid_format(key->guid, guid);
    return REFUSE(call, REGISTRY_NO_SCHEMA, "Schema %s not found", guid);
}

bool registry_version(struct registry_call *call, const char *subject, int32_t number, bool deleted,
                      struct registry_entry *out)
{
    struct meta_subject found;
    const struct meta_version *version;
    if (!registry_subject(call, subject, deleted, &found) ||
        !subject_require_version(call, &found, number, deleted, &version))
        return false;
    out->version = *version;
    return registry_schema(call, &(struct schema_key){.id = version->id}, &out->schema);
}

bool registry_version_with(struct registry_call *call, const char *subject, json_t *properties,
                           bool deleted, struct registry_entry *out)
{
    struct meta_subject found;
    if (!registry_subject(call, subject, deleted, &found))
        return false;
    for (size_t i = found.versions.count; i-- > 0;) {
        out->version = found.versions.items[i];
        if (out->version.deleted && !deleted)
            continue;
        struct arena arena = {0};
        if (!meta_read_schema(call->meta, out->version.id, NULL, &arena, &out->schema,
                              &call->err)) {
            arena_free(&arena);
            return false;
        }
        if (out->schema.id != 0 && metadata_has(out->schema.metadata, properties)) {
            arena_adopt(call->arena, &arena);
            return true;
        }
        arena_free(&arena);
    }
    return REFUSE(call, REGISTRY_NO_SCHEMA, "Schema not found");
}

static bool follow_link(void *context, const struct meta_link *link, struct meta_schema *out,
                        struct error *err)
{
    return registry_schema(context, &(struct schema_key){.id = link->id}, out);
}

bool registry_source(struct registry_call *call, const struct meta_schema *schema,
                     struct schema_source *out)
{
    return closure_gather(schema, follow_link, call, call->arena, out, &call->err);
}

bool registry_print(struct registry_call *call, const struct meta_schema *schema,
                    enum schema_form form, struct slice *out)
{
    struct schema_source source;
    struct writer_schema *parsed;
    if (!registry_source(call, schema, &source) ||
        !writer_schema_parse(&source, &parsed, &call->err))
        return false;
    *out = writer_schema_print(parsed, form, call->arena);
    writer_schema_free(parsed);
    return true;
}

struct deletion {
    int32_t number;
    bool permanent;
    struct meta_versions deleted;
};

static bool delete_range(struct attempt *attempt, int32_t first, int32_t last, bool permanent)
{
    struct registry_call *call = attempt->call;
    return attempt_settle(attempt, meta_delete_versions(call->meta, attempt_change(attempt), first,
                                                        last, permanent, &call->err));
}

static bool delete_subject(struct attempt *attempt, void *context)
{
    struct deletion *deletion = context;
    struct registry_call *call = attempt->call;
    const struct meta_subject *subject = &attempt->subject;
    bool live = subject_find(subject, SCHEMA_LATEST_VERSION, false) != NULL;
    if (!subject_require(call, subject, true))
        return false;
    if (!live && !deletion->permanent)
        return REFUSE(call, REGISTRY_SUBJECT_DELETED,
                      "subject \"%s\" was soft deleted already; permanent=true removes it for good",
                      subject->name);
    if (!attempt_check_writable(attempt))
        return false;
    if (live && deletion->permanent)
        return REFUSE(call, REGISTRY_SUBJECT_NOT_DELETED,
                      "subject \"%s\" must be soft deleted first, without permanent=true",
                      subject->name);
    struct meta_versions *deleted = &deletion->deleted;
    *deleted = (struct meta_versions){
        .items = arena_alloc(call->arena, subject->versions.count, sizeof *deleted->items)};
    for (size_t i = 0; i < subject->versions.count; i++)
        if (subject->versions.items[i].deleted == deletion->permanent)
            deleted->items[deleted->count++] = subject->versions.items[i];
    return delete_range(attempt, 1, INT32_MAX, deletion->permanent);
}

bool registry_delete_subject(struct registry_call *call, const char *subject, bool permanent,
                             struct meta_versions *deleted)
{
    struct deletion deletion = {.permanent = permanent};
    bool ok = attempt_run(call, subject, delete_subject, &deletion);
    *deleted = deletion.deleted;
    return ok;
}

static bool delete_version(struct attempt *attempt, void *context)
{
    struct deletion *deletion = context;
    struct registry_call *call = attempt->call;
    const struct meta_version *version;
    if (!subject_require_version(call, &attempt->subject, deletion->number, true, &version))
        return false;
    if (version->deleted && !deletion->permanent)
        return REFUSE(call, REGISTRY_VERSION_DELETED,
                      "version %d of subject \"%s\" was soft deleted already; permanent=true "
                      "removes it for good",
                      version->number, version->subject);
    if (!attempt_check_writable(attempt))
        return false;
    if (!version->deleted && deletion->permanent)
        return REFUSE(call, REGISTRY_VERSION_NOT_DELETED,
                      "version %d of subject \"%s\" must be soft deleted first, without "
                      "permanent=true",
                      version->number, version->subject);
    if (!delete_range(attempt, version->number, version->number, deletion->permanent))
        return false;
    deletion->number = version->number;
    return true;
}

bool registry_delete_version(struct registry_call *call, const char *subject, int32_t number,
                             bool permanent, int32_t *deleted)
{
    struct deletion deletion = {.number = number, .permanent = permanent};
    bool ok = attempt_run(call, subject, delete_version, &deletion);
    *deleted = deletion.number;
    return ok;
}
