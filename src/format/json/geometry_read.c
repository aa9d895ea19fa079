/* GeoJSON and WKT nest their positions alike, so one parser reads both. It is told the axes, and
 * is run for each in turn until one suits; a wrong guess fails at the first position. */
#include "format/json/geometry.h"

#include "format/json/escape.h"
#include "format/json/walk.h"

#include <math.h>
#include <strings.h>

const char *const GEOMETRY_NAMES[] = {
    [WKB_POINT] = "Point",
    [WKB_LINE] = "LineString",
    [WKB_POLYGON] = "Polygon",
    [WKB_POINTS] = "MultiPoint",
    [WKB_LINES] = "MultiLineString",
    [WKB_POLYGONS] = "MultiPolygon",
    [WKB_COLLECTION] = "GeometryCollection",
};

/* WKT ends at its string's closing quote, which no step passes. */
struct parser {
    const uint8_t *at;
    enum geometry_form form;
    enum wkb_axes axes;
    struct style style;
    unsigned dialects;
    size_t depth;
    struct buf *out;
};

static bool take(struct parser *p, char mark)
{
    p->at = walk_space(p->at);
    bool found = *p->at == (uint8_t)mark;
    p->at += found;
    return found;
}

static bool take_comma(struct parser *p)
{
    bool found = take(p, ',');
    p->style.comma_space |= found && *p->at == ' ';
    return found;
}

/* Of WKT, in any case. */
static bool take_word(struct parser *p, const char *word)
{
    const uint8_t *at = walk_space(p->at);
    size_t size = strlen(word);
    if (strncasecmp((const char *)at, word, size) != 0 || (unsigned)(at[size] | 0x20) - 'a' < 26)
        return false;
    p->at = at + size;
    return true;
}

/* Of GeoJSON: a string without escapes. */
static bool take_quoted(struct parser *p, const char *word)
{
    const uint8_t *at = walk_space(p->at);
    size_t size = strlen(word);
    if (*at != '"' || strncmp((const char *)at + 1, word, size) != 0 || at[size + 1] != '"')
        return false;
    p->at = at + size + 2;
    return true;
}

static bool is_wkt(const struct parser *p)
{
    return p->form == GEOMETRY_WKT;
}

static bool take_empty(struct parser *p)
{
    if (is_wkt(p))
        return take_word(p, "EMPTY");
    const uint8_t *start = p->at;
    bool empty = take(p, '[') && take(p, ']');
    p->at = empty ? p->at : start;
    return empty;
}

static void put_head(struct parser *p, enum wkb_kind kind)
{
    buf_put_byte(p->out, 1);
    buf_put_le32(p->out, kind + WKB_AXES_STEP * p->axes);
}

static bool parse_position(struct parser *p)
{
    if (!is_wkt(p) && !take(p, '['))
        return false;
    for (size_t axis = 0; axis < wkb_axis_count(p->axes); axis++) {
        struct number number;
        struct number_real real;
        if ((axis > 0 && !(is_wkt(p) ? *p->at == ' ' : take_comma(p))) ||
            !number_read(walk_space(p->at), &number) || !number_to_real(&number, false, &real))
            return false;
        p->at = number.text.data + number.text.size;
        p->dialects &= real.dialects;
        buf_put(p->out, &real.value, sizeof real.value);
    }
    return is_wkt(p) || take(p, ']');
}

static bool parse_point(struct parser *p)
{
    if (take_empty(p)) {
        for (size_t axis = 0; axis < wkb_axis_count(p->axes); axis++)
            buf_put(p->out, &(double){NAN}, sizeof(double));
        return true;
    }
    return is_wkt(p) ? take(p, '(') && parse_position(p) && take(p, ')') : parse_position(p);
}

static bool parse_body(struct parser *p, enum wkb_kind kind);
static bool parse_shape(struct parser *p);

static bool parse_item(struct parser *p, enum wkb_kind kind)
{
    if (kind == WKB_LINE)
        return parse_position(p);
    if (kind == WKB_POLYGON)
        return parse_body(p, WKB_LINE);
    if (kind == WKB_COLLECTION)
        return parse_shape(p);
    put_head(p, wkb_part_kind(kind));
    uint8_t first = *walk_space(p->at);
    bool is_bare = kind == WKB_POINTS && (first == '-' || (first >= '0' && first <= '9'));
    return is_bare ? parse_position(p) : parse_body(p, wkb_part_kind(kind));
}

static bool parse_body(struct parser *p, enum wkb_kind kind)
{
    if (kind == WKB_POINT)
        return parse_point(p);
    size_t count_at = p->out->size;
    uint32_t count = 0;
    buf_put_le32(p->out, 0);
    if (take_empty(p))
        return true;
    if (!take(p, is_wkt(p) ? '(' : '['))
        return false;
    do {
        if (!parse_item(p, kind))
            return false;
        store_le32(p->out->data + count_at, ++count);
    } while (take_comma(p));
    return take(p, is_wkt(p) ? ')' : ']');
}

