/* Finds the handler of a request. A zeroed struct has no routes. Private to the HTTP server. */
#pragma once

#include "net/http_exchange.h"

struct http_binding {
    const struct http_route *route;
    void *context;
};

struct http_router {
    VEC(struct http_binding) bindings;
};

void http_router_add(struct http_router *router, const struct http_route *routes, size_t count,
                     void *context);

/* Sets the request's parameters. Or it responds with 404 or 405, and returns NULL. */
const struct http_binding *http_router_find(const struct http_router *router,
                                            struct http_request *request);

void http_router_free(struct http_router *router);
