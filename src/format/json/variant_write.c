/* Variants to JSON text. */
#include "format/json/variant.h"

#include "base/text.h"
#include "base/utf8.h"
#include "format/json/hinted.h"
#include "format/json/limits.h"
#include "format/json/temporal.h"

#include <math.h>

struct writing {
    struct json_variant *state;
    struct variant variant;
    struct style style;
    struct buf *out;
    size_t start;
};

/* The kinds that are written as a column of some type is. */
static const struct {
    enum type type;
    uint32_t spelling;
} TYPED[VARIANT_OBJECT] = {
    [VARIANT_DATE] = {TYPE_DATE, 0},
    [VARIANT_TIME] = {TYPE_TIME, TEMPORAL_MICROS},
    [VARIANT_TIMESTAMP] = {TYPE_TIMESTAMP, TEMPORAL_MICROS},
    [VARIANT_TIMESTAMPTZ] = {TYPE_TIMESTAMPTZ, TEMPORAL_MICROS | TEMPORAL_UTC},
    [VARIANT_TIMESTAMP_NS] = {TYPE_TIMESTAMP_NS, TEMPORAL_NANOS},
    [VARIANT_TIMESTAMPTZ_NS] = {TYPE_TIMESTAMPTZ_NS, TEMPORAL_NANOS | TEMPORAL_UTC},
    [VARIANT_UUID] = {TYPE_UUID, 0},
};

static bool put_typed(struct writing *w, struct field field, const void *value, uint32_t spelling)
{
    uint8_t *end = hinted_put(buf_reserve(w->out, NUMBER_ROOM), &field, value, spelling);
    if (end)
        w->out->size = (size_t)(end - w->out->data);
    return end != NULL;
}

static bool put_decimal(struct writing *w, uint8_t scale, struct slice bytes)
{
    __int128 unscaled = variant_signed(bytes);
    return scale <= DECIMAL_PRECISION_MAX &&
           put_typed(w, (struct field){.type = TYPE_DECIMAL, .scale = scale}, &unscaled, scale);
}

static void put_real(struct writing *w, struct slice bytes)
{
    float single;
    double value;
    if (bytes.size == sizeof single)
        value = *(float *)memcpy(&single, bytes.data, sizeof single);
    else
        memcpy(&value, bytes.data, sizeof value);
    if (isfinite(value))
        style_put_double(w->out, &w->style, value);
    else
        buf_put_text(w->out, isnan(value) ? "\"NaN\""
                             : value > 0  ? "\"Infinity\""
                                          : "\"-Infinity\"");
}

static bool put_primitive(struct writing *w, const struct variant_value *value)
{
    static const char *const words[] = {"null", "true", "false"};
    enum variant_kind kind = value->kind;
    if (kind <= VARIANT_FALSE) {
        buf_put_text(w->out, words[kind]);
    } else if (kind <= VARIANT_INT64) {
        return put_decimal(w, 0, value->bytes);
    } else if (kind == VARIANT_DOUBLE || kind == VARIANT_FLOAT) {
        put_real(w, value->bytes);
    } else if (kind <= VARIANT_DECIMAL16) {
        return put_decimal(w, value->bytes.data[0], slice_from(value->bytes, 1));
    } else if (kind == VARIANT_STRING) {
        if (!utf8_valid(value->bytes))
            return false;
        style_put_string(w->out, &w->style, value->bytes);
    } else if (kind == VARIANT_BINARY) {
        buf_put_byte(w->out, '"');
        text_put_base64(w->out, value->bytes);
        buf_put_byte(w->out, '"');
    } else {
        return put_typed(w, (struct field){.type = TYPED[kind].type}, value->bytes.data,
                         TYPED[kind].spelling);
    }
    return true;
}

static bool put_value(struct writing *w, struct slice bytes, size_t depth);

/* Each item is confined to its own bytes, so that none can be written many times over. */
static bool put_item(struct writing *w, const struct variant_value *container, size_t start,
                     size_t end, size_t depth)
{
    return start < end && end <= container->bytes.size &&
           put_value(w, slice_part(container->bytes, start, end - start), depth + 1);
}

static bool put_elements(struct writing *w, const struct variant_value *array, size_t depth)
{
    for (size_t i = 0; i < array->count; i++) {
        if (i > 0)
            style_put_comma(w->out, &w->style);
        if (!put_item(w, array, variant_item_offset(array, i), variant_item_offset(array, i + 1),
                      depth))
            return false;
    }
    return true;
}

static int compare_places(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* In the order of their values. `order` is a stack with an offset and an id for each member. */
static bool put_members(struct writing *w, const struct variant_value *object, size_t depth)
{
    struct json_variant *state = w->state;
    size_t first = state->order.count;
    for (size_t i = 0; i < object->count; i++)
        VEC_PUSH(&state->order, variant_item_offset(object, i) << 32 | variant_item_id(object, i));
    VEC_PUSH(&state->order, object->bytes.size << 32);
    vec_sort(state->order.items + first, object->count, sizeof(uint64_t), compare_places);
    for (size_t i = first; i < first + object->count; i++) {
        uint64_t place = state->order.items[i];
        struct slice key;
        if (!variant_key(&w->variant, (uint32_t)place, &key) || !utf8_valid(key))
            return false;
        if (i > first)
            style_put_comma(w->out, &w->style);
        style_put_key(w->out, &w->style, key);
        if (!put_item(w, object, place >> 32, state->order.items[i + 1] >> 32, depth))
            return false;
    }
    state->order.count = first;
    return true;
}

static bool put_value(struct writing *w, struct slice bytes, size_t depth)
{
    struct variant_value value;
    if (w->out->size - w->start > JSON_RECORD_BYTES_MAX || !variant_read(bytes, &value))
        return false;
    if (value.kind < VARIANT_OBJECT)
        return put_primitive(w, &value);
    bool is_object = value.kind == VARIANT_OBJECT;
    buf_put_byte(w->out, is_object ? '{' : '[');
    bool ok =
        depth < JSON_NESTING_MAX && (is_object ? put_members : put_elements)(w, &value, depth);
    buf_put_byte(w->out, is_object ? '}' : ']');
    return ok;
}

bool json_from_variant(struct json_variant *state, struct slice variant, struct style style,
                       struct buf *out)
{
    real_prepare();
    struct writing w = {.state = state, .style = style, .out = out, .start = out->size};
    state->order.count = 0;
    bool ok = variant_open(variant, &w.variant) && put_value(&w, w.variant.value, 0);
    if (!ok)
        out->size = w.start;
    return ok;
}
