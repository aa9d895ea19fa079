#include "format/typed/free_form.h"

#include "format/json/variant.h"
#include "format/json/walk.h"

/* What follows the text may look like more of a number, so the converter gets a copy. */
static bool put_variant(struct column *column, struct slice json)
{
    struct json_variant state = {0};
    struct buf text = {0};
    buf_put_slice(&text, json);
    buf_put_zeros(&text, 8);
    const uint8_t *start = walk_space(text.data);
    json_to_variant(&state, slice_of(start, (size_t)(walk_value(start) - start)), &column->values);
    column_end_bytes(column);
    text.size = 0;
    bool exact = json_from_variant(&state, column_slice(column, column->length - 1),
                                   (struct style){0}, &text) &&
                 slice_equal(buf_slice(&text), json);
    buf_free(&text);
    json_variant_free(&state);
    return exact;
}

bool free_form_put(struct column *column, struct slice json)
{
    if (column->field->type == TYPE_VARIANT)
        return put_variant(column, json);
    column_append_bytes(column, json);
    return true;
}

struct slice free_form_get(const struct column *column, size_t slot, struct buf *scratch)
{
    if (column->field->type != TYPE_VARIANT)
        return column_slice(column, slot);
    struct json_variant state = {0};
    scratch->size = 0;
    bool ok = json_from_variant(&state, column_slice(column, slot), (struct style){0}, scratch);
    json_variant_free(&state);
    *buf_reserve(scratch, 1) = 0;
    return ok ? buf_slice(scratch) : SLICE_NULL;
}
