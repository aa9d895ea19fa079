/* The read-only S3 gateway, at /tarn. The object "VIEW_NAMESPACE/FLAT_NAME/PATH" is the file PATH
 * of that table. Signatures are not checked. */
#pragma once

#include "net/http_server.h"
#include "topic/topic.h"

#define GATEWAY_BUCKET "tarn"

/* S3 clients will not start without these, though any would do. */
#define GATEWAY_REGION "us-east-1"
#define GATEWAY_ACCESS_KEY "tarn"
#define GATEWAY_SECRET_KEY "tarn"

#define GATEWAY_LIST_KEYS_MAX 1000

/* `topics` must outlive the server. */
void gateway_add_routes(struct http_server *server, struct topics *topics);

/* A view at its location, "s3://tarn/VIEW_NAMESPACE/FLAT_NAME", which is put in `arena`. */
struct table_address gateway_table_address(const struct topic *topic, enum table_view view,
                                           struct arena *arena);
