#include "schema/candidate.h"

#include "base/md5.h"
#include "base/text.h"
#include "base/utf8.h"
#include "schema/annotations.h"
#include "schema/languages.h"

static void put_digest(struct buf *out, struct wide_hash digest)
{
    buf_put_le64(out, digest.low);
    buf_put_le64(out, digest.high);
}

static struct wide_hash take_digest(struct buf *bytes)
{
    struct wide_hash digest = hash_bytes_wide(0, buf_slice(bytes));
    buf_free(bytes);
    return digest;
}

/* The digest covers what the link leads to, since a subject that is deleted for good can come back
 * with another schema under the same version. */
static bool resolve_link(struct attempt *attempt, struct candidate *candidate,
                         struct meta_link *link, struct buf *identity)
{
    struct registry_call *call = attempt->call;
    struct arena arena = {0};
    struct meta_subject subject;
    const struct meta_version *target = NULL;
    bool ok = meta_read_subject(call->meta, link->subject, &arena, &subject, &call->err);
    if (ok)
        target = subject_find(&subject, link->version, true);
    if (target) {
        attempt_rely_on(attempt, &subject);
        if (target->deleted)
            candidate->deleted_link = link;
        link->version = target->number;
        link->id = target->id;
        buf_put_sized(identity, slice_of_text(link->name));
        buf_put_sized(identity, slice_of_text(link->subject));
        buf_put_zigzag(identity, link->version);
        put_digest(identity, target->digest);
    } else if (ok) {
        ok = REFUSE(call, REGISTRY_BAD_SCHEMA,
                    "invalid schema: reference \"%s\" leads to version %d of subject \"%s\", which "
                    "is not registered",
                    link->name, link->version, link->subject);
    }
    arena_free(&arena);
    return ok;
}

static bool parse_source(struct registry_call *call, const struct schema_source *source,
                         const char *context, struct writer_schema **out)
{
    struct writer_schema *parsed;
    if (writer_schema_parse(source, &parsed, &call->err)) {
        *out = parsed;
        return true;
    }
    call->code = call->err.code == ERROR_TOO_LARGE ? REGISTRY_TOO_LARGE : REGISTRY_BAD_SCHEMA;
    error_wrap(&call->err, "%s", context);
    return false;
}

/* What is parsed in the end is the printed text, since that is what tables will be given. */
static bool parse(struct attempt *attempt, bool normalize, struct candidate *candidate)
{
    struct registry_call *call = attempt->call;
    struct schema_source *source = &candidate->source;
    if (!registry_source(call, &candidate->schema, source)) {
        if (call->code == REGISTRY_NO_SCHEMA)
            attempt->change.outcome = META_STALE;
        return false;
    }
    struct writer_schema *given;
    source->accepted = true;
    if (!parse_source(call, source, "invalid schema", &given))
        return false;
    candidate->given_text = source->text;
    candidate->schema.text = source->text =
        writer_schema_print(given, normalize ? SCHEMA_NORMALIZED : SCHEMA_CANONICAL, call->arena);
    writer_schema_free(given);
    if (!utf8_valid(source->text))
        return REFUSE(call, REGISTRY_BAD_SCHEMA, "invalid schema: it holds text that is not UTF-8");
    return parse_source(call, source, "invalid schema, in the form in which it would be kept",
                        &candidate->parsed);
}

bool candidate_check_new(struct attempt *attempt, const struct candidate *candidate)
{
    const struct meta_link *deleted = candidate->deleted_link;
    if (attempt->mode == MODE_IMPORT)
        return true;
    if (deleted)
        return REFUSE(attempt->call, REGISTRY_BAD_SCHEMA,
                      "invalid schema: reference \"%s\" leads to version %d of subject \"%s\", "
                      "which is deleted",
                      deleted->name, deleted->version, deleted->subject);
    struct schema_source source = candidate->source;
    source.text = candidate->given_text;
    source.accepted = false;
    struct writer_schema *parsed = NULL;
    bool ok = parse_source(attempt->call, &source, "invalid schema", &parsed);
    writer_schema_free(parsed);
    return ok;
}

/* Takes both references. The digest leaves out the pinned version, as looking up does. */
static void annotate(struct candidate *candidate, json_t *metadata, json_t *rules,
                     struct arena *arena)
{
    struct meta_schema *schema = &candidate->schema;
    schema->metadata = annotation_text(metadata, arena);
    schema->rules = annotation_text(rules, arena);
    json_decref(metadata);
    json_decref(rules);
    struct buf identity = {0};
    put_digest(&identity, candidate->body_digest);
    buf_put_sized(&identity,
                  slice_of_text(metadata_with(schema->metadata, METADATA_VERSION, NULL, arena)));
    buf_put_text(&identity, schema->rules);
    schema->digest = take_digest(&identity);
}

