#include "format/geometry/wkb.h"

#include "base/bytes.h"

#include <math.h>

#define RING_POSITIONS_MIN 4

uint32_t wkb_read_count(struct wkb_reader *reader)
{
    const uint8_t *bytes = reader_take(&reader->bytes, 4);
    return bytes == NULL ? 0 : reader->little_endian ? load_le32(bytes) : load_be32(bytes);
}

double wkb_read_ordinate(struct wkb_reader *reader)
{
    const uint8_t *bytes = reader_take(&reader->bytes, 8);
    uint64_t bits = bytes == NULL ? 0 : reader->little_endian ? load_le64(bytes) : load_be64(bytes);
    double ordinate;
    memcpy(&ordinate, &bits, sizeof ordinate);
    return ordinate;
}

enum wkb_kind wkb_read_head(struct wkb_reader *reader)
{
    const uint8_t *order = reader_take(&reader->bytes, 1);
    reader->little_endian = order && *order == 1;
    uint32_t code = wkb_read_count(reader);
    uint32_t kind = code % WKB_AXES_STEP;
    reader->bytes.failed |= order == NULL || *order > 1 || kind < WKB_POINT ||
                            kind > WKB_COLLECTION || code / WKB_AXES_STEP > WKB_XYZM;
    reader->axes = reader->bytes.failed ? WKB_XY : code / WKB_AXES_STEP;
    return reader->bytes.failed ? WKB_POINT : kind;
}

void wkb_box_merge(struct wkb_box *box, const struct wkb_box *part)
{
    for (size_t axis = 0; part->found && axis < 2; axis++) {
        if (!box->found || part->lower[axis] < box->lower[axis])
            box->lower[axis] = part->lower[axis];
        if (!box->found || part->upper[axis] > box->upper[axis])
            box->upper[axis] = part->upper[axis];
    }
    box->found |= part->found;
    box->has_edges |= part->has_edges;
    box->unknown |= part->unknown;
}

static struct wkb_box measure_position(struct wkb_reader *reader, struct wkb_box *box)
{
    double x = wkb_read_ordinate(reader);
    double y = wkb_read_ordinate(reader);
    reader_take(&reader->bytes, (wkb_axis_count(reader->axes) - 2) * sizeof x);
    struct wkb_box position = {isfinite(x) && isfinite(y), .lower = {x, y}, .upper = {x, y}};
    reader->bytes.failed |= !position.found && !(isnan(x) && isnan(y));
    wkb_box_merge(box, &position);
    return position;
}

static void measure_line(struct wkb_reader *reader, bool is_ring, struct wkb_box *box)
{
    uint32_t count = wkb_read_count(reader);
    struct wkb_box first = {0};
    struct wkb_box last = {0};
    for (uint32_t i = 0; i < count && !reader->bytes.failed; i++) {
        last = measure_position(reader, box);
        first = i == 0 ? last : first;
        reader->bytes.failed |= !last.found;
    }
    bool closed = first.lower[0] == last.lower[0] && first.lower[1] == last.lower[1];
    reader->bytes.failed |= is_ring ? count < RING_POSITIONS_MIN || !closed : count == 1;
    box->has_edges |= count > 0;
}

static enum wkb_kind measure_shape(struct wkb_reader *reader, size_t depth, struct wkb_box *box)
{
    enum wkb_kind kind = wkb_read_head(reader);
    reader->bytes.failed |= depth > WKB_DEPTH_MAX;
    if (kind == WKB_POINT)
        measure_position(reader, box);
    else if (kind == WKB_LINE)
        measure_line(reader, false, box);
    uint32_t count = kind > WKB_LINE ? wkb_read_count(reader) : 0;
    for (uint32_t i = 0; i < count && !reader->bytes.failed; i++) {
        if (kind == WKB_POLYGON) {
            measure_line(reader, true, box);
            continue;
        }
        enum wkb_kind part = measure_shape(reader, depth + 1, box);
        reader->bytes.failed |= kind != WKB_COLLECTION && part != wkb_part_kind(kind);
    }
    return kind;
}

bool wkb_measure(struct slice bytes, struct wkb_box *box)
{
    struct wkb_reader reader = {.bytes = reader_of(bytes)};
    measure_shape(&reader, 1, box);
    bool valid = !reader.bytes.failed && reader.bytes.left == 0;
    box->unknown |= !valid;
    return valid;
}

bool wkb_box_is_on_earth(const struct wkb_box *box)
{
    return box->lower[0] >= -180 && box->upper[0] <= 180 && box->lower[1] >= -90 &&
           box->upper[1] <= 90;
}
