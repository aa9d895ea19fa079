/* Values that take more than the few instructions which decode_nested.c spends in line. */
#include "format/json/decoding.h"

#include "format/json/hinted.h"
#include "format/json/walk.h"

static const uint8_t *unescape(struct json_decoder *d, const uint8_t *at, struct buf *out)
{
    d->escapes.lone_surrogate = false;
    for (at++; at;) {
        const uint8_t *mark = decode_find_mark(d, at);
        decode_copy(out, at, (size_t)(mark - at));
        if (*mark != '\\')
            return *mark == '"' ? mark + 1 : NULL;
        do {
            uint8_t *to = buf_reserve(out, 4);
            at = escape_read(mark, &to, &d->escapes);
            out->size = (size_t)(to - out->data);
            mark = at;
        } while (at && *at == '\\');
    }
    return NULL;
}

const uint8_t *decode_text(struct json_decoder *d, const uint8_t *at, struct slice *value)
{
    if (*at != '"')
        return NULL;
    const uint8_t *mark = decode_find_mark(d, at + 1);
    if (LIKELY(*mark == '"')) {
        *value = slice_of(at + 1, (size_t)(mark - at - 1));
        return mark + 1;
    }
    d->unescaped.size = 0;
    at = unescape(d, at, &d->unescaped);
    *buf_reserve(&d->unescaped, 1) = '"';
    *value = buf_slice(&d->unescaped);
    d->inexact |= d->escapes.lone_surrogate;
    return at;
}

const uint8_t *decode_escaped_string(struct json_decoder *d, struct node *node,
                                     struct column *column, const uint8_t *at)
{
    size_t size_before = column->values.size;
    const uint8_t *end = unescape(d, at, &column->values);
    if (LIKELY(end && !d->escapes.lone_surrogate)) {
        column_end_bytes(column);
        return end;
    }
    column->values.size = size_before;
    return end ? decode_misfit(d, node, column, at) : NULL;
}

const uint8_t *decode_rescue(struct json_decoder *d, const struct node *node, struct slice key,
                             const uint8_t *at)
{
    struct slice rest = slice_from(buf_slice(&d->text), (size_t)(at - d->text.data));
    struct json_scan scan = json_scan_nested(rest, node->depth.all + (size_t)(key.data != NULL));
    if (scan.problem)
        return NULL;
    rescued_add(&d->rescued, d->root, node, key, slice_of(at, scan.end));
    return d->rescued.text.size < JSON_RESCUED_BYTES_MAX ? at + scan.end : NULL;
}

const uint8_t *decode_misfit(struct json_decoder *d, struct node *node, struct column *column,
                             const uint8_t *at)
{
    const uint8_t *end = decode_rescue(d, node, SLICE_NULL, at);
    if (!node->nulls_are_rescued)
        layout_toggle_rescued(&d->layout, node, column->length);
    node->parent->has_null = true;
    column_append_nulls(column, 1);
    return end;
}

bool decode_settle_field(struct json_decoder *d, struct node *node, size_t slot, unsigned fitting,
                         unsigned *open)
{
    if (fitting == 0)
        return false;
    if (node->spelling > 0 && node->spelling < SPELLING_FIXED &&
        (fitting >> (node->spelling - 1) & 1))
        return true;
    bool joins = fitting & *open;
    if (joins)
        *open &= fitting;
    layout_set_spelling(&d->layout, node, slot, joins ? 0 : 1U + (unsigned)__builtin_ctz(fitting));
    return true;
}

static void spell_real(struct json_decoder *d, struct node *node, size_t slot,
                       const struct number *number, const struct number_real *real)
{
    bool fixed = real->shortest && number->exponent_size == 0;
    if (UNLIKELY(node->spelling >= SPELLING_FIXED) && fixed &&
        number_has_decimals(number, node->spelling - SPELLING_FIXED))
        return;
    if (LIKELY(decode_settle(d, node, slot, real->dialects, &d->dialects)))
        return;
    uint32_t decimals = number_has_decimals(number, 0) ? 0 : number->decimals;
    if (fixed && decimals <= NUMBER_DECIMALS_MAX)
        layout_set_spelling(&d->layout, node, slot, SPELLING_FIXED + decimals);
    else
        layout_set_literal(&d->layout, node, slot, number->text);
}

