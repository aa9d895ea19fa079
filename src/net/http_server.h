/* The HTTP server. One thread polls the connections and never blocks; handlers run on a pool and
 * may. What it refuses by itself (no such route, a body too large, a foreign web page) is answered
 * as http_respond_error() would. */
#pragma once

#include "base/pool.h"
#include "net/http_request.h"

#define HTTP_CONNECTIONS_MAX 1000
#define HTTP_HEADER_BYTES_MAX (32 * KIB) /* the request line and the headers together */
#define HTTP_BODY_BYTES_MAX (4 * MIB)
#define HTTP_BODIES_BYTES_MAX (64 * MIB) /* of all requests in progress together */
#define HTTP_IDLE_SECONDS_MAX 120
#define HTTP_STREAM_PIECE_BYTES (256 * KIB) /* what a connection holds of a streamed body */
#define HTTP_CLOSE_GRACE_MS 1000            /* for clients to take their responses */

/* A route for refusals: it serves any method, and the request's body is dropped. */
#define HTTP_ANY_METHOD "*"

struct http_server;

/* Runs on the pool, and responds exactly once before it returns. */
typedef void http_handler(void *context, struct http_request *request);

/* In a pattern such as "/api/topics/{name}", "{name}" matches one segment that is not empty, and a
 * last segment "{name...}" matches all the rest, even nothing. The first route that matches wins.
 */
struct http_route {
    const char *method; /* "GET" serves HEAD too */
    const char *pattern;
    http_handler *handle;
};

struct http_server_options {
    int listener; /* a listening TCP socket, which the server owns from now on */
    struct pool *pool;
    const char *advertised_url; /* such as "https://tarn.example.com", or NULL; copied */
};

/* Serves nothing until http_server_start(). ERROR_INVALID for a bad advertised URL. */
MUST_USE bool http_server_open(const struct http_server_options *options, struct http_server **out,
                               struct error *err);

/* Before the start only. `routes` and `context` must outlive the server. */
void http_server_add_routes(struct http_server *server, const struct http_route *routes,
                            size_t count, void *context);

MUST_USE bool http_server_start(struct http_server *server, struct error *err);

/* Waits for the handlers that are running, and closes every connection. Call it before closing the
 * pool, or anything that handlers use. */
void http_server_close(struct http_server *server);
