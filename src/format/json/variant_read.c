/* JSON text to variants. */
#include "format/json/variant.h"

#include "base/utf8.h"
#include "column/schema.h"
#include "format/json/escape.h"
#include "format/json/hinted.h"
#include "format/json/walk.h"

struct reading {
    struct json_variant *state;
    struct variant_notes notes;
    struct escape_notes escapes;
    unsigned dialects;
};

/* `*at` moves past the token. The result lasts until the next call. */
static struct slice read_string(struct reading *r, const uint8_t **at)
{
    const uint8_t *token = *at;
    *at = walk_value(token);
    struct slice inside = slice_of(token + 1, (size_t)(*at - token - 2));
    if (memchr(inside.data, '\\', inside.size) == NULL)
        return inside;
    r->state->text.size = 0;
    uint8_t *start = buf_reserve(&r->state->text, inside.size + UTF8_BYTES_MAX);
    uint8_t *to = start;
    r->escapes.lone_surrogate = false;
    for (const uint8_t *next = inside.data; *next != '"';) {
        if (*next == '\\')
            next = escape_read(next, &to, &r->escapes);
        else
            *to++ = *next++;
    }
    r->notes.has_text |= r->escapes.lone_surrogate;
    return r->escapes.lone_surrogate ? slice_of(token, inside.size + 2)
                                     : slice_of(start, (size_t)(to - start));
}

/* Fails for a zero with a sign, which only a double has. */
static bool add_decimal(struct variant_builder *builder, const struct number *number)
{
    int64_t scale = MIN(MAX(-(int64_t)number->decimal.exponent, 0), DECIMAL_PRECISION_MAX);
    struct field field = {
        .type = TYPE_DECIMAL, .precision = DECIMAL_PRECISION_MAX, .scale = (uint8_t)scale};
    struct hinted hinted = {0};
    if (!hinted_read_number(&field, number, &hinted))
        return false;
    __int128 unscaled = variant_signed(slice_of(hinted.value, sizeof hinted.value));
    if (number->negative && unscaled == 0)
        return false;
    variant_add_decimal(builder, unscaled, field.scale);
    return true;
}

static bool add_double(struct reading *r, const struct number *number)
{
    struct number_real real;
    if (!number_to_real(number, false, &real) || !real.shortest)
        return false;
    r->dialects &= real.dialects;
    variant_add_primitive(&r->state->builder, VARIANT_DOUBLE,
                          slice_of(&real.value, sizeof real.value));
    return true;
}

static const uint8_t *read_number(struct reading *r, const uint8_t *at)
{
    struct variant_builder *builder = &r->state->builder;
    struct number number;
    bool valid = number_read(at, &number);
    ASSERT(valid);
    int64_t integer;
    bool plain = number.exponent_size == 0;
    if (number_to_long(&number, &integer) && (integer != 0 || !number.negative)) {
        variant_add_integer(builder, integer);
    } else if (!(plain && add_decimal(builder, &number)) && !add_double(r, &number) &&
               !add_decimal(builder, &number)) {
        variant_add_string(builder, number.text);
        r->notes.has_text = true;
    }
    return at + number.text.size;
}

static const uint8_t *read_value(struct reading *r, const uint8_t *at);

/* Returns NULL once there are too many values. */
static const uint8_t *read_container(struct reading *r, const uint8_t *at)
{
    struct variant_builder *builder = &r->state->builder;
    bool is_object = *at++ == '{';
    size_t container =
        variant_add_container(builder, is_object ? VARIANT_BASIC_OBJECT : VARIANT_BASIC_ARRAY);
    while (at && walk_next(&at)) {
        if (builder->items.count >= VARIANT_VALUES_MAX)
            return NULL;
        r->notes.style.comma_space |= at[-1] == ' ';
        if (is_object) {
            variant_add_key(builder, read_string(r, &at));
            at = walk_space(walk_space(at) + 1);
            r->notes.style.colon_space |= at[-1] == ' ';
        }
        at = read_value(r, at);
    }
    variant_end_container(builder, container);
    return at;
}

static const uint8_t *read_value(struct reading *r, const uint8_t *at)
{
    struct variant_builder *builder = &r->state->builder;
    switch (*at) {
    case '{':
    case '[':
        return read_container(r, at);
    case '"':
        variant_add_string(builder, read_string(r, &at));
        return at;
    case 't':
        variant_add_primitive(builder, VARIANT_TRUE, SLICE_NULL);
        return at + 4;
    case 'f':
        variant_add_primitive(builder, VARIANT_FALSE, SLICE_NULL);
        return at + 5;
    case 'n':
        variant_add_primitive(builder, VARIANT_NULL, SLICE_NULL);
        return at + 4;
    default:
        return read_number(r, at);
    }
}

struct variant_notes json_to_variant(struct json_variant *state, struct slice json, struct buf *out)
{
    real_prepare();
    struct reading r = {.state = state, .dialects = (1U << DIALECT_COUNT) - 1};
    variant_begin(&state->builder);
    if (read_value(&r, json.data) == NULL) {
        variant_begin(&state->builder);
        variant_add_string(&state->builder, json);
        r.notes.has_text = true;
    }
    variant_finish(&state->builder, out);
    r.notes.style.dialect = style_dialect(r.dialects);
    r.notes.style.escapes = r.escapes.used;
    return r.notes;
}

void json_variant_free(struct json_variant *state)
{
    variant_builder_free(&state->builder);
    buf_free(&state->text);
    VEC_FREE(&state->order);
}
