/* Each step takes the place to write at and returns the end of what it wrote. Before a value there
 * are always VALUE_ROOM bytes, so that only keys, strings and indentation need to ask for more. */
#include "format/json/encoder.h"

#include "base/reader.h"
#include "format/json/escape.h"
#include "format/json/hinted.h"
#include "format/json/layout.h"
#include "format/json/limits.h"
#include "format/json/rescued.h"
#include "format/json/whole.h"

#include <math.h>

#define VALUE_ROOM (NUMBER_ROOM + 64)

/* A gap together with the punctuation beside it. */
struct mark {
    uint64_t text;
    uint8_t size;
    bool indents;
};

struct json_encoder {
    struct plan plan;
    const struct vector_loops *loops;
    uint64_t record;

    /* From the last layout, which the next row is likely to have too. */
    bool loaded;
    struct layout layout;
    struct buf stored_spacing;
    struct spacing spacing;
    struct mark marks[GAP_KINDS];
    struct vector_set stops;
    unsigned slow_traits; /* of keys that put_quick_lead() cannot write */

    /* Of the row at hand. */
    struct buf *out;
    size_t start;
    uint8_t *limit; /* VALUE_ROOM before the end of `out` */
    struct slice rescued;
    const char *problem; /* once set, loops end and what is written is thrown away */
    struct buf key;
    struct json_variant variant;
};

struct json_encoder *json_encoder_open(const struct schema *schema)
{
    struct json_encoder *e = mem_zeroed(1, sizeof *e);
    plan_init(&e->plan, schema);
    e->loops = vector_best();
    return e;
}

void json_encoder_close(struct json_encoder *encoder)
{
    if (encoder == NULL)
        return;
    plan_free(&encoder->plan);
    layout_free(&encoder->layout);
    buf_free(&encoder->stored_spacing);
    buf_free(&encoder->key);
    json_variant_free(&encoder->variant);
    free(encoder);
}

void json_encoder_bind(struct json_encoder *encoder, const struct json_binding *bindings)
{
    plan_take_bindings(&encoder->plan, bindings);
}

void json_encoder_use_portable(struct json_encoder *encoder)
{
    encoder->loops = vector_portable();
}

static uint8_t *fail(struct json_encoder *e, uint8_t *to, const char *problem)
{
    e->problem = problem;
    return to;
}

static uint8_t *grow(struct json_encoder *e, const uint8_t *to, size_t more)
{
    struct buf *out = e->out;
    out->size = (size_t)(to - out->data);
    if (out->size - e->start > JSON_RECORD_BYTES_MAX)
        e->problem = "the record would be larger than any that is decoded";
    uint8_t *room = buf_reserve(out, more + VALUE_ROOM);
    e->limit = out->data + out->capacity - VALUE_ROOM;
    return room;
}

static ALWAYS_INLINE uint8_t *make_room(struct json_encoder *e, uint8_t *to, size_t more)
{
    return LIKELY(e->limit - to >= (ptrdiff_t)more) ? to : grow(e, to, more);
}

static uint8_t *put_bytes(struct json_encoder *e, uint8_t *to, struct slice bytes)
{
    return mempcpy(make_room(e, to, bytes.size), bytes.data, bytes.size);
}

static uint8_t *put_indent(struct json_encoder *e, uint8_t *to, const struct node *level)
{
    size_t size = (size_t)e->spacing.indent_width *
                  (e->marks[GAP_ARRAY_OPEN].indents ? level->depth.all : level->depth.objects);
    return (uint8_t *)memset(make_room(e, to, size), e->spacing.indent_byte, size) + size;
}

static ALWAYS_INLINE uint8_t *put_mark(struct json_encoder *e, uint8_t *to, enum gap_kind kind,
                                       const struct node *level)
{
    struct mark mark = e->marks[kind];
    store_le64(to, mark.text);
    return UNLIKELY(mark.indents) ? put_indent(e, to + mark.size, level) : to + mark.size;
}

/* `last` is the kind of gap that another item would follow: `open` if there was none. */
static ALWAYS_INLINE uint8_t *put_closing(struct json_encoder *e, uint8_t *to,
                                          const struct node *node, enum gap_kind open,
                                          enum gap_kind last)
{
    enum gap_kind in_object = last == open ? GAP_OBJECT_EMPTY : GAP_OBJECT_CLOSE;
    to = put_mark(e, make_room(e, to, 0), open + (in_object - GAP_OBJECT_OPEN), node);
    *to = open == GAP_OBJECT_OPEN ? '}' : ']';
    return to + 1;
}

