/* Gives a field's default to the records that do not supply the field. Engines read that default
 * where an older file lacks the column, so a row then reads the same whichever file it lies in.
 * One thread at a time. */
#pragma once

#include "base/vec.h"
#include "column/column.h"

struct defaulted {
    const struct column *parent; /* a struct */
    struct column *column;
};

typedef VEC(struct defaulted) defaults;

/* Adds the columns below `root` whose fields have a default, but for those below `skipped`. */
void defaults_find(struct column *root, const struct column *skipped, defaults *out);

/* For each of them, whether it is among these fields. The caller frees it. */
bool *defaults_supplied(const defaults *list, const int32_t *field_ids, size_t field_count);

/* Brings each column up to its parent's length: with nulls if it is `supplied`, which may be NULL,
 * and else with its default. Call it after every record. Returns about the bytes of defaults that
 * it added, which is 0 only if it added none. */
size_t defaults_fill(const defaults *list, const bool *supplied);
