#include "schema/remote.h"

#include "base/logging.h"
#include "base/thread.h"
#include "base/utf8.h"
#include "net/http_client.h"
#include "schema/limits.h"
#include "schema/registry.h"

#include <errno.h>
#include <unistd.h>

#define QUOTED_BYTES_MAX 160 /* of the registry's own message */

struct remote {
    struct arena arena;
    struct http_base base;
    struct external_options options;
    const struct clock *clock;
    atomic_bool stopped;

    pthread_mutex_t lock;
    struct error fault; /* the last failure, until there is an answer */
    int64_t paused_until_ms;
    bool probing;

    /* A registry that denies one thing may well grant others, so only that thing is paused. */
    char *denied_target;
    struct error denial;
    int64_t denied_until_ms;
};

static bool check_options(struct remote *remote, struct error *err)
{
    const struct external_options *options = &remote->options;
    struct http_base *base = &remote->base;
    if (!http_base_parse(options->url, &remote->arena, base, err))
        return false;
    base->user = options->user ? options->user : base->user;
    base->password = options->password ? options->password : base->password;
    if (base->password && base->user == NULL)
        return FAIL(err, ERROR_INVALID, "it has a password but no user");
    return options->ca_path == NULL || access(options->ca_path, R_OK) == 0 ||
           FAIL_SYSTEM(err, errno, "reading the certificates in \"%s\"", options->ca_path);
}

bool remote_open(const struct external_options *options, const struct clock *clock,
                 struct remote **out, struct error *err)
{
    struct remote *remote = mem_zeroed(1, sizeof *remote);
    remote->options = *options;
    remote->clock = clock;
    pthread_mutex_init(&remote->lock, NULL);
    if (!check_options(remote, err)) {
        error_wrap(err, "the external schema registry");
        remote_close(remote);
        return false;
    }
    *out = remote;
    return true;
}

void remote_stop(struct remote *remote)
{
    remote->stopped = true;
}

void remote_close(struct remote *remote)
{
    pthread_mutex_destroy(&remote->lock);
    arena_free(&remote->arena);
    free(remote->denied_target);
    free(remote);
}

const char *remote_url(const struct remote *remote)
{
    return remote->base.url;
}

struct answer {
    int status;
    json_t *body; /* NULL unless it is JSON */
    json_int_t code;
};

static bool fetch(struct remote *remote, const char *target, struct answer *out, struct error *err)
{
    char *url = mem_format("%s%s", remote->base.url, target);
    struct http_call call = {
        .method = "GET",
        .url = url,
        .timeout_ms = remote->options.timeout_ms,
        .reply_bytes_max = EXTERNAL_REPLY_BYTES_MAX,
        .user = remote->base.user,
        .password = remote->base.password,
        .ca_path = remote->options.ca_path,
        .cancelled = &remote->stopped,
    };
    struct http_reply reply;
    bool ok = http_client_call(&call, &reply, err);
    struct slice body = buf_slice(&reply.body);
    *out = (struct answer){.status = reply.status};
    if (ok)
        out->body = json_loadb((const char *)body.data, body.size, 0, NULL);
    out->code = json_integer_value(json_object_get(out->body, "error_code"));
    buf_free(&reply.body);
    free(url);
    return ok;
}

/* NULL after any failure. */
static json_t *fetch_quietly(struct remote *remote, const char *target)
{
    struct answer answer;
    struct error ignored;
    if (fetch(remote, target, &answer, &ignored) && answer.status == 200)
        return answer.body;
    json_decref(answer.body);
    return NULL;
}

/* A registry that is older than GUIDs says a bare 404 of their path, as a broken proxy would. Any
 * value that starts with a 1 asks for a GUID, and must not hold up its table for ever. So this
 * looks for proof: a version that comes without a GUID, or no subject at all. */
static bool has_no_guids(struct remote *remote)
{
    json_t *subjects = fetch_quietly(remote, "/subjects?limit=1");
    const char *subject = json_string_value(json_array_get(subjects, 0));
    struct buf target = {0};
    buf_put_text(&target, "/subjects");
    if (subject) {
        buf_put_byte(&target, '/');
        http_put_encoded(&target, slice_of_text(subject));
    }
    buf_put_text(&target, subject ? "/versions/latest" : "?limit=1&deleted=true");
    json_t *proof = json_is_array(subjects) ? fetch_quietly(remote, buf_text(&target)) : NULL;
    bool none = subject ? json_is_string(json_object_get(proof, "schema")) &&
                              json_object_get(proof, "guid") == NULL
                        : json_is_array(proof) && json_array_size(proof) == 0;
    json_decref(proof);
    json_decref(subjects);
    buf_free(&target);
    return none;
}

