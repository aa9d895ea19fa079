/* What a handler sees of a request, and how it responds. Text that is returned lives as long as the
 * request. Parameters and query values are decoded, valid UTF-8, and free of NULs. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

#include <jansson.h>

struct http_request;

const char *http_request_method(const struct http_request *request);
const char *http_request_path(const struct http_request *request);

/* The path and the query as they were sent, which is what a signature covers. */
const char *http_request_target(const struct http_request *request);

/* A parameter of the route's pattern. */
const char *http_request_parameter(const struct http_request *request, const char *name);

/* NULL if it is absent, and "" for a name with no value. */
const char *http_request_query(const struct http_request *request, const char *name);

/* The same for a name that is repeated, counting from 0. */
const char *http_request_query_at(const struct http_request *request, const char *name,
                                  size_t index);

/* NULL if it is absent. The name's case does not matter. */
const char *http_request_header(const struct http_request *request, const char *name);

struct slice http_request_body(const struct http_request *request);

/* The body as a JSON object with no repeated key, for json_decref(), or ERROR_INVALID. */
MUST_USE bool http_request_json(const struct http_request *request, json_t **out,
                                struct error *err);

/* Where this client reaches the server, with no slash at the end: the advertised URL, or else
 * "http://" and the request's Host. */
const char *http_request_base_url(const struct http_request *request);

/* Freed when the response has been sent. */
struct arena *http_request_arena(struct http_request *request);

/* ---- Responding: any headers, then one of the http_respond functions. A HEAD request is answered
 * like a GET, and the server leaves the body out. ---- */

/* Copies both, which hold no line break. */
void http_response_header(struct http_request *request, const char *name, const char *value);

/* Takes the bytes and leaves `body` empty. */
void http_respond(struct http_request *request, int status, const char *content_type,
                  struct buf *body);

void http_respond_empty(struct http_request *request, int status);

/* Takes the reference to `body`. */
void http_respond_json(struct http_request *request, int status, json_t *body);

/* {"error": {"code": STATUS, "message": …, "hint": …}}; the hint only if there is one. */
void http_respond_error(struct http_request *request, int status, const struct error *err);

/* The message and the hint as one text, for a protocol that has no place for a hint. */
const char *http_error_text(struct http_request *request, const struct error *err);

/* The status that stands for an error code. */
int http_status_of(enum error_code code);

/* A body that is read piece by piece, on the pool, as the client takes it. */
struct http_stream {
    uint64_t offset; /* of the first byte to send */
    uint64_t size;
    void *source;

    /* Fills all of `to`. A failure is logged, and cuts the connection. */
    bool (*read)(void *source, uint64_t offset, size_t size, void *to, struct error *err);
    void (*close)(void *source);
};

/* Reads the first piece at once, and if that fails the headers are dropped and the request still
 * needs a response. Either way the source is closed, now or later. */
MUST_USE bool http_respond_stream(struct http_request *request, int status,
                                  const char *content_type, const struct http_stream *stream,
                                  struct error *err);
