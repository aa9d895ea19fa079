/* Network addresses as people write them, and the sockets that start from them. Any thread. */
#pragma once

#include "base/error.h"

#include <sys/socket.h>

#define ADDRESS_HOST_BYTES 256                      /* with the NUL */
#define ADDRESS_TEXT_BYTES (ADDRESS_HOST_BYTES + 8) /* with brackets, the port and the NUL */

/* A host that is not resolved: a name, or an IPv4 or IPv6 address without brackets. */
struct endpoint {
    char host[ADDRESS_HOST_BYTES];
    uint16_t port;
};

/* HOST:PORT, with an IPv6 host in brackets; ERROR_INVALID. */
MUST_USE bool endpoint_parse(const char *text, struct endpoint *out, struct error *err);

/* In the form that endpoint_parse() reads. */
void endpoint_format(const struct endpoint *endpoint, char out[ADDRESS_TEXT_BYTES]);

/* Tries each of the host's addresses. The socket blocks, but for no longer than `timeout_ms` in
 * any one call. ERROR_UNAVAILABLE. Blocks. */
MUST_USE bool endpoint_connect(const struct endpoint *endpoint, int timeout_ms, int *fd,
                               struct error *err);

struct address {
    struct sockaddr_storage socket;
    socklen_t size;
};

/* endpoint_parse(), then the host's address; an IPv4 one if a name has both kinds. Blocks. */
MUST_USE bool address_parse(const char *text, struct address *out, struct error *err);

bool address_is_loopback(const struct address *address);

/* In numbers. An IPv4 address that is mapped into IPv6 is given as IPv4. */
struct endpoint address_endpoint(const struct address *address);
void address_format(const struct address *address, char out[ADDRESS_TEXT_BYTES]);

/* Opens a listening socket that does not block and is closed on exec. A port of 0 in `address` is
 * replaced by the one that the system picked. ERROR_EXISTS if the port is in use. */
MUST_USE bool address_listen(struct address *address, int *fd, struct error *err);

/* The two ends of a connected socket. False once the connection is gone. */
MUST_USE bool address_of_local_end(int fd, struct address *out);
MUST_USE bool address_of_remote_end(int fd, struct address *out);