static void explain(const struct answer *answer, const char *target, struct error *err)
{
    const char *message = json_string_value(json_object_get(answer->body, "message"));
    struct slice quoted = utf8_truncate(slice_of_text(message ? message : ""), QUOTED_BYTES_MAX);
    int status = answer->status;
    if (status == 401 || status == 403) {
        error_set(err, answer->code / 100 == 403 ? ERROR_FORBIDDEN : ERROR_UNAVAILABLE,
                  "%s is denied, with HTTP status %d", target, status);
        error_hint(err, "check registry.user and registry.password, and what that user may read");
    } else if (status >= 500 || (status != 200 && answer->code != 0)) {
        error_set(err, ERROR_UNAVAILABLE, "%s gave HTTP status %d%s%.*s", target, status,
                  message ? ": " : "", SLICE_PRINT(quoted));
    } else {
        error_set(err, ERROR_UNAVAILABLE,
                  "%s gave HTTP status %d, with a reply that is not a schema registry's", target,
                  status);
        error_hint(err, "check the URL, and any proxy on the way");
    }
}

/* True if the registry answered, in which case `*out` is NULL for what it does not have. */
static bool ask(struct remote *remote, const struct remote_request *request, json_t **out,
                struct error *err)
{
    struct answer answer;
    *out = NULL;
    if (!fetch(remote, request->target, &answer, err))
        return false;
    if (answer.status == 200 && request->suits(answer.body)) {
        *out = answer.body;
        return true;
    }
    bool absent = answer.status == 404 &&
                  ((answer.code >= REGISTRY_NO_SUBJECT && answer.code <= REGISTRY_NO_SCHEMA) ||
                   (request->by_guid && has_no_guids(remote)));
    if (!absent)
        explain(&answer, request->target, err);
    json_decref(answer.body);
    return absent;
}

static bool admit(struct remote *remote, const char *target, bool *probe, struct error *err)
{
    pthread_mutex_lock(&remote->lock);
    if (remote->denied_target && strcmp(remote->denied_target, target) == 0 &&
        clock_steady_ms(remote->clock) < remote->denied_until_ms) {
        *err = remote->denial;
        pthread_mutex_unlock(&remote->lock);
        return false;
    }
    bool down = remote->fault.code != ERROR_NONE;
    *probe = down && !remote->probing && clock_steady_ms(remote->clock) >= remote->paused_until_ms;
    if (*probe)
        remote->probing = true;
    else if (down)
        *err = remote->fault;
    pthread_mutex_unlock(&remote->lock);
    return !down || *probe;
}

/* `fault` is NULL after an answer. */
static void record(struct remote *remote, bool probe, const struct error *fault)
{
    pthread_mutex_lock(&remote->lock);
    bool was_down = remote->fault.code != ERROR_NONE;
    remote->fault = fault ? *fault : (struct error){0};
    remote->paused_until_ms = clock_steady_ms(remote->clock) + EXTERNAL_PAUSE_MS;
    if (probe)
        remote->probing = false;
    pthread_mutex_unlock(&remote->lock);
    if (remote->options.quiet)
        return;
    if (fault && !was_down)
        logging_error(fault, "conversion waits");
    else if (!fault && was_down)
        logging_info("the schema registry at %s answers again", remote->base.url);
}

static void record_denial(struct remote *remote, const char *target, const struct error *denial)
{
    pthread_mutex_lock(&remote->lock);
    free(remote->denied_target);
    remote->denied_target = mem_copy_text(target);
    remote->denial = *denial;
    remote->denied_until_ms = clock_steady_ms(remote->clock) + EXTERNAL_PAUSE_MS;
    pthread_mutex_unlock(&remote->lock);
}

bool remote_get(struct remote *remote, const struct remote_request *request, json_t **out,
                struct error *err)
{
    bool probe = false;
    if (!remote->stopped && !admit(remote, request->target, &probe, err))
        return false;
    if (!remote->stopped && ask(remote, request, out, err)) {
        record(remote, probe, NULL);
        return *out ||
               FAIL(err, ERROR_NOT_FOUND, "the registry has nothing at %s", request->target);
    }
    if (remote->stopped)
        return FAIL(err, ERROR_UNAVAILABLE, "the server is stopping");
    bool denied = err->code == ERROR_FORBIDDEN;
    err->code = ERROR_UNAVAILABLE;
    error_wrap(err, "the schema registry at %s is unavailable", remote->base.url);
    if (err->hint[0] == 0)
        error_hint(err, "conversion resumes by itself once the registry answers");
    if (denied)
        record_denial(remote, request->target, err);
    record(remote, probe, denied ? NULL : err);
    return false;
}