static bool take_body(struct attempt *attempt, const struct registry_proposal *proposal,
                      struct meta_schema *schema)
{
    struct registry_call *call = attempt->call;
    if (text_trim(proposal->text).size == 0) {
        const struct meta_version *latest =
            subject_find(&attempt->subject, SCHEMA_LATEST_VERSION, false);
        struct registry_entry entry;
        if (latest == NULL)
            return REFUSE(call, REGISTRY_BAD_SCHEMA, "invalid schema: it is empty");
        if (!attempt_load(attempt, latest, &entry))
            return false;
        *schema = entry.schema;
        schema->id = 0;
        return true;
    }
    *schema = (struct meta_schema){
        .language = proposal->language,
        .text = proposal->text,
        .links = arena_alloc(call->arena, proposal->link_count, sizeof *schema->links),
        .link_count = proposal->link_count,
    };
    for (size_t i = 0; i < schema->link_count; i++)
        schema->links[i] = proposal->links[i];
    return true;
}

bool candidate_open(struct attempt *attempt, const struct registry_proposal *proposal,
                    struct candidate *out)
{
    struct registry_call *call = attempt->call;
    *out = (struct candidate){0};
    bool normalize =
        attempt->mode != MODE_IMPORT &&
        (proposal->normalize || json_is_true(json_object_get(attempt->config, "normalize")));
    struct buf identity = {0};
    bool ok = metadata_check(call, "metadata", proposal->metadata) &&
              rules_check(call, "ruleSet", proposal->rules) &&
              take_body(attempt, proposal, &out->schema);
    for (size_t i = 0; ok && i < out->schema.link_count; i++)
        ok = resolve_link(attempt, out, &out->schema.links[i], &identity);
    ok = ok && parse(attempt, normalize, out);
    if (ok) {
        buf_put_sized(&identity, SLICE_NULL);
        buf_put_zigzag(&identity, out->schema.language);
        buf_put_slice(&identity, out->schema.text);
        out->body_digest = take_digest(&identity);
        annotate(out, metadata_merge(NULL, proposal->metadata), rules_merge(NULL, proposal->rules),
                 call->arena);
    }
    buf_free(&identity);
    return ok;
}

void candidate_close(struct candidate *candidate)
{
    writer_schema_free(candidate->parsed);
}

static json_t *inherit(json_t *(*merge)(json_t *, json_t *), json_t *defaults, json_t *proposed,
                       const char *previous, json_t *overrides)
{
    json_t *own = proposed ? json_incref(proposed) : annotation_parse(previous);
    json_t *defaulted = merge(defaults, own);
    json_t *result = merge(defaulted, overrides);
    json_decref(defaulted);
    json_decref(own);
    return result;
}

bool candidate_inherit(struct attempt *attempt, const struct registry_proposal *proposal,
                       struct candidate *candidate)
{
    const struct meta_version *latest =
        subject_find(&attempt->subject, SCHEMA_LATEST_VERSION, false);
    struct registry_entry previous = {.schema = {.metadata = "", .rules = ""}};
    if (latest && !attempt_load(attempt, latest, &previous))
        return false;
    json_t *config = attempt->config;
    json_t *metadata =
        inherit(metadata_merge, json_object_get(config, "defaultMetadata"), proposal->metadata,
                previous.schema.metadata, json_object_get(config, "overrideMetadata"));
    json_t *rules = inherit(rules_merge, json_object_get(config, "defaultRuleSet"), proposal->rules,
                            previous.schema.rules, json_object_get(config, "overrideRuleSet"));
    if (proposal->metadata == NULL && metadata)
        json_object_del(json_object_get(metadata, "properties"), METADATA_VERSION);
    annotate(candidate, metadata_merge(metadata, NULL), rules, attempt->call->arena);
    json_decref(metadata);
    candidate->inherits_pin =
        proposal->metadata == NULL &&
        metadata_property(previous.schema.metadata, METADATA_VERSION, attempt->call->arena);
    return MAX(strlen(candidate->schema.metadata), strlen(candidate->schema.rules)) <=
               REGISTRY_ANNOTATION_BYTES_MAX ||
           REFUSE(attempt->call, REGISTRY_TOO_LARGE,
                  "with the config's, the metadata or the rule set is past the limit of %zu bytes",
                  REGISTRY_ANNOTATION_BYTES_MAX);
}

static void put_texts(struct buf *out, json_t *value)
{
    if (json_is_string(value))
        buf_put_text(out, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        put_texts(out, json_array_get(value, i));
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member)
    {
        buf_put_text(out, key);
        put_texts(out, member);
    }
}

struct uuid candidate_guid(const struct meta_schema *schema, struct slice text)
{
    struct buf bytes = {0};
    buf_put_slice(&bytes, text);
    for (size_t i = 0; i < schema->link_count; i++) {
        buf_put_text(&bytes, schema->links[i].name);
        buf_put_text(&bytes, schema->links[i].subject);
        buf_put_be32(&bytes, (uint32_t)schema->links[i].version);
    }
    json_t *metadata = annotation_parse(schema->metadata);
    if (metadata) {
        buf_put_byte(&bytes, 1);
        put_texts(&bytes, json_object_get(metadata, "tags"));
        put_texts(&bytes, json_object_get(metadata, "properties"));
        put_texts(&bytes, json_object_get(metadata, "sensitive"));
    }
    json_decref(metadata);
    buf_put_text(&bytes, schema->rules);
    struct uuid guid;
    md5_digest(buf_slice(&bytes), guid.bytes);
    buf_free(&bytes);
    return guid;
}
