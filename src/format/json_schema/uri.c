#include "format/json_schema/uri.h"

#include "base/text.h"
#include "format/json/escape.h"

/* Each has its punctuation, so that they join up again. */
struct uri {
    struct slice scheme;
    struct slice authority;
    struct slice path;
    struct slice query;
};

static size_t find_any(struct slice text, size_t start, const char *stops)
{
    while (start < text.size && (text.data[start] == 0 || !strchr(stops, text.data[start])))
        start++;
    return start;
}

static struct slice take(struct slice *rest, size_t size)
{
    struct slice taken = slice_part(*rest, 0, size);
    *rest = slice_from(*rest, size);
    return taken;
}

static struct uri split(struct slice rest)
{
    struct uri uri;
    size_t stop = find_any(rest, 0, ":/?");
    uri.scheme = take(&rest, stop < rest.size && rest.data[stop] == ':' ? stop + 1 : 0);
    bool has_authority = slice_starts_with(rest, SLICE_LITERAL("//"));
    uri.authority = take(&rest, has_authority ? find_any(rest, 2, "/?") : 0);
    uri.path = take(&rest, find_any(rest, 0, "?"));
    uri.query = rest;
    return uri;
}

/* Adds to a path that is empty or ends in a slash. Nothing before `floor` is taken back. */
static void put_segments(struct buf *out, size_t floor, struct slice rest)
{
    while (rest.data) {
        struct slice segment = text_split(&rest, '/');
        if (slice_equal(segment, SLICE_LITERAL(".."))) {
            out->size -= out->size > floor;
            while (out->size > floor && out->data[out->size - 1] != '/')
                out->size--;
        } else if (!slice_equal(segment, SLICE_LITERAL("."))) {
            buf_put_slice(out, segment);
            buf_put(out, "/", rest.data != NULL);
        }
    }
}

void uri_resolve(struct slice base, struct slice reference, struct buf *out)
{
    struct uri from = split(base);
    struct uri to = split(reference);
    bool local = to.scheme.size == 0 && to.authority.size == 0;
    buf_put_slice(out, to.scheme.size > 0 ? to.scheme : from.scheme);
    buf_put_slice(out, local ? from.authority : to.authority);
    if (local && to.path.size == 0) {
        buf_put_slice(out, from.path);
        buf_put_slice(out, to.query.size > 0 ? to.query : from.query);
        return;
    }
    bool inherits = local && to.path.data[0] != '/';
    struct slice folder = slice_part(from.path, 0, inherits ? from.path.size : 0);
    while (folder.size > 0 && folder.data[folder.size - 1] != '/')
        folder.size--;
    if (inherits && folder.size == 0 && from.authority.size > 0)
        folder = SLICE_LITERAL("/");
    size_t floor = out->size + slice_starts_with(inherits ? folder : to.path, SLICE_LITERAL("/"));
    put_segments(out, floor, folder);
    put_segments(out, floor, to.path);
    buf_put_slice(out, to.query);
}

void uri_put_unescaped(struct buf *out, struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t *at = text.data + i;
        if (*at == '%' && i + 2 < text.size && ESCAPE_HEX[at[1]] && ESCAPE_HEX[at[2]]) {
            buf_put_byte(out, (uint8_t)(ESCAPE_HEX[at[1]] << 4 | (ESCAPE_HEX[at[2]] & 15)));
            i += 2;
        } else {
            buf_put_byte(out, *at);
        }
    }
}
