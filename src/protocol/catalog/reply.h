/* Errors in the REST specification's model. Private to this folder. */
#pragma once

#include "net/http_request.h"

/* `type` is the exception that a client raises, such as "NoSuchTableException". */
void catalog_refuse(struct http_request *request, int status, const char *type,
                    const struct error *err);

/* For an error from a table: picks the status and the type, and logs what is the server's fault. */
void catalog_fail(struct http_request *request, const struct error *err);
