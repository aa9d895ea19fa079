/* Requests to an external registry, and what their failures mean. Any thread; blocks. */
#pragma once

#include "schema/finder_kinds.h"

#include <jansson.h>

struct remote;

MUST_USE bool remote_open(const struct external_options *options, const struct clock *clock,
                          struct remote **out, struct error *err);
void remote_stop(struct remote *remote);
void remote_close(struct remote *remote);

/* Without credentials, or a slash at the end. */
const char *remote_url(const struct remote *remote);

struct remote_request {
    const char *target; /* the path and the query, encoded */
    bool (*suits)(json_t *reply);
    bool by_guid; /* a registry that proves to have no GUIDs has not found it */
};

/* Gives a reply that suits, for json_decref(). ERROR_NOT_FOUND only for the registry's own codes
 * for that; all else is ERROR_UNAVAILABLE. After that, calls fail for a moment without asking, and
 * then only one asks at a time, until the registry answers again. */
MUST_USE bool remote_get(struct remote *remote, const struct remote_request *request, json_t **out,
                         struct error *err);
