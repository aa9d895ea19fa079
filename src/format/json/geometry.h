/* Shapes as JSON values: GeoJSON objects, and strings of WKT or of WKB in hexadecimal. A spelling,
 * which layouts store, is a style with one of the forms below above its bits. */
#pragma once

#include "format/geometry/wkb.h"
#include "format/json/style.h"

enum geometry_form {
    GEOMETRY_GEOJSON,
    GEOMETRY_GEOJSON_SORTED, /* "type" comes last */
    GEOMETRY_WKT,            /* a style's `colon_space` is the one before a parenthesis */
    GEOMETRY_HEX_LOWER,
    GEOMETRY_HEX_UPPER,
    GEOMETRY_FORM_COUNT,
};

/* GeoJSON's names. In capitals they are WKT's. */
extern const char *const GEOMETRY_NAMES[WKB_COLLECTION + 1];

/* Appends the WKB of one valid JSON value, and sets the spelling that is likeliest to give it back.
 * Fails, and appends nothing, if it is no shape that wkb_measure() takes, if it has members other
 * than GeoJSON's own, or if it must lie `on_earth` and does not. */
MUST_USE bool json_to_geometry(struct slice json, bool on_earth, struct buf *out,
                               uint32_t *spelling);

/* Appends a JSON value. Fails, and appends nothing, if the spelling cannot show the bytes. */
MUST_USE bool json_from_geometry(struct slice wkb, uint32_t spelling, struct buf *out);
