/* The schema registry's REST API, as Confluent's clients know it. */
#pragma once

#include "net/http_server.h"
#include "schema/registry.h"
#include "topic/topic.h"

struct registry_routes {
    struct meta *meta;
    const struct clock *clock;
    struct topics *topics;
    const char *external_url; /* if it is not NULL, every route only says to go there */

    struct arena bindings; /* the caller frees it once the server is closed */
};

/* `routes` and all that it points to must outlive the server. */
void registry_add_routes(struct http_server *server, struct registry_routes *routes);