/* Starts at a byte that may need an escape. */
static uint8_t *put_escaped(struct json_encoder *e, uint8_t *to, struct slice text)
{
    while (text.size > 0) {
        to = escape_put(make_room(e, to, text.size), &text, e->layout.head.escape_style);
        if (text.size > 0 && !vector_set_has(&e->stops, text.data[0])) {
            size_t plain = e->loops->copy_until(to, text, &e->stops);
            to += plain;
            text = slice_from(text, plain);
        }
    }
    return to;
}

/* `text` lies in a buf. */
static ALWAYS_INLINE uint8_t *put_string(struct json_encoder *e, uint8_t *to, struct slice text)
{
    to = make_room(e, to, text.size);
    *to++ = '"';
    size_t plain = e->loops->copy_until(to, text, &e->stops);
    to += plain;
    if (UNLIKELY(plain < text.size))
        to = put_escaped(e, to, slice_from(text, plain));
    *to = '"';
    return to + 1;
}

static uint8_t *put_colon(struct json_encoder *e, uint8_t *to, const struct node *level)
{
    to = put_mark(e, to, GAP_BEFORE_COLON, level);
    *to = ':';
    return put_mark(e, to + 1, GAP_AFTER_COLON, level);
}

/* Writes `e->key`. */
static uint8_t *put_any_key(struct json_encoder *e, uint8_t *to, const struct node *level)
{
    buf_reserve(&e->key, 0);
    return put_colon(e, put_string(e, to, buf_slice(&e->key)), level);
}

/* Writes what comes between two values in an object. */
static uint8_t *put_lead(struct json_encoder *e, uint8_t *to, const struct node *node,
                         enum gap_kind gap)
{
    to = put_mark(e, make_room(e, to, 0), gap, node);
    if (!(node->key_traits & e->layout.head.escape_style) && e->marks[GAP_BEFORE_COLON].size == 0)
        return put_mark(e, put_bytes(e, to, node->key), GAP_AFTER_COLON, node);
    e->key.size = 0;
    buf_put_slice(&e->key, field_source(node->field));
    return put_any_key(e, to, node);
}

/* The same in three stores, for a short key that needs no more escapes, on a line with others. */
static ALWAYS_INLINE uint8_t *put_quick_lead(const struct json_encoder *e, uint8_t *to,
                                             const struct node *node, enum gap_kind gap)
{
    const struct mark *before = &e->marks[gap];
    const struct mark *after = &e->marks[GAP_AFTER_COLON];
    uint8_t *key = to + before->size;
    uint8_t *colon = key + node->key.size;
    uint8_t *end = colon + after->size;
    store_le64(to, before->text);
    memcpy(key, node->key.data, PLAN_KEY_PADDING);
    store_le64(colon, after->text);
    return end;
}

/* With its key, unless `member` is NULL. */
static uint8_t *put_rescued(struct json_encoder *e, uint8_t *to, const struct node *member)
{
    struct slice value;
    if (!rescued_next(&e->rescued, member ? &e->key : NULL, &value))
        return fail(e, to, "a rescued value is missing");
    return put_bytes(e, member ? put_any_key(e, to, member) : to, value);
}

static ALWAYS_INLINE uint8_t *put_word(uint8_t *to, const char word[static 6], size_t size)
{
    return (uint8_t *)memcpy(to, word, 6) + size;
}

static uint8_t *put_real(struct json_encoder *e, uint8_t *to, const struct node *node,
                         const uint8_t *bytes)
{
    double value;
    float single;
    bool is_float = node->type == TYPE_FLOAT;
    if (is_float)
        value = *(float *)memcpy(&single, bytes, sizeof single);
    else
        memcpy(&value, bytes, sizeof value);
    if (UNLIKELY(!isfinite(value) || node->spelling > SPELLING_FIXED + NUMBER_DECIMALS_MAX))
        return fail(e, to, "a number cannot be written");
    *to = '-';
    to += signbit(value) != 0;
    struct real_decimal decimal =
        is_float ? real_shortest_float((float)value) : real_shortest(value);
    if (UNLIKELY(node->spelling >= SPELLING_FIXED))
        return number_put_fixed(to, decimal, node->spelling - SPELLING_FIXED);
    return number_put_real(to, decimal,
                           node->spelling ? node->spelling - 1 : e->layout.head.dialect);
}

static uint8_t *put_whole(struct json_encoder *e, const uint8_t *to, const struct node *node,
                          struct slice value)
{
    e->out->size = (size_t)(to - e->out->data);
    if (!whole_put(&e->variant, node->type, value, node->spelling, e->out))
        e->problem = "a value cannot be written as it is spelled";
    return grow(e, e->out->data + e->out->size, 0);
}

static uint8_t *put_object(struct json_encoder *e, uint8_t *to, struct node *node,
                           const struct column *column, size_t slot);
static uint8_t *put_items(struct json_encoder *e, uint8_t *to, struct node *node,
                          const struct column *column, size_t slot);

