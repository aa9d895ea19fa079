#include "net/http_text.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>
#include <time.h>

#define HOST_BYTES_MAX 255
#define DATE_FORMAT "%a, %d %b %Y %H:%M:%S GMT" /* the program never leaves the C locale */

static bool is_one_of(uint8_t byte, const char *marks)
{
    return byte != 0 && strchr(marks, byte) != NULL;
}

static void put_encoded(struct buf *out, struct slice text, const char *kept)
{
    for (size_t i = 0; i < text.size; i++) {
        if (isalnum(text.data[i]) || is_one_of(text.data[i], kept))
            buf_put_byte(out, text.data[i]);
        else
            buf_printf(out, "%%%02X", text.data[i]);
    }
}

void http_put_encoded(struct buf *out, struct slice text)
{
    put_encoded(out, text, "-._~");
}

void http_put_encoded_path(struct buf *out, struct slice path)
{
    put_encoded(out, path, "-._~/");
}

static int hex_value(uint8_t digit)
{
    return isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10;
}

bool http_put_decoded(struct buf *out, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == '%') {
            if (text.size - i < 3 || !isxdigit(text.data[i + 1]) || !isxdigit(text.data[i + 2]))
                return false;
            byte = (uint8_t)(hex_value(text.data[i + 1]) * 16 + hex_value(text.data[i + 2]));
            i += 2;
        }
        buf_put_byte(out, byte);
    }
    return true;
}

/* Digits only. A number too large for 64 bits is past the end of anything, and so is the largest.
 */
static bool parse_position(struct slice text, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!isdigit(text.data[i]))
            return false;
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, text.data[i] - '0', out))
            *out = UINT64_MAX;
    }
    return text.size > 0;
}

static bool parse_address(int family, struct slice text, void *out)
{
    char copy[INET6_ADDRSTRLEN] = {0};
    if (text.size == 0 || text.size >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.size);
    return strlen(copy) == text.size && inet_pton(family, copy, out) == 1;
}

static bool is_host_name(struct slice name)
{
    for (size_t i = 0; i < name.size; i++) {
        if (!isalnum(name.data[i]) && !is_one_of(name.data[i], "-._"))
            return false;
    }
    return name.size > 0 && name.size <= HOST_BYTES_MAX;
}

static bool is_port(struct slice text)
{
    uint64_t port;
    return text.size <= 5 && parse_position(text, &port) && port <= UINT16_MAX;
}

bool http_parse_authority(struct slice authority, struct slice *host)
{
    struct slice rest = authority;
    if (!slice_starts_with(rest, SLICE_LITERAL("["))) {
        *host = text_split(&rest, ':');
        return is_host_name(*host) && (rest.data == NULL || is_port(rest));
    }
    *host = slice_from(text_split(&rest, ']'), 1);
    struct in6_addr address;
    if (rest.data == NULL || !parse_address(AF_INET6, *host, &address))
        return false;
    return rest.size == 0 || (rest.data[0] == ':' && is_port(slice_from(rest, 1)));
}

bool http_host_is_loopback(struct slice host)
{
    uint8_t four[4];
    struct in6_addr six;
    if (parse_address(AF_INET, host, four))
        return four[0] == IN_LOOPBACKNET;
    if (parse_address(AF_INET6, host, &six))
        return IN6_IS_ADDR_LOOPBACK(&six) ||
               (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET);
    return host.size == strlen("localhost") &&
           strncasecmp((const char *)host.data, "localhost", host.size) == 0;
}

static struct http_range range_between(uint64_t start, uint64_t end)
{
    if (start >= end)
        return (struct http_range){.kind = HTTP_RANGE_UNSATISFIABLE};
    return (struct http_range){HTTP_RANGE_PART, start, end - start};
}

struct http_range http_parse_range(const char *header, uint64_t total)
{
    static const char unit[] = "bytes=";
    struct http_range whole = {HTTP_RANGE_WHOLE, 0, total};
    if (header == NULL || strncasecmp(header, unit, strlen(unit)) != 0)
        return whole;
    struct slice after = text_trim(slice_of_text(header + strlen(unit)));
    struct slice before = text_split(&after, '-');
    uint64_t first;
    uint64_t last = UINT64_MAX;
    if (after.data == NULL || (after.size > 0 && !parse_position(after, &last)))
        return whole;
    if (before.size == 0 && after.size > 0)
        return range_between(total - MIN(last, total), total);
    if (!parse_position(before, &first) || last < first)
        return whole;
    return range_between(first, last < total ? last + 1 : total);
}

static struct slice unquote(struct slice tag)
{
    if (slice_starts_with(tag, SLICE_LITERAL("W/")))
        tag = slice_from(tag, 2);
    bool quoted = tag.size >= 2 && tag.data[0] == '"' && tag.data[tag.size - 1] == '"';
    return quoted ? slice_part(tag, 1, tag.size - 2) : tag;
}

bool http_etag_listed(const char *header, const char *etag)
{
    /* Some S3 clients drop the quotes, and some proxies mark a tag as weak. */
    struct slice wanted = unquote(slice_of_text(etag));
    for (struct slice rest = slice_of_text(header); rest.data;) {
        struct slice tag = text_trim(text_split(&rest, ','));
        if (slice_equal(tag, SLICE_LITERAL("*")) || slice_equal(unquote(tag), wanted))
            return true;
    }
    return false;
}

void http_format_date(int64_t time_ms, char out[HTTP_DATE_BYTES])
{
    time_t seconds = time_ms / 1000;
    struct tm parts;
    if (!gmtime_r(&seconds, &parts) || strftime(out, HTTP_DATE_BYTES, DATE_FORMAT, &parts) == 0)
        out[0] = 0;
}

bool http_parse_date(const char *text, int64_t *time_ms)
{
    struct tm parts = {0};
    const char *end = strptime(text, DATE_FORMAT, &parts);
    if (end == NULL || *end != 0)
        return false;
    *time_ms = (int64_t)timegm(&parts) * 1000;
    return true;
}