const uint8_t *decode_real(struct json_decoder *d, struct node *node, struct column *column,
                           const uint8_t *at)
{
    struct number number;
    struct number_real real;
    bool single = node->type == TYPE_FLOAT;
    if (UNLIKELY(!number_read(at, &number) || !number_to_real(&number, single, &real)))
        return decode_misfit(d, node, column, at);
    spell_real(d, node, column->length, &number, &real);
    if (single)
        column_append_fixed(column, &(float){(float)real.value});
    else
        column_append_double(column, real.value);
    return at + number.text.size;
}

static const uint8_t *decode_as_text(struct json_decoder *d, const struct node *node,
                                     struct column *column, const uint8_t *at)
{
    struct slice rest = slice_from(buf_slice(&d->text), (size_t)(at - d->text.data));
    struct json_scan scan = json_scan_nested(rest, node->depth.all);
    if (scan.problem)
        return NULL;
    column_append_bytes(column, slice_of(at, scan.end));
    return at + scan.end;
}

/* An integer that has a point or an exponent. */
static bool read_whole_number(const struct node *node, const struct number *number,
                              struct hinted *out)
{
    struct field decimal = {.type = TYPE_DECIMAL, .precision = node->type == TYPE_INT ? 9 : 18};
    bool fits = (node->type == TYPE_INT || node->type == TYPE_LONG) &&
                hinted_read_number(&decimal, number, out);
    out->odd = true;
    return fits;
}

/* JSON Schema's times have an offset, which a column can do without only if it is zero. */
static bool read_utc_time(const struct node *node, struct slice text, struct hinted *out)
{
    static const char *const ZONES[] = {"Z", "z", "+00:00", "-00:00"};
    for (size_t i = 0; node->type == TYPE_TIME && i < ARRAY_COUNT(ZONES); i++) {
        size_t size = text.size - MIN(text.size, strlen(ZONES[i]));
        if (slice_equal(slice_from(text, size), slice_of_text(ZONES[i])) &&
            hinted_read_string(node->field, slice_part(text, 0, size), out)) {
            out->odd = true;
            return true;
        }
    }
    return false;
}

const uint8_t *decode_hinted(struct json_decoder *d, struct node *node, struct column *column,
                             const uint8_t *at)
{
    if (node->is_text)
        return decode_as_text(d, node, column, at);
    struct hinted hinted = {.spelling = node->spelling};
    struct number number;
    const uint8_t *end = NULL;
    if (*at == '"') {
        struct slice text;
        bool inexact = d->inexact; /* a lone surrogate is rescued here, not lost */
        end = decode_text(d, at, &text);
        d->inexact = inexact;
        if (end == NULL || !(hinted_read_string(node->field, text, &hinted) ||
                             (d->plan.is_bound && read_utc_time(node, text, &hinted))))
            return decode_misfit(d, node, column, at);
        hinted.odd |= text.data != at + 1;
    } else if (number_read(at, &number)) {
        d->outgrown |= node->may_widen && !number_is_integer(&number);
        if (hinted_read_number(node->field, &number, &hinted) ||
            (d->plan.is_bound && read_whole_number(node, &number, &hinted)))
            end = at + number.text.size;
    }
    if (end == NULL)
        return decode_misfit(d, node, column, at);
    if (hinted.odd)
        layout_set_literal(&d->layout, node, column->length, slice_of(at, (size_t)(end - at)));
    else
        layout_set_spelling(&d->layout, node, column->length, hinted.spelling);
    memcpy(buf_extend(&column->values, column->width), hinted.value, sizeof hinted.value);
    column_append_valid(column);
    return end;
}