static ALWAYS_INLINE struct slice bytes_of(const struct column *column, size_t slot)
{
    size_t start = column_offset(column, slot);
    return slice_of(column->values.data + start, column_offset(column, slot + 1) - start);
}

static ALWAYS_INLINE uint8_t *put_value(struct json_encoder *e, uint8_t *to, struct node *node,
                                        const struct column *column, size_t slot)
{
    if (UNLIKELY(node->next_change != 0)) {
        struct slice literal = layout_advance(&e->layout, node, slot);
        if (literal.data)
            return put_bytes(e, to, literal);
    }
    if (!column_is_valid(column, slot))
        return UNLIKELY(node->nulls_are_rescued) ? put_rescued(e, to, NULL)
                                                 : put_word(to, "null\0", 4);
    enum type type = node->type;
    if (type == TYPE_STRING)
        return put_string(e, to, bytes_of(column, slot));
    if (type == TYPE_LONG)
        return number_put_long(to, column_int64(column, slot));
    if (type == TYPE_DOUBLE && LIKELY(node->spelling == 0 && isfinite(column_double(column, slot))))
        return number_put_double(to, column_double(column, slot), e->layout.head.dialect);
    if (type == TYPE_STRUCT)
        return put_object(e, to, node, column, slot);
    if (type_is_nested(type))
        return put_items(e, to, node, column, slot);
    if (UNLIKELY(node->is_text))
        return put_bytes(e, to, bytes_of(column, slot));
    if (type == TYPE_BOOLEAN) {
        static const char words[2][6] = {"false", "true"};
        bool value = column_boolean(column, slot);
        return put_word(to, words[value], 5U - value);
    }
    if (type == TYPE_DOUBLE || type == TYPE_FLOAT)
        return put_real(e, to, node, column_fixed(column, slot));
    if (whole_is_type(type))
        return put_whole(e, to, node, bytes_of(column, slot));
    uint8_t *end = hinted_put(to, node->field, column_fixed(column, slot), node->spelling);
    return end ? end : fail(e, to, "a value cannot be written as it is spelled");
}

/* Of a list or a map. */
static uint8_t *put_items(struct json_encoder *e, uint8_t *to, struct node *node,
                          const struct column *column, size_t slot)
{
    bool is_map = node->type == TYPE_MAP;
    struct node *child = &node->children[is_map];
    enum gap_kind open = is_map ? GAP_OBJECT_OPEN : GAP_ARRAY_OPEN;
    enum gap_kind gap = open;
    size_t first = column_offset(column, slot);
    size_t end = column_offset(column, slot + 1);
    plan_enter_scope(node, e->record, first);
    *to++ = is_map ? '{' : '[';
    for (size_t i = first; i < end && !e->problem; i++) {
        to = put_mark(e, make_room(e, to, 0), gap, child);
        gap = open + (GAP_OBJECT_COMMA - GAP_OBJECT_OPEN);
        if (is_map)
            to = put_colon(e, put_string(e, to, bytes_of(&column->children[0], i)), child);
        to = put_value(e, to, child, &column->children[is_map], i);
    }
    return put_closing(e, to, node, open, gap);
}

/* An object that is being written. */
struct object {
    struct node *node;
    const struct column *column;
    size_t slot;
    enum gap_kind gap; /* before its next member */
};

static ALWAYS_INLINE uint8_t *put_children(struct json_encoder *e, uint8_t *to,
                                           struct object *object, size_t first, size_t count,
                                           bool omit_nulls)
{
    struct node *child = &object->node->children[first];
    const struct column *columns = object->column->children;
    for (; count > 0; count--, child++) {
        const struct column *column = &columns[child->column];
        if (omit_nulls && (!column_is_valid(column, object->slot) || child->is_record_key))
            continue;
        bool quick = to <= e->limit && (child->key_traits & e->slow_traits) == 0;
        to = LIKELY(quick) ? put_quick_lead(e, to, child, object->gap)
                           : put_lead(e, to, child, object->gap);
        to = put_value(e, to, child, column, object->slot);
        object->gap = GAP_OBJECT_COMMA;
    }
    return to;
}

static uint8_t *put_stranger(struct json_encoder *e, uint8_t *to, struct object *object,
                             struct slice null_key)
{
    const struct node *level = object->node->children;
    to = put_mark(e, make_room(e, to, 0), object->gap, level);
    object->gap = GAP_OBJECT_COMMA;
    if (null_key.data == NULL)
        return put_rescued(e, to, level);
    return put_word(put_colon(e, put_bytes(e, to, null_key), level), "null\0", 4);
}

