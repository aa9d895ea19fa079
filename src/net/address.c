#include "net/address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

static bool refuse(const char *text, const char *cause, struct error *err)
{
    error_set(err, ERROR_INVALID, "address \"%s\" %s", text, cause);
    error_hint(err, "write HOST:PORT, such as 127.0.0.1:9092 or [::1]:9092");
    return false;
}

bool endpoint_parse(const char *text, struct endpoint *out, struct error *err)
{
    if (strstr(text, "://"))
        return refuse(text, "is a URL", err);
    const char *colon = strrchr(text, ':');
    if (colon == NULL || strchr(colon, ']'))
        return refuse(text, "has no port", err);
    int64_t port;
    if (!text_parse_integer(slice_of_text(colon + 1), &port) || port < 0 || port > UINT16_MAX)
        return refuse(text, "has a port that is not a number from 0 to 65535", err);

    struct slice host = slice_of(text, (size_t)(colon - text));
    if (host.size >= 2 && text[0] == '[' && colon[-1] == ']')
        host = slice_part(host, 1, host.size - 2);
    else if (memchr(host.data, ':', host.size))
        return refuse(text, "has an IPv6 host without brackets", err);
    if (host.size == 0)
        return refuse(text, "has no host", err);
    if (host.size >= sizeof out->host)
        return refuse(text, "has a host that is too long", err);

    *out = (struct endpoint){.port = (uint16_t)port};
    memcpy(out->host, host.data, host.size);
    return true;
}

void endpoint_format(const struct endpoint *endpoint, char out[ADDRESS_TEXT_BYTES])
{
    bool brackets = strchr(endpoint->host, ':') != NULL;
    snprintf(out, ADDRESS_TEXT_BYTES, "%s%s%s:%u", brackets ? "[" : "", endpoint->host,
             brackets ? "]" : "", endpoint->port);
}

static bool resolve(const struct endpoint *endpoint, struct addrinfo **out, struct error *err)
{
    char port[8];
    snprintf(port, sizeof port, "%u", endpoint->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(endpoint->host, port, &hints, out);
    return failure == 0 || FAIL(err, ERROR_UNAVAILABLE, "cannot find host \"%s\": %s",
                                endpoint->host, gai_strerror(failure));
}

static void enable(int fd, int level, int option)
{
    int on = 1;
    setsockopt(fd, level, option, &on, sizeof on);
}

/* Returns the socket, or a negated errno value. */
static int connect_to(const struct addrinfo *address, int timeout_ms)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    struct timeval timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000L};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    enable(fd, IPPROTO_TCP, TCP_NODELAY);
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0)
        return fd;
    int failure = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(fd);
    return -failure;
}

bool endpoint_connect(const struct endpoint *endpoint, int timeout_ms, int *fd, struct error *err)
{
    struct addrinfo *found;
    if (!resolve(endpoint, &found, err))
        return false;
    int result = -EHOSTUNREACH;
    for (const struct addrinfo *each = found; each && result < 0; each = each->ai_next)
        result = connect_to(each, timeout_ms);
    freeaddrinfo(found);
    if (result >= 0) {
        *fd = result;
        return true;
    }
    char text[ADDRESS_TEXT_BYTES];
    endpoint_format(endpoint, text);
    error_set_system(err, -result, "cannot connect to %s", text);
    err->code = ERROR_UNAVAILABLE;
    return false;
}

bool address_parse(const char *text, struct address *out, struct error *err)
{
    struct endpoint endpoint;
    struct addrinfo *found;
    if (!endpoint_parse(text, &endpoint, err) || !resolve(&endpoint, &found, err))
        return false;
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found->ai_next; each; each = each->ai_next) {
        if (each->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = each;
    }
    *out = (struct address){.size = chosen->ai_addrlen};
    memcpy(&out->socket, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

struct endpoint address_endpoint(const struct address *address)
{
    struct endpoint out = {0};
    if (address->socket.ss_family == AF_INET) {
        struct sockaddr_in v4;
        memcpy(&v4, &address->socket, sizeof v4);
        inet_ntop(AF_INET, &v4.sin_addr, out.host, sizeof out.host);
        out.port = ntohs(v4.sin_port);
        return out;
    }
    struct sockaddr_in6 v6;
    memcpy(&v6, &address->socket, sizeof v6);
    if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr))
        inet_ntop(AF_INET, &v6.sin6_addr.s6_addr[12], out.host, sizeof out.host);
    else
        inet_ntop(AF_INET6, &v6.sin6_addr, out.host, sizeof out.host);
    out.port = ntohs(v6.sin6_port);
    return out;
}

bool address_is_loopback(const struct address *address)
{
    struct endpoint numbers = address_endpoint(address);
    return strncmp(numbers.host, "127.", 4) == 0 || strcmp(numbers.host, "::1") == 0;
}

void address_format(const struct address *address, char out[ADDRESS_TEXT_BYTES])
{
    struct endpoint numbers = address_endpoint(address);
    endpoint_format(&numbers, out);
}

static bool explain_listen_failure(const struct address *address, int failure, struct error *err)
{
    char text[ADDRESS_TEXT_BYTES];
    address_format(address, text);
    if (failure != EADDRINUSE)
        return FAIL_SYSTEM(err, failure, "cannot listen on %s", text);
    error_set(err, ERROR_EXISTS, "cannot listen on %s: the port is in use", text);
    error_hint(err, "stop the program that listens there, or choose another port");
    return false;
}

bool address_listen(struct address *address, int *fd, struct error *err)
{
    int opened = socket(address->socket.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened < 0)
        return explain_listen_failure(address, errno, err);
    enable(opened, SOL_SOCKET, SO_REUSEADDR);
    enable(opened, IPPROTO_TCP, TCP_NODELAY); /* accepted sockets inherit these two */
    enable(opened, SOL_SOCKET, SO_KEEPALIVE);
    if (bind(opened, (const struct sockaddr *)&address->socket, address->size) != 0 ||
        listen(opened, SOMAXCONN) != 0 || !address_of_local_end(opened, address)) {
        int failure = errno;
        close(opened);
        return explain_listen_failure(address, failure, err);
    }
    *fd = opened;
    return true;
}

bool address_of_local_end(int fd, struct address *out)
{
    out->size = sizeof out->socket;
    return getsockname(fd, (struct sockaddr *)&out->socket, &out->size) == 0;
}

bool address_of_remote_end(int fd, struct address *out)
{
    out->size = sizeof out->socket;
    return getpeername(fd, (struct sockaddr *)&out->socket, &out->size) == 0;
}
