/* A blocking HTTP client, for the commands. It follows no redirect, and uses the environment's
 * proxy except for loopback. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "net/http_text.h"

#define HTTP_CLIENT_CONNECT_MS 10000
#define HTTP_CLIENT_REPLY_BYTES_MAX (256 * MIB)

struct http_call {
    const char *method;
    const char *url;    /* http or https; see http_put_encoded() */
    struct slice json;  /* the body, or a null slice */
    int64_t timeout_ms; /* for the whole call, or 0 for none */
};

struct http_reply {
    int status;
    struct buf body; /* the caller frees it, whatever the result */
};

/* True for any reply, whatever its status. ERROR_UNAVAILABLE if the server does not answer, and
 * ERROR_INVALID for a bad URL. */
MUST_USE bool http_client_call(const struct http_call *call, struct http_reply *out,
                               struct error *err);
