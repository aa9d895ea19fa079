/* Reads untrusted WKB. Counts and codes take 4 bytes, and ordinates are doubles.
 *
 *   shape       1 for little-endian or 0, wkb_kind + 1000 * wkb_axes, a body
 *   point       a position: x, y, then z and m if the shape has them; all NaN if it is empty
 *   line        a count of positions
 *   polygon     a count of lines, each closed
 *   the others  a count of shapes */
#pragma once

#include "base/reader.h"

#define WKB_DEPTH_MAX 16 /* shapes inside each other */
#define WKB_AXES_STEP 1000

enum wkb_kind {
    WKB_POINT = 1,
    WKB_LINE,
    WKB_POLYGON,
    WKB_POINTS,
    WKB_LINES,
    WKB_POLYGONS,
    WKB_COLLECTION,
};

enum wkb_axes {
    WKB_XY,
    WKB_XYZ,
    WKB_XYM,
    WKB_XYZM,
};

/* Failure sticks. The rest is of the shape whose head was read last. */
struct wkb_reader {
    struct reader bytes;
    bool little_endian;
    enum wkb_axes axes;
};

static inline size_t wkb_axis_count(enum wkb_axes axes)
{
    return 2U + (axes & 1) + (axes >> 1);
}

/* The kind of the parts of WKB_POINTS, WKB_LINES or WKB_POLYGONS. */
static inline enum wkb_kind wkb_part_kind(enum wkb_kind kind)
{
    return kind - (WKB_POINTS - WKB_POINT);
}

/* Gives a kind even after a failure. */
enum wkb_kind wkb_read_head(struct wkb_reader *reader);
uint32_t wkb_read_count(struct wkb_reader *reader);
double wkb_read_ordinate(struct wkb_reader *reader);

/* What some shapes cover in x and y. A zeroed struct covers nothing. */
struct wkb_box {
    bool found;
    bool has_edges; /* which on a sphere may leave the box of their ends */
    bool unknown;   /* some bytes were no shape */
    double lower[2];
    double upper[2];
};

/* Grows the box to cover the bytes. Unless they are one shape that geometry libraries take, with
 * no line of one position, no open ring and no infinite ordinate, it is unknown and this is false.
 */
bool wkb_measure(struct slice bytes, struct wkb_box *box);

void wkb_box_merge(struct wkb_box *box, const struct wkb_box *part);

/* Whether x can be a longitude and y a latitude. */
bool wkb_box_is_on_earth(const struct wkb_box *box);
