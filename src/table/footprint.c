#include "table/footprint.h"

#include "format/typed/language.h"

#define OFFSET_BYTES 4

/* No payload has enough elements of this size to pass the limit. */
#define LIGHT_BYTES (FOOTPRINT_BYTES_MAX / PAYLOAD_CELLS_MAX)

/* Returns what one slot takes, up to the elements of any list or map. */
static size_t weigh(struct footprint *footprint, const struct column *column)
{
    const struct field *field = column->field;
    size_t bytes = MAX(column->width, OFFSET_BYTES + field->default_size);
    for (size_t i = 0; i < field->child_count; i++) {
        const struct column *child = &column->children[i];
        size_t slot_bytes = weigh(footprint, child);
        if (field->type == TYPE_STRUCT)
            bytes += slot_bytes;
        else if (slot_bytes > LIGHT_BYTES)
            VEC_PUSH(&footprint->heavy, (struct heavy_elements){child, slot_bytes, 0});
    }
    return bytes;
}

void footprint_init(struct footprint *footprint, const struct column *root)
{
    *footprint = (struct footprint){0};
    footprint->row_bytes = weigh(footprint, root) - OFFSET_BYTES;
}

void footprint_free(struct footprint *footprint)
{
    VEC_FREE(&footprint->heavy);
}
