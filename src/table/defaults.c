#include "table/defaults.h"

#define SLOT_BYTES 4

void defaults_find(struct column *root, const struct column *skipped, defaults *out)
{
    for (size_t i = 0; root != skipped && i < root->field->child_count; i++) {
        struct column *child = &root->children[i];
        if (child->field->default_value)
            VEC_PUSH(out, (struct defaulted){root, child});
        defaults_find(child, skipped, out);
    }
}

bool *defaults_supplied(const defaults *list, const int32_t *field_ids, size_t field_count)
{
    bool *supplied = mem_zeroed(list->count, sizeof *supplied);
    for (size_t i = 0; i < list->count; i++) {
        for (size_t j = 0; j < field_count; j++)
            supplied[i] |= field_ids[j] == list->items[i].column->field->id;
    }
    return supplied;
}

static size_t append_default(struct column *column)
{
    struct slice value = field_default(column->field);
    ASSERT(value.data != NULL);
    if (column->field->type == TYPE_BOOLEAN)
        column_append_boolean(column, value.data[0]);
    else if (column->width > 0)
        column_append_fixed(column, value.data);
    else
        column_append_bytes(column, value);
    return SLOT_BYTES + value.size;
}

size_t defaults_fill(const defaults *list, const bool *supplied)
{
    size_t bytes = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct defaulted item = list->items[i];
        if (supplied && supplied[i])
            column_pad(item.column, item.parent->length);
        while (item.column->length < item.parent->length) {
            if (column_is_valid(item.parent, item.column->length))
                bytes += append_default(item.column);
            else
                column_append_nulls(item.column, 1);
        }
    }
    return bytes;
}
