/* Turns nested columns into the levels of their leaves.
 *
 * A leaf has an entry for each value, and for each null or empty list on the way to it. An entry's
 * definition level counts the optional and repeated nodes that exist on that way; its repetition
 * level says which enclosing list it continues, with 0 for a new row. */
#pragma once

#include "column/column.h"
#include "format/parquet/limits.h"

/* Stands for the highest definition level, so that a field which adds no nulls can pass on its
 * parent's entries untouched. */
#define PARQUET_PRESENT INT16_MAX

struct parquet_levels {
    size_t count;
    const uint16_t *repetitions; /* NULL if all are 0 */
    const uint16_t *definitions; /* NULL if all are `definition` */
    uint16_t definition;
    uint16_t definition_max;
    uint16_t repetition_max;
    uint16_t slot_level; /* entries defined this far are slots of the column, in order */
    size_t slots;
    size_t present; /* slots with a value */
};

/* A zeroed struct with a callback is ready. */
struct parquet_shredder {
    /* Called for each leaf in order. `column` may be NULL if nothing is present. */
    void (*leaf)(struct parquet_shredder *shredder, const struct parquet_levels *levels,
                 const struct column *column);
    /* For each definition level, the entries as they are from there down. */
    struct buf definitions[PARQUET_DEPTH_MAX + 1];
    struct buf repetitions[PARQUET_DEPTH_MAX + 1];
};

/* Shreds the first `rows` of a top-level field's column, which is NULL if all of them are. */
void parquet_shred(struct parquet_shredder *shredder, const struct field *field,
                   const struct column *column, size_t rows);

void parquet_shredder_free(struct parquet_shredder *shredder);
