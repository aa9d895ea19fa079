/* HTTP's small grammars: percent-encoding, hosts, ranges, entity tags and dates. */
#pragma once

#include "base/buf.h"

/* Appends `text` as one path segment or query value: all but letters, digits and "-._~" is
 * percent-encoded. */
void http_put_encoded(struct buf *out, struct slice text);

/* The same, but slashes stay. */
void http_put_encoded_path(struct buf *out, struct slice path);

/* False for a percent sign that two hexadecimal digits do not follow. */
MUST_USE bool http_put_decoded(struct buf *out, struct slice text);

/* Checks a HOST or HOST:PORT, and gives the host, an IPv6 address without its brackets. */
MUST_USE bool http_parse_authority(struct slice authority, struct slice *host);

/* Whether it is "localhost" or a loopback address. Asks no resolver. */
bool http_host_is_loopback(struct slice host);

enum http_range_kind {
    HTTP_RANGE_WHOLE, /* no header, or one to ignore: malformed, or with several ranges */
    HTTP_RANGE_PART,
    HTTP_RANGE_UNSATISFIABLE,
};

struct http_range {
    enum http_range_kind kind;
    uint64_t offset;
    uint64_t size;
};

/* What a Range header, or NULL, selects of `total` bytes. */
struct http_range http_parse_range(const char *header, uint64_t total);

/* Whether an If-Match or If-None-Match header is "*" or lists `etag`, which has its quotes. */
bool http_etag_listed(const char *header, const char *etag);

#define HTTP_DATE_BYTES 30

/* "Sun, 06 Nov 1994 08:49:37 GMT" */
void http_format_date(int64_t time_ms, char out[HTTP_DATE_BYTES]);
MUST_USE bool http_parse_date(const char *text, int64_t *time_ms);
