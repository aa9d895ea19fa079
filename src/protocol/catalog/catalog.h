/* The Iceberg REST catalog, at /v1. It is read-only, and points readers to the gateway. */
#pragma once

#include "net/http_server.h"
#include "topic/topic.h"

/* `topics` must outlive the server. */
void catalog_add_routes(struct http_server *server, struct topics *topics);
