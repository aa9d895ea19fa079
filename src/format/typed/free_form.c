#include "format/typed/free_form.h"

bool free_form_put(struct column *column, struct slice json)
{
    column_append_bytes(column, json);
    return true;
}

struct slice free_form_get(const struct column *column, size_t slot, struct buf *scratch)
{
    return column_slice(column, slot);
}
