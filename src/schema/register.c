/* Registering a schema, looking it up, and testing it. */
#include "schema/annotations.h"
#include "schema/compatibility.h"

struct request {
    const struct registry_proposal *proposal;
    bool (*work)(struct attempt *attempt, struct request *request, struct candidate *candidate);
    bool deleted;
    int32_t against;
    struct registry_entry *out;
};

static bool with_candidate(struct attempt *attempt, void *context)
{
    struct request *request = context;
    struct candidate candidate;
    bool ok = candidate_open(attempt, request->proposal, &candidate) &&
              request->work(attempt, request, &candidate);
    candidate_close(&candidate);
    return ok;
}

static bool config_annotates(json_t *config)
{
    return json_object_get(config, "defaultMetadata") ||
           json_object_get(config, "overrideMetadata") ||
           json_object_get(config, "defaultRuleSet") || json_object_get(config, "overrideRuleSet");
}

static bool check_mode(struct attempt *attempt, const struct registry_proposal *proposal)
{
    if (!attempt_check_writable(attempt))
        return false;
    if (attempt->mode == MODE_IMPORT)
        return proposal->id != 0 ||
               REFUSE(attempt->call, REGISTRY_NOT_PERMITTED,
                      "subject \"%s\" is in import mode, where a schema needs its \"id\"",
                      proposal->subject);
    return proposal->id == 0 ||
           REFUSE(attempt->call, REGISTRY_NOT_PERMITTED,
                  "subject \"%s\" is not in import mode, so a schema cannot bring its \"id\"",
                  proposal->subject);
}

static bool choose_number(struct attempt *attempt, int32_t wanted, int32_t *out)
{
    struct registry_call *call = attempt->call;
    const struct meta_subject *subject = &attempt->subject;
    size_t count = subject->versions.count;
    int64_t next = count == 0 ? 1 : (int64_t)subject->versions.items[count - 1].number + 1;
    if (count >= SUBJECT_VERSIONS_MAX || (wanted <= 0 && next > INT32_MAX))
        return REFUSE(call, REGISTRY_NOT_PERMITTED,
                      "subject \"%s\" is full: it may have %d versions, numbered up to %d; delete "
                      "some permanently",
                      subject->name, SUBJECT_VERSIONS_MAX, INT32_MAX);
    *out = wanted > 0 ? wanted : (int32_t)next;
    if (attempt->mode != MODE_IMPORT && *out != next)
        return REFUSE(call, REGISTRY_BAD_SCHEMA,
                      "the next version of subject \"%s\" is %lld, not %d", subject->name,
                      (long long)next, wanted);
    return subject_find(subject, *out, false) == NULL ||
           REFUSE(call, REGISTRY_NOT_PERMITTED,
                  "version %d of subject \"%s\" is another schema; delete it first", *out,
                  subject->name);
}

/* An import can replace a deleted version, and can refer to one. */
static bool check_acyclic(struct attempt *attempt, const struct meta_schema *schema, int32_t number)
{
    for (size_t i = 0; i < schema->link_count; i++) {
        const struct meta_link *link = &schema->links[i];
        if (link->version == number && strcmp(link->subject, attempt->subject.name) == 0)
            return REFUSE(attempt->call, REGISTRY_BAD_SCHEMA,
                          "invalid schema: reference \"%s\" leads to the version itself",
                          link->name);
    }
    return true;
}

static bool check_compatible(struct attempt *attempt, const struct candidate *candidate, bool force)
{
    struct registry_call *call = attempt->call;
    if (!force && !compatibility_check_level(attempt, candidate, NULL))
        return false;
    if (call->reason_count == 0 && !compatibility_check_table(attempt, candidate))
        return false;
    return call->reason_count == 0 ||
           REFUSE(call, REGISTRY_INCOMPATIBLE, "the schema is incompatible with subject \"%s\"",
                  attempt->subject.name);
}

static bool add_version(struct attempt *attempt, const struct registry_proposal *proposal,
                        struct candidate *candidate, struct registry_entry *out)
{
    struct registry_call *call = attempt->call;
    struct meta_schema *schema = &candidate->schema;
    bool importing = attempt->mode == MODE_IMPORT;
    int32_t number;
    if (!candidate_check_new(attempt, candidate) ||
        !choose_number(attempt, proposal->version, &number) ||
        !check_acyclic(attempt, schema, number) ||
        (!importing && !check_compatible(attempt, candidate, proposal->force)))
        return false;
    if (!importing && (proposal->version != 0 || candidate->inherits_pin ||
                       metadata_property(schema->metadata, METADATA_VERSION, call->arena)))
        schema->metadata = metadata_with(schema->metadata, METADATA_VERSION,
                                         arena_format(call->arena, "%d", number), call->arena);

