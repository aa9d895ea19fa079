/* The stored form lists only what is not implied, so that a record which lacks some kind of place
 * is stored like one that has it:
 *
 *   for each gap that differs from implied_gap(), in order:  kind | size << 4, then its bytes
 *   if there is indentation:                                 GAP_KINDS, its byte, its width */
#include "format/json/spacing.h"

#include "base/reader.h"
#include "format/json/walk.h"

static uint64_t gap_of(const uint8_t *bytes, size_t size)
{
    uint64_t gap = 0;
    for (size_t i = 0; i < size; i++)
        gap |= (uint64_t)bytes[i] << 8 * i;
    return gap;
}

static bool note_indent(struct spacing_notes *notes, struct slice indent,
                        struct spacing_depth depth)
{
    struct spacing *spacing = &notes->spacing;
    bool arrays_indent =
        (notes->other >> GAP_ARRAY_OPEN & 1) && spacing_ends_line(spacing->gaps[GAP_ARRAY_OPEN]);
    size_t level = arrays_indent ? depth.all : depth.objects;
    if (spacing->indent_byte == 0 && level > 0) {
        spacing->indent_byte = indent.size > 0 ? indent.data[0] : ' ';
        spacing->indent_width = (uint8_t)MIN(indent.size / level, INDENT_WIDTH_MAX);
    }
    bool regular = indent.size == level * spacing->indent_width;
    for (size_t i = 0; i < indent.size; i++)
        regular &= indent.data[i] == spacing->indent_byte;
    return regular;
}

const uint8_t *spacing_read(struct spacing_notes *notes, const uint8_t *at, enum gap_kind kind,
                            struct spacing_depth depth)
{
    const uint8_t *end = at;
    const uint8_t *line = NULL;
    for (; walk_is_space(*end); end++)
        line = *end == '\n' ? end + 1 : line;
    if (end == at || (end == at + 1 && *at == ' ')) {
        notes->simple |= end == at ? SPACING_NONE(kind) : SPACING_ONE(kind);
        return end;
    }
    size_t size = (size_t)((line ? line : end) - at);
    uint64_t gap = gap_of(at, MIN(size, GAP_BYTES_MAX));
    bool differs = (notes->other >> kind & 1) && notes->spacing.gaps[kind] != gap;
    notes->other |= 1U << kind;
    notes->spacing.gaps[kind] = gap;
    if (differs || size > GAP_BYTES_MAX ||
        (line && !note_indent(notes, slice_of(line, (size_t)(end - line)), depth)))
        notes->irregular = true;
    return end;
}

/* From the gaps of earlier kinds. */
static uint64_t implied_gap(const uint64_t *gaps, enum gap_kind kind)
{
    switch (kind) {
    case GAP_OBJECT_COMMA:
        return gaps[GAP_OBJECT_OPEN] ? gaps[GAP_OBJECT_OPEN] : gaps[GAP_AFTER_COLON];
    case GAP_OBJECT_CLOSE:
    case GAP_ARRAY_OPEN:
        return gaps[GAP_OBJECT_OPEN];
    case GAP_ARRAY_COMMA:
        return gaps[GAP_ARRAY_OPEN] ? gaps[GAP_ARRAY_OPEN] : gaps[GAP_OBJECT_COMMA];
    case GAP_ARRAY_CLOSE:
        return gaps[GAP_ARRAY_OPEN];
    default:
        return 0;
    }
}

bool spacing_store(struct spacing_notes *notes, struct buf *out)
{
    uint32_t none = notes->simple & 0xffff;
    uint32_t one = notes->simple >> 16;
    if (notes->irregular || (none & one) || ((none | one) & notes->other))
        return false;
    if ((one | notes->other) == 0)
        return true;
    /* What the loop below would find for Python's spacing. */
    uint32_t loose = 1U << GAP_AFTER_COLON | 1U << GAP_OBJECT_COMMA | 1U << GAP_ARRAY_COMMA;
    if (spacing_is_loose(notes) && ((one & ~loose) | (none & loose) | notes->other) == 0) {
        buf_put(out, (uint8_t[]){GAP_AFTER_COLON | 1 << 4, ' '}, 2);
        return true;
    }
    struct spacing *spacing = &notes->spacing;
    for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
        uint64_t implied = implied_gap(spacing->gaps, kind);
        if ((notes->other >> kind & 1) == 0)
            spacing->gaps[kind] = none >> kind & 1 ? 0 : one >> kind & 1 ? ' ' : implied;
        if (spacing->gaps[kind] != implied) {
            size_t size = spacing_gap_size(spacing->gaps[kind]);
            buf_put_byte(out, (uint8_t)(kind | size << 4));
            store_le64(buf_reserve(out, 8), spacing->gaps[kind]);
            out->size += size;
        }
    }
    if (spacing->indent_width > 0)
        buf_put(out, (uint8_t[]){GAP_KINDS, spacing->indent_byte, spacing->indent_width}, 3);
    return true;
}

bool spacing_load(struct slice stored, struct spacing *out)
{
    struct reader r = reader_of(stored);
    *out = (struct spacing){0};
    for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
        out->gaps[kind] = implied_gap(out->gaps, kind);
        if (r.left > 0 && (*r.next & 0x8f) == kind) {
            size_t size = reader_byte(&r) >> 4;
            out->gaps[kind] = gap_of(reader_word(&r, size), size);
        }
    }
    if (r.left > 0) {
        r.failed |= reader_byte(&r) != GAP_KINDS;
        out->indent_byte = reader_byte(&r);
        out->indent_width = reader_byte(&r);
    }
    return reader_finished(&r) && out->indent_width <= INDENT_WIDTH_MAX;
}
