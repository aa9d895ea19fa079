#include "format/json/geometry.h"

#include "format/json/escape.h"

#include <math.h>

/* What cannot be shown fails the reader. */
struct printer {
    struct wkb_reader reader;
    enum geometry_form form;
    bool is_wkt;
    struct style style;
    struct buf *out;
};

static void put_position(struct printer *p)
{
    buf_put_text(p->out, p->is_wkt ? "" : "[");
    for (size_t axis = 0; axis < wkb_axis_count(p->reader.axes); axis++) {
        double ordinate = wkb_read_ordinate(&p->reader);
        p->reader.bytes.failed |= !isfinite(ordinate);
        if (axis > 0 && p->is_wkt)
            buf_put_byte(p->out, ' ');
        else if (axis > 0)
            style_put_comma(p->out, &p->style);
        if (isfinite(ordinate))
            style_put_double(p->out, &p->style, ordinate);
    }
    buf_put_text(p->out, p->is_wkt ? "" : "]");
}

static bool is_empty(struct wkb_reader ahead, enum wkb_kind kind)
{
    return kind == WKB_POINT ? isnan(wkb_read_ordinate(&ahead)) : wkb_read_count(&ahead) == 0;
}

static void put_shape(struct printer *p);
static void put_body(struct printer *p, enum wkb_kind kind);

static void put_item(struct printer *p, enum wkb_kind kind)
{
    if (kind <= WKB_LINE)
        put_position(p);
    else if (kind == WKB_COLLECTION)
        put_shape(p);
    else
        put_body(p, kind == WKB_POLYGON ? WKB_LINE : wkb_read_head(&p->reader));
}

static void put_body(struct printer *p, enum wkb_kind kind)
{
    if (is_empty(p->reader, kind)) {
        reader_take(&p->reader.bytes, kind == WKB_POINT ? 8 * wkb_axis_count(p->reader.axes) : 4);
        buf_put_text(p->out, p->is_wkt ? "EMPTY" : "[]");
        return;
    }
    const char *brackets = p->is_wkt ? "()" : kind == WKB_POINT ? NULL : "[]";
    uint32_t count = kind == WKB_POINT ? 1 : wkb_read_count(&p->reader);
    if (brackets)
        buf_put(p->out, brackets, 1);
    for (uint32_t i = 0; i < count && !p->reader.bytes.failed; i++) {
        if (i > 0)
            style_put_comma(p->out, &p->style);
        put_item(p, kind);
    }
    if (brackets)
        buf_put(p->out, brackets + 1, 1);
}

static void put_wkt(struct printer *p, enum wkb_kind kind)
{
    static const char *const tags[] = {"", " Z", " M", " ZM"};
    for (const char *letter = GEOMETRY_NAMES[kind]; *letter; letter++)
        buf_put_byte(p->out, (uint8_t)(*letter & ~0x20));
    buf_put_text(p->out, tags[p->reader.axes]);
    if (p->style.colon_space || is_empty(p->reader, kind))
        buf_put_byte(p->out, ' ');
    put_body(p, kind);
}

static void put_geojson(struct printer *p, enum wkb_kind kind)
{
    p->reader.bytes.failed |= p->reader.axes > WKB_XYZ;
    buf_put_byte(p->out, '{');
    for (int member = 0; member < 2; member++) {
        if (member > 0)
            style_put_comma(p->out, &p->style);
        bool is_type = member == (p->form == GEOMETRY_GEOJSON_SORTED);
        const char *key = is_type ? "type" : kind == WKB_COLLECTION ? "geometries" : "coordinates";
        style_put_key(p->out, &p->style, slice_of_text(key));
        if (is_type)
            style_put_string(p->out, &p->style, slice_of_text(GEOMETRY_NAMES[kind]));
        else
            put_body(p, kind);
    }
    buf_put_byte(p->out, '}');
}

static void put_shape(struct printer *p)
{
    (p->is_wkt ? put_wkt : put_geojson)(p, wkb_read_head(&p->reader));
}

static void put_hex(struct slice bytes, bool upper, struct buf *out)
{
    const char *digits = escape_hex_digits(upper);
    for (size_t i = 0; i < bytes.size; i++) {
        buf_put(out, &digits[bytes.data[i] >> 4], 1);
        buf_put(out, &digits[bytes.data[i] & 15], 1);
    }
}

bool json_from_geometry(struct slice wkb, uint32_t spelling, struct buf *out)
{
    real_prepare();
    struct printer p = {.reader.bytes = reader_of(wkb), .form = spelling >> STYLE_BITS, .out = out};
    p.is_wkt = p.form == GEOMETRY_WKT;
    bool is_hex = p.form > GEOMETRY_WKT;
    if (p.form >= GEOMETRY_FORM_COUNT || !style_unpack(spelling, &p.style) ||
        !(is_hex || wkb_measure(wkb, &(struct wkb_box){0})))
        return false;
    size_t start = out->size;
    const char *quote = p.form >= GEOMETRY_WKT ? "\"" : "";
    buf_put_text(out, quote);
    if (is_hex)
        put_hex(wkb, p.form == GEOMETRY_HEX_UPPER, out);
    else
        put_shape(&p);
    buf_put_text(out, quote);
    if (p.reader.bytes.failed)
        out->size = start;
    return !p.reader.bytes.failed;
}
