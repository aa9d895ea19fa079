#include "schema/attempt.h"

void attempt_rely_on(struct attempt *attempt, const struct meta_subject *subject)
{
    VEC_PUSH(&attempt->premises, (struct meta_premise){subject->name, subject->revision});
}

static bool read_subject(struct attempt *attempt, const char *name, struct meta_subject *out)
{
    struct registry_call *call = attempt->call;
    if (!meta_read_subject(call->meta, name, call->arena, out, &call->err))
        return false;
    attempt_rely_on(attempt, out);
    return true;
}

static bool attempt_once(struct attempt *attempt, const char *subject, attempt_step *step,
                         void *context)
{
    bool ok = read_subject(attempt, META_GLOBAL_SUBJECT, &attempt->global) &&
              read_subject(attempt, subject, &attempt->subject);
    if (ok) {
        attempt->mode = mode_in_force(&attempt->global, &attempt->subject);
        attempt->config = config_in_force(&attempt->global, &attempt->subject);
        ok = step(attempt, context);
    }
    json_decref(attempt->config);
    VEC_FREE(&attempt->premises);
    return ok;
}

/* The memory of an attempt that is thrown away goes with it. */
bool attempt_run(struct registry_call *call, const char *subject, attempt_step *step, void *context)
{
    struct arena *results = call->arena;
    for (int count = 0; count < REGISTRY_ATTEMPTS_MAX; count++) {
        struct arena arena = {0};
        struct attempt attempt = {.call = call};
        call->arena = &arena;
        call->code = 0;
        call->reason_count = 0;
        bool ok = attempt_once(&attempt, subject, step, context);
        call->arena = results;
        if (attempt.change.outcome != META_STALE) {
            arena_adopt(results, &arena);
            return ok;
        }
        arena_free(&arena);
    }
    call->reason_count = 0;
    return REFUSE(call, REGISTRY_TIMED_OUT, "other changes to subject \"%s\" kept coming first",
                  subject);
}

struct meta_change *attempt_change(struct attempt *attempt)
{
    attempt->change = (struct meta_change){
        .subject = attempt->subject.name,
        .premises = attempt->premises.items,
        .premise_count = attempt->premises.count,
    };
    return &attempt->change;
}

bool attempt_settle(struct attempt *attempt, bool stored)
{
    struct registry_call *call = attempt->call;
    struct meta_change *change = &attempt->change;
    if (!stored) {
        change->outcome = META_DONE; /* what failed is not tried again */
        return false;
    }
    switch (change->outcome) {
    case META_DONE:
        return true;
    case META_STALE:
        return false;
    case META_REFERENCED:
        return REFUSE(call, REGISTRY_REFERENCED,
                      "schema %d refers to what would be deleted of subject \"%s\"; delete its "
                      "versions first",
                      change->culprit, change->subject);
    case META_ID_TAKEN:
        return REFUSE(call, REGISTRY_NOT_PERMITTED,
                      "the id or the GUID is that of schema %d, which is or was another one",
                      change->culprit);
    case META_NO_MORE_IDS:
        return REFUSE(call, REGISTRY_NOT_PERMITTED,
                      "id %d is taken, and there is no higher one; import the schema with an id",
                      INT32_MAX);
    default:
        return REFUSE(call, REGISTRY_NOT_PERMITTED,
                      "cannot import, since there are subjects already; force=true overrides this");
    }
}

bool attempt_check_writable(struct attempt *attempt)
{
    const char *name = attempt->subject.name;
    if (attempt->mode != MODE_READONLY && attempt->mode != MODE_READONLY_OVERRIDE)
        return true;
    if (name[0] == 0)
        return REFUSE(attempt->call, REGISTRY_NOT_PERMITTED, "the registry is in read-only mode");
    return REFUSE(attempt->call, REGISTRY_NOT_PERMITTED, "subject \"%s\" is in read-only mode",
                  name);
}

bool attempt_load(struct attempt *attempt, const struct meta_version *version,
                  struct registry_entry *out)
{
    out->version = *version;
    if (registry_schema(attempt->call, &(struct schema_key){.id = version->id}, &out->schema))
        return true;
    if (attempt->call->code == REGISTRY_NO_SCHEMA)
        attempt->change.outcome = META_STALE; /* it was deleted since the subject was read */
    return false;
}
