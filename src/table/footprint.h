/* What a record takes in a table's columns once they are padded. A codec weighs the fields of its
 * own schema, but each element of a list also gets a slot in those that other writers added. */
#pragma once

#include "base/vec.h"
#include "column/column.h"

/* For the elements of one key's or one value's lists and maps. */
#define FOOTPRINT_BYTES_MAX (256 * MIB)

struct heavy_elements {
    const struct column *column;
    size_t slot_bytes;
    size_t length; /* before the record */
};

struct footprint {
    size_t row_bytes; /* of a row with no elements */
    VEC(struct heavy_elements) heavy;
};

/* `root` must outlive it. */
void footprint_init(struct footprint *footprint, const struct column *root);
void footprint_free(struct footprint *footprint);

/* Call before a key or a value is decoded. */
static inline void footprint_begin(struct footprint *footprint)
{
    for (size_t i = 0; i < footprint->heavy.count; i++)
        footprint->heavy.items[i].length = footprint->heavy.items[i].column->length;
}

/* The bytes of the elements since then, but for those that are too narrow to matter. */
static inline size_t footprint_measure(const struct footprint *footprint)
{
    size_t bytes = 0;
    for (size_t i = 0; i < footprint->heavy.count; i++) {
        const struct heavy_elements *elements = &footprint->heavy.items[i];
        bytes += (elements->column->length - elements->length) * elements->slot_bytes;
    }
    return bytes;
}