    /* An imported text is as its registry printed it, and records may carry that one's GUID. */
    bool guid_given = importing && proposal->guid;
    schema->id = proposal->id;
    schema->guid = guid_given
                       ? *proposal->guid
                       : candidate_guid(schema, importing ? candidate->given_text : schema->text);
    int64_t time_ms = clock_wall_ms(call->clock);
    if (!attempt_settle(attempt, meta_add_version(call->meta, attempt_change(attempt), number,
                                                  time_ms, schema, guid_given, &call->err)))
        return false;
    *out = (struct registry_entry){{proposal->subject, number, schema->id, schema->digest, time_ms,
                                    .has_links = schema->link_count > 0},
                                   *schema};
    return true;
}

/* What is there already is given back in any mode, so that producers go on in a read-only one. */
static bool register_candidate(struct attempt *attempt, struct request *request,
                               struct candidate *candidate)
{
    const struct registry_proposal *proposal = request->proposal;
    struct registry_entry *out = request->out;
    struct meta_version wanted = {.id = proposal->id, .number = proposal->version};
    const struct meta_version *latest =
        subject_find(&attempt->subject, SCHEMA_LATEST_VERSION, false);
    if (latest && wanted.number == SCHEMA_LATEST_VERSION)
        wanted.number = latest->number;
    bool importing = attempt->mode == MODE_IMPORT;
    out->schema.id = 0;
    if ((importing || !config_annotates(attempt->config)) &&
        !candidate_find(attempt, candidate, wanted, out))
        return false;
    if (out->schema.id == 0 && !importing &&
        (!candidate_inherit(attempt, proposal, candidate) ||
         !candidate_find(attempt, candidate, wanted, out)))
        return false;
    if (out->schema.id == 0 && !importing &&
        !candidate_find_resolved(attempt, candidate, wanted, out))
        return false;
    return out->schema.id != 0 ||
           (check_mode(attempt, proposal) && add_version(attempt, proposal, candidate, out));
}

bool registry_register(struct registry_call *call, const struct registry_proposal *proposal,
                       struct registry_entry *out)
{
    struct request request = {.proposal = proposal, .work = register_candidate, .out = out};
    return attempt_run(call, proposal->subject, with_candidate, &request);
}

static bool look_up_candidate(struct attempt *attempt, struct request *request,
                              struct candidate *candidate)
{
    struct meta_version wanted = {.deleted = request->deleted};
    struct registry_entry *out = request->out;
    if (!candidate_find(attempt, candidate, wanted, out))
        return false;
    if (out->schema.id == 0 && (!candidate_inherit(attempt, request->proposal, candidate) ||
                                !candidate_find(attempt, candidate, wanted, out)))
        return false;
    if (out->schema.id == 0 && !candidate_find_resolved(attempt, candidate, wanted, out))
        return false;
    return out->schema.id != 0 ||
           (subject_require(attempt->call, &attempt->subject, request->deleted) &&
            REFUSE(attempt->call, REGISTRY_NO_SCHEMA, "Schema not found"));
}

bool registry_look_up(struct registry_call *call, const struct registry_proposal *proposal,
                      bool deleted, struct registry_entry *out)
{
    struct request request = {
        .proposal = proposal, .work = look_up_candidate, .deleted = deleted, .out = out};
    return attempt_run(call, proposal->subject, with_candidate, &request);
}

static bool test_candidate(struct attempt *attempt, struct request *request,
                           struct candidate *candidate)
{
    struct registry_call *call = attempt->call;
    const struct meta_version *only = subject_find(&attempt->subject, request->against, false);
    if (request->against > 0 && only == NULL)
        return REFUSE(call, REGISTRY_NO_VERSION, "Version %d not found.", request->against);
    return candidate_check_new(attempt, candidate) &&
           candidate_inherit(attempt, request->proposal, candidate) &&
           compatibility_check_level(attempt, candidate, only) &&
           (call->reason_count > 0 || compatibility_check_table(attempt, candidate));
}

bool registry_test(struct registry_call *call, const struct registry_proposal *proposal,
                   int32_t against)
{
    struct request request = {.proposal = proposal, .work = test_candidate, .against = against};
    return attempt_run(call, proposal->subject, with_candidate, &request);
}