/* 0 if there is none. */
static enum wkb_kind take_kind(struct parser *p)
{
    enum wkb_kind kind = WKB_COLLECTION;
    while (kind > 0 && !(is_wkt(p) ? take_word : take_quoted)(p, GEOMETRY_NAMES[kind]))
        kind--;
    return kind;
}

static bool parse_wkt(struct parser *p)
{
    static const char *const tags[] = {[WKB_XYZ] = "Z", [WKB_XYM] = "M", [WKB_XYZM] = "ZM"};
    enum wkb_kind kind = take_kind(p);
    if (kind == 0 || (p->axes != WKB_XY && !take_word(p, tags[p->axes]) && p->axes == WKB_XYM))
        return false;
    p->style.colon_space |= p->at[0] == ' ' && p->at[1] == '(';
    put_head(p, kind);
    return parse_body(p, kind);
}

static bool take_key(struct parser *p, const char *key)
{
    bool found = take_quoted(p, key) && take(p, ':');
    p->style.colon_space |= found && *p->at == ' ';
    return found;
}

/* The type may follow the coordinates, so those are passed over at first. A "bbox" says nothing
 * that they do not. */
static bool parse_geojson(struct parser *p)
{
    enum wkb_kind kind = 0;
    const uint8_t *body = NULL;
    bool is_collection = false;
    if (!take(p, '{'))
        return false;
    do {
        if (kind == 0 && take_key(p, "type")) {
            kind = take_kind(p);
            p->form = body ? GEOMETRY_GEOJSON_SORTED : GEOMETRY_GEOJSON;
            continue;
        }
        if (!take_key(p, "bbox")) {
            is_collection = take_key(p, "geometries");
            if (body || !(is_collection || take_key(p, "coordinates")))
                return false;
            body = p->at;
        }
        p->at = walk_value(walk_space(p->at));
    } while (take_comma(p));
    if (!take(p, '}') || kind == 0 || body == NULL || is_collection != (kind == WKB_COLLECTION))
        return false;
    const uint8_t *end = p->at;
    p->at = body;
    put_head(p, kind);
    bool ok = parse_body(p, kind);
    p->at = end;
    return ok;
}

static bool parse_shape(struct parser *p)
{
    bool ok = ++p->depth <= WKB_DEPTH_MAX && (is_wkt(p) ? parse_wkt(p) : parse_geojson(p));
    p->depth--;
    return ok;
}

static bool read_text(struct slice json, struct buf *out, uint32_t *spelling)
{
    bool quoted = json.data[0] == '"';
    size_t start = out->size;
    for (enum wkb_axes axes = WKB_XY; axes <= (quoted ? WKB_XYZM : WKB_XYZ); axes++) {
        struct parser p = {.at = json.data + quoted,
                           .form = quoted ? GEOMETRY_WKT : GEOMETRY_GEOJSON,
                           .axes = axes,
                           .dialects = (1U << DIALECT_COUNT) - 1,
                           .out = out};
        out->size = start;
        if (parse_shape(&p) && (!quoted || take(&p, '"'))) {
            p.style.dialect = style_dialect(p.dialects);
            *spelling = style_pack(p.style) | p.form << STYLE_BITS;
            return true;
        }
    }
    return false;
}

static bool read_hex(struct slice digits, struct buf *out, uint32_t *spelling)
{
    unsigned kinds = 0;
    for (size_t i = 0; i + 1 < digits.size; i += 2) {
        unsigned high = ESCAPE_HEX[digits.data[i]];
        unsigned low = ESCAPE_HEX[digits.data[i + 1]];
        if (high == 0 || low == 0)
            return false;
        kinds |= high | low;
        buf_put_byte(out, (uint8_t)(high << 4 | (low & 15)));
    }
    uint32_t form = kinds & HEX_UPPER ? GEOMETRY_HEX_UPPER : GEOMETRY_HEX_LOWER;
    *spelling = form << STYLE_BITS;
    return digits.size % 2 == 0;
}

bool json_to_geometry(struct slice json, bool on_earth, struct buf *out, uint32_t *spelling)
{
    real_prepare();
    size_t start = out->size;
    struct wkb_box box = {0};
    bool ok = slice_starts_with(json, SLICE_LITERAL("\"0"))
                  ? read_hex(slice_part(json, 1, json.size - 2), out, spelling)
                  : read_text(json, out, spelling);
    ok = ok && wkb_measure(slice_from(buf_slice(out), start), &box) &&
         (!on_earth || wkb_box_is_on_earth(&box));
    if (!ok)
        out->size = start;
    return ok;
}
