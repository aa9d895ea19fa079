/* Where retention.ms and retention.bytes put each partition's start. Pure functions over a table's
 * files, in order of sequence; hot records never expire. Each only raises what it is given. */
#pragma once

#include "table/starts.h"

/* A partition's records in one file expire together, once the latest of them is older than
 * `cutoff_ms` and all before them have expired. */
void expire_by_time(const cold_files *files, int64_t cutoff_ms, starts *list);

/* Leaves each partition about `bytes`, and no fewer. Records count as they are stored, or by their
 * weight if that is less. */
void expire_by_size(const cold_files *files, uint64_t bytes, starts *list);
