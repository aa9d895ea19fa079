/* Each partition's start offset: the topic no longer has the records below it, whether or not a
 * file still does. */
#pragma once

#include "table/cold_file.h"

struct table;

/* By partition. Those past its end are 0. */
typedef VEC(int64_t) starts;

static inline int64_t starts_get(const starts *list, int32_t partition)
{
    return (size_t)partition < list->count ? list->items[partition] : 0;
}

/* Never lowers one. */
void starts_raise(starts *list, int32_t partition, int64_t offset);

/* Whether the topic has any record of the file, and whether it has all of them. */
bool starts_keep_any(const starts *list, const struct cold_file *file);
bool starts_keep_all(const starts *list, const struct cold_file *file);

/* The table's, as they are now. The caller frees them. */
starts starts_copy(struct table *table);

/* Raises the table's, durably. Blocks. */
MUST_USE bool starts_save(struct table *table, const meta_partitions *raised, struct error *err);
