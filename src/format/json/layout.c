#include "format/json/layout.h"

#include "base/reader.h"
#include "format/json/escape.h"
#include "format/json/limits.h"

static void reset_node(struct node *node)
{
    node->spelling = 0;
    node->nulls_are_rescued = false;
    node->shape_start = node->shape_size = 0;
    node->next_change = 0;
}

void layout_begin(struct layout_writer *writer)
{
    for (size_t i = 0; i < writer->changed.count; i++)
        reset_node(writer->changed.items[i]);
    writer->changed.count = 0;
    writer->changes.size = 0;
    writer->too_large = false;
}

static bool begin_change(struct layout_writer *writer, struct node *node, size_t slot,
                         enum change_kind kind, size_t size)
{
    writer->too_large |= writer->changes.size + size > JSON_LAYOUT_BYTES_MAX;
    if (writer->too_large)
        return false;
    VEC_PUSH(&writer->changed, node);
    buf_put_varint(&writer->changes, (uint64_t)node->rank << 2 | kind);
    buf_put_varint(&writer->changes, plan_ordinal(node, slot));
    return true;
}

static void put_counted(struct buf *out, struct slice bytes)
{
    buf_put_varint(out, bytes.size);
    buf_put_slice(out, bytes);
}

void layout_set_spelling(struct layout_writer *writer, struct node *node, size_t slot,
                         uint32_t spelling)
{
    if (node->spelling == spelling || !begin_change(writer, node, slot, CHANGE_SPELLING, 0))
        return;
    buf_put_varint(&writer->changes, spelling);
    node->spelling = spelling;
}

void layout_set_shape(struct layout_writer *writer, struct node *node, size_t slot,
                      struct slice shape)
{
    if (node->spelling == SPELLING_SHAPED &&
        slice_equal(shape, slice_of(writer->changes.data + node->shape_start, node->shape_size)))
        return;
    if (!begin_change(writer, node, slot, CHANGE_SHAPE, shape.size))
        return;
    put_counted(&writer->changes, shape);
    node->spelling = SPELLING_SHAPED;
    node->shape_start = (uint32_t)(writer->changes.size - shape.size);
    node->shape_size = (uint32_t)shape.size;
}

void layout_set_literal(struct layout_writer *writer, struct node *node, size_t slot,
                        struct slice token)
{
    if (begin_change(writer, node, slot, CHANGE_LITERAL, token.size))
        put_counted(&writer->changes, token);
}

void layout_toggle_rescued(struct layout_writer *writer, struct node *node, size_t slot)
{
    if (begin_change(writer, node, slot, CHANGE_RESCUED, 0))
        node->nulls_are_rescued = !node->nulls_are_rescued;
}

bool layout_finish(const struct layout_writer *writer, const struct layout_head *head,
                   struct buf *out)
{
    out->size = 0;
    buf_put_varint(out, head->field_count);
    buf_put_varint(out, head->dialect | head->habit << 3 | head->escape_style << 4);
    put_counted(out, head->spacing);
    buf_put_slice(out, buf_slice(&writer->changes));
    return !writer->too_large && out->size <= JSON_LAYOUT_BYTES_MAX;
}

void layout_writer_free(struct layout_writer *writer)
{
    buf_free(&writer->changes);
    VEC_FREE(&writer->changed);
}

static bool parse_change(struct layout *layout, const struct plan *plan, struct reader *r)
{
    uint64_t code = reader_varint(r);
    if (code >> 2 >= layout->head.field_count)
        return false;
    struct layout_change change = {.node = plan->by_rank[code >> 2], .kind = code & 3};
    change.ordinal = reader_varint(r);
    uint64_t number = change.kind == CHANGE_RESCUED ? 0 : reader_varint(r);
    if (change.kind == CHANGE_SPELLING)
        change.spelling = (uint32_t)number;
    else
        change.bytes = reader_slice(r, number);
    VEC_PUSH(&layout->changes, change);
    return !r->failed;
}

bool layout_parse(struct layout *layout, const struct plan *plan, struct slice bytes)
{
    for (size_t i = 0; i < layout->changes.count; i++)
        reset_node(layout->changes.items[i].node);
    layout->changes.count = 0;
    layout->bytes.size = 0;
    if (bytes.size > JSON_LAYOUT_BYTES_MAX)
        return false;
    buf_put_slice(&layout->bytes, bytes);

    struct reader r = reader_of(buf_slice(&layout->bytes));
    struct layout_head *head = &layout->head;
    head->field_count = reader_varint(&r);
    uint64_t habits = reader_varint(&r);
    head->dialect = habits & 7;
    head->habit = habits >> 3 & 1;
    head->escape_style = (unsigned)(habits >> 4);
    head->spacing = reader_slice(&r, reader_varint(&r));
    bool ok = !r.failed && head->field_count <= plan->count && head->dialect < DIALECT_COUNT &&
              habits >> 4 < ESCAPE_STYLES;
    while (ok && r.left > 0)
        ok = parse_change(layout, plan, &r);
    return ok;
}

void layout_rewind(struct layout *layout)
{
    for (size_t i = 0; i < layout->changes.count; i++)
        reset_node(layout->changes.items[i].node);
    for (size_t i = layout->changes.count; i > 0; i--) {
        struct layout_change *change = &layout->changes.items[i - 1];
        change->next = change->node->next_change;
        change->node->next_change = (uint32_t)i;
    }
}

struct slice layout_advance(const struct layout *layout, struct node *node, size_t slot)
{
    struct slice literal = SLICE_NULL;
    while (node->next_change != 0) {
        const struct layout_change *change = &layout->changes.items[node->next_change - 1];
        if (change->ordinal > plan_ordinal(node, slot))
            break;
        node->next_change = change->next;
        switch (change->kind) {
        case CHANGE_SPELLING:
            node->spelling = change->spelling;
            node->shape_start = node->shape_size = 0;
            break;
        case CHANGE_SHAPE:
            node->spelling = SPELLING_SHAPED;
            node->shape_start = (uint32_t)(change->bytes.data - layout->bytes.data);
            node->shape_size = (uint32_t)change->bytes.size;
            break;
        case CHANGE_LITERAL:
            literal = change->bytes;
            break;
        case CHANGE_RESCUED:
            node->nulls_are_rescued = !node->nulls_are_rescued;
            break;
        }
    }
    return literal;
}

void layout_free(struct layout *layout)
{
    buf_free(&layout->bytes);
    VEC_FREE(&layout->changes);
}
