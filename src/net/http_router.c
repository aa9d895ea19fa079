#include "net/http_router.h"

#include "base/text.h"

void http_router_add(struct http_router *router, const struct http_route *routes, size_t count,
                     void *context)
{
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&router->bindings, (struct http_binding){&routes[i], context});
}

void http_router_free(struct http_router *router)
{
    VEC_FREE(&router->bindings);
}

static void bind_parameter(struct http_request *request, struct slice name, struct slice raw)
{
    /* The whole path decodes, so each part between slashes does. */
    struct http_pair pair = {arena_text(&request->arena, name), http_request_decode(request, raw)};
    ASSERT(pair.value != NULL);
    VEC_PUSH(&request->parameters, pair);
}

/* The path is split before it is decoded, so an encoded slash stays inside its parameter. */
static bool match_path(const char *pattern, struct http_request *request, bool bind)
{
    static const char rest_mark[] = "...}";
    struct slice path = http_request_raw_path(request);
    for (struct slice wanted = slice_of_text(pattern); wanted.data;) {
        struct slice word = text_split(&wanted, '/');
        if (memmem(word.data, word.size, rest_mark, strlen(rest_mark))) {
            if (bind)
                bind_parameter(request, slice_part(word, 1, word.size - 1 - strlen(rest_mark)),
                               path);
            return true;
        }
        if (path.data == NULL)
            return false;
        struct slice segment = text_split(&path, '/');
        bool is_parameter = slice_starts_with(word, SLICE_LITERAL("{"));
        if (is_parameter ? segment.size == 0 : !slice_equal(word, segment))
            return false;
        if (is_parameter && bind)
            bind_parameter(request, slice_part(word, 1, word.size - 2), segment);
    }
    return path.data == NULL;
}

static bool match_method(const char *served, const char *method)
{
    return strcmp(served, method) == 0 || strcmp(served, HTTP_ANY_METHOD) == 0 ||
           (strcmp(served, "GET") == 0 && strcmp(method, "HEAD") == 0);
}

static void refuse(const struct http_router *router, struct http_request *request)
{
    struct buf allowed = {0};
    for (size_t i = 0; i < router->bindings.count; i++) {
        const struct http_route *route = router->bindings.items[i].route;
        if (match_path(route->pattern, request, false) &&
            strstr(buf_text(&allowed), route->method) == NULL)
            buf_printf(&allowed, "%s%s", allowed.size > 0 ? ", " : "", route->method);
    }
    struct error err;
    if (allowed.size == 0) {
        error_set(&err, ERROR_NOT_FOUND, "there is nothing at %s", request->path);
        http_respond_error(request, 404, &err);
    } else {
        error_set(&err, ERROR_INVALID, "%s does not take %s", request->path, request->method);
        error_hint(&err, "use %s", buf_text(&allowed));
        http_response_header(request, "Allow", buf_text(&allowed));
        http_respond_error(request, 405, &err);
    }
    buf_free(&allowed);
}

const struct http_binding *http_router_find(const struct http_router *router,
                                            struct http_request *request)
{
    for (size_t i = 0; i < router->bindings.count; i++) {
        const struct http_route *route = router->bindings.items[i].route;
        if (match_method(route->method, request->method) &&
            match_path(route->pattern, request, false)) {
            match_path(route->pattern, request, true);
            return &router->bindings.items[i];
        }
    }
    refuse(router, request);
    return NULL;
}