__attribute__((noinline)) static uint8_t *put_shaped(struct json_encoder *e, uint8_t *to,
                                                     struct object *object)
{
    const struct node *node = object->node;
    struct reader r =
        reader_of(slice_part(buf_slice(&e->layout.bytes), node->shape_start, node->shape_size));
    size_t unused = node->child_count;
    while (r.left > 0 && !e->problem) {
        uint64_t code = reader_varint(&r);
        uint64_t count = code == SHAPE_RESCUED ? 0 : reader_varint(&r);
        struct slice key = code == SHAPE_NULL ? reader_slice(&r, count) : SLICE_NULL;
        if (!r.failed && (code == SHAPE_NULL || code == SHAPE_RESCUED)) {
            to = put_stranger(e, to, object, key);
            continue;
        }
        if (r.failed || code % 2 != 0 || count == 0 || count > unused ||
            code / 2 > node->child_count - count)
            return fail(e, to, "an object's members are not those of its struct");
        unused -= count;
        to = put_children(e, to, object, code / 2, count, false);
    }
    return put_closing(e, to, node, GAP_OBJECT_OPEN, object->gap);
}

static uint8_t *put_object(struct json_encoder *e, uint8_t *to, struct node *node,
                           const struct column *column, size_t slot)
{
    *to++ = '{';
    if (node->spelling == SPELLING_SHAPED || e->problem)
        return put_shaped(e, to, &(struct object){node, column, slot, GAP_OBJECT_OPEN});
    size_t count = node->child_count;
    while (count > 0 && node->children[count - 1].rank >= e->layout.head.field_count)
        count--;
    struct object object = {node, column, slot, GAP_OBJECT_OPEN};
    enum object_habit habit = node->spelling ? node->spelling - 1 : e->layout.head.habit;
    if (count > 0)
        to = put_children(e, to, &object, 0, count, habit == HABIT_OMIT_NULLS);
    return put_closing(e, to, node, GAP_OBJECT_OPEN, object.gap);
}

static bool load_spacing(struct json_encoder *e, struct slice stored)
{
    if (!spacing_load(stored, &e->spacing))
        return false;
    for (enum gap_kind kind = 0; kind < GAP_KINDS; kind++) {
        uint64_t gap = e->spacing.gaps[kind];
        uint64_t text = kind == GAP_OBJECT_COMMA || kind == GAP_ARRAY_COMMA ? gap << 8 | ',' : gap;
        e->marks[kind] =
            (struct mark){text, (uint8_t)spacing_gap_size(text), spacing_ends_line(gap)};
    }
    e->stored_spacing.size = 0;
    buf_put_slice(&e->stored_spacing, stored);
    return true;
}

static bool load_layout(struct json_encoder *e, struct slice bytes)
{
    if (e->loaded && slice_equal(bytes, buf_slice(&e->layout.bytes)))
        return true;
    const struct layout_head *head = &e->layout.head;
    unsigned style_before = head->escape_style;
    if (!layout_parse(&e->layout, &e->plan, bytes))
        return false;
    if (!e->loaded || head->escape_style != style_before)
        e->stops = escape_stops(head->escape_style);
    if ((!e->loaded || !slice_equal(head->spacing, buf_slice(&e->stored_spacing))) &&
        !load_spacing(e, head->spacing))
        return false;
    bool on_one_line = !e->marks[GAP_OBJECT_OPEN].indents && !e->marks[GAP_OBJECT_COMMA].indents &&
                       !e->marks[GAP_AFTER_COLON].indents;
    e->slow_traits = head->escape_style | KEY_LONG |
                     (on_one_line && e->marks[GAP_BEFORE_COLON].size == 0 ? 0 : KEY_ANY);
    return true;
}

bool json_encode(struct json_encoder *encoder, const struct column *root, size_t row,
                 struct slice layout, struct slice rescued, struct buf *out, struct error *err)
{
    struct json_encoder *e = encoder;
    struct node *node = e->plan.root;
    ASSERT(row < root->length);
    e->loaded = load_layout(e, layout);
    if (!e->loaded)
        return FAIL(err, ERROR_CORRUPT, "the JSON layout of row %zu is malformed", row);
    layout_rewind(&e->layout);
    plan_enter_scope(node, ++e->record, row);
    e->out = out;
    e->start = out->size;
    e->rescued = rescued;
    e->problem = NULL;

    uint8_t *to = put_mark(e, grow(e, buf_reserve(out, 0), 0), GAP_LEADING, node);
    if (node->next_change != 0)
        layout_advance(&e->layout, node, row);
    to = put_mark(e, put_object(e, to, node, root, row), GAP_TRAILING, node);
    if (e->problem == NULL && e->rescued.size > 1)
        e->problem = "a rescued value is left over";
    out->size = e->problem ? e->start : (size_t)(to - out->data);
    return e->problem == NULL ||
           FAIL(err, ERROR_CORRUPT, "the JSON layout does not suit row %zu: %s", row, e->problem);
}
