/* Values that one column holds whole, whatever is inside them: variants and shapes. Each is written
 * again to see whether its spelling gives it back. If not, the layout keeps its text. */
#include "format/json/decoding.h"

#include "format/json/walk.h"

static bool read_whole(struct json_decoder *d, enum type type, struct slice text, struct buf *out,
                       uint32_t *spelling)
{
    if (type != TYPE_VARIANT)
        return text.size <= JSON_SHAPE_BYTES_MAX &&
               json_to_geometry(text, type == TYPE_GEOGRAPHY, out, spelling);
    struct variant_notes notes = json_to_variant(&d->variant, text, out);
    *spelling = style_pack(notes.style);
    return !notes.has_text;
}

const uint8_t *decode_whole(struct json_decoder *d, struct node *node, struct column *column,
                            const uint8_t *at)
{
    struct slice rest = slice_from(buf_slice(&d->text), (size_t)(at - d->text.data));
    struct json_scan scan = json_scan_nested(rest, node->depth.all);
    if (scan.problem)
        return NULL;
    struct slice text = slice_of(at + scan.start, scan.end - scan.start);
    size_t start = column->values.size;
    uint32_t spelling;
    if (!read_whole(d, node->type, text, &column->values, &spelling)) {
        column->values.size = start;
        return decode_misfit(d, node, column, at);
    }
    struct slice value = slice_from(buf_slice(&column->values), start);
    d->scratch.size = 0;
    if (whole_put(&d->variant, node->type, value, spelling, &d->scratch) &&
        slice_equal(buf_slice(&d->scratch), text))
        layout_set_spelling(&d->layout, node, column->length, spelling);
    else
        layout_set_literal(&d->layout, node, column->length, text);
    d->bytes += value.size;
    column_end_bytes(column);
    return (d->whole_bytes += value.size) <= JSON_WHOLE_BYTES_MAX ? at + scan.end : NULL;
}
