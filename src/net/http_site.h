/* The names by which the server may be reached. Private to the HTTP server.
 *
 * A browser lets any page send requests to loopback, and a page whose DNS name is pointed at
 * loopback may read the replies too. So a write must not come from a foreign Origin, and a server
 * that only this machine can reach answers to loopback names only. */
#pragma once

#include "net/address.h"
#include "net/http_exchange.h"

struct http_site {
    char *advertised_url;                   /* or NULL */
    char own_authority[ADDRESS_TEXT_BYTES]; /* for a request that has no Host */
    bool on_loopback;
};

/* Free the site even after a failure. */
MUST_USE bool http_site_init(struct http_site *site, int listener, const char *advertised_url,
                             struct error *err);
void http_site_free(struct http_site *site);

/* Checks Host and Origin, and sets the request's base URL. */
MUST_USE bool http_site_admit(const struct http_site *site, struct http_request *request,
                              struct error *err);
