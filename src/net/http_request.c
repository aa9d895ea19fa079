#include "net/http_exchange.h"

#include "base/text.h"
#include "base/utf8.h"
#include "net/http_text.h"

#include <strings.h>

static const char *find(const http_pairs *pairs, const char *name,
                        int (*compare)(const char *, const char *))
{
    for (size_t i = 0; i < pairs->count; i++) {
        if (compare(pairs->items[i].name, name) == 0)
            return pairs->items[i].value;
    }
    return NULL;
}

const char *http_request_method(const struct http_request *request)
{
    return request->method;
}

const char *http_request_path(const struct http_request *request)
{
    return request->path;
}

const char *http_request_target(const struct http_request *request)
{
    return request->target;
}

const char *http_request_parameter(const struct http_request *request, const char *name)
{
    const char *value = find(&request->parameters, name, strcmp);
    ASSERT(value != NULL);
    return value;
}

const char *http_request_query(const struct http_request *request, const char *name)
{
    return find(&request->query, name, strcmp);
}

const char *http_request_query_at(const struct http_request *request, const char *name,
                                  size_t index)
{
    for (size_t i = 0; i < request->query.count; i++) {
        if (strcmp(request->query.items[i].name, name) == 0 && index-- == 0)
            return request->query.items[i].value;
    }
    return NULL;
}

const char *http_request_header(const struct http_request *request, const char *name)
{
    return find(&request->headers, name, strcasecmp);
}

struct slice http_request_body(const struct http_request *request)
{
    return buf_slice(&request->body);
}

bool http_request_json(const struct http_request *request, json_t **out, struct error *err)
{
    struct slice body = http_request_body(request);
    json_error_t fault;
    *out = json_loadb((const char *)body.data, body.size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY,
                      &fault);
    if (*out == NULL)
        return FAIL(err, ERROR_INVALID, "the body is not JSON: %s, at line %d, column %d",
                    fault.text, fault.line, fault.column);
    if (json_is_object(*out))
        return true;
    json_decref(*out);
    *out = NULL;
    return FAIL(err, ERROR_INVALID, "the body is not a JSON object");
}

const char *http_request_base_url(const struct http_request *request)
{
    return request->base_url;
}

struct arena *http_request_arena(struct http_request *request)
{
    return &request->arena;
}

struct slice http_request_raw_path(const struct http_request *request)
{
    return slice_of(request->target, strcspn(request->target, "?"));
}

const char *http_request_decode(struct http_request *request, struct slice text)
{
    struct buf decoded = {0};
    bool ok = http_put_decoded(&decoded, text) && utf8_valid(buf_slice(&decoded)) &&
              strlen(buf_text(&decoded)) == decoded.size;
    const char *result = ok ? arena_text(&request->arena, buf_slice(&decoded)) : NULL;
    buf_free(&decoded);
    return result;
}

static bool parse_query(struct http_request *request, const char *text)
{
    char *spaced = arena_text(&request->arena, slice_of_text(text));
    for (char *plus = strchr(spaced, '+'); plus; plus = strchr(plus, '+'))
        *plus = ' ';
    for (struct slice rest = slice_of_text(spaced); rest.data;) {
        struct slice value = text_split(&rest, '&');
        struct slice name = text_split(&value, '=');
        struct http_pair pair = {http_request_decode(request, name),
                                 http_request_decode(request, value)};
        if (pair.name == NULL || pair.value == NULL)
            return false;
        VEC_PUSH(&request->query, pair);
    }
    return true;
}

bool http_request_parse_target(struct http_request *request, struct error *err)
{
    const char *query = strchr(request->target, '?');
    request->path = http_request_decode(request, http_request_raw_path(request));
    if (request->path == NULL || (query && !parse_query(request, query + 1)))
        return FAIL(err, ERROR_INVALID, "the URL is not percent-encoded UTF-8 without NULs: %s",
                    request->target);
    return true;
}

void http_request_free(struct http_request *request)
{
    http_response_free(&request->response);
    VEC_FREE(&request->headers);
    VEC_FREE(&request->query);
    VEC_FREE(&request->parameters);
    buf_free(&request->body);
    arena_free(&request->arena);
}
