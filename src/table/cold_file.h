/* What a table keeps about one of its Parquet files. */
#pragma once

#include "format/iceberg/manifest.h"
#include "format/parquet/writer.h"
#include "log/log.h"
#include "meta/tables.h"

/* The records of one partition in a file. */
struct partition_range {
    int32_t partition;
    struct log_span offsets;
    int64_t max_timestamp_ms;
};

typedef VEC(struct partition_range) partition_ranges;

/* Holds every record of its sequences, in order of partition and offset. Owns what it points to. */
struct cold_file {
    char *path;
    int64_t added_commit;
    uint64_t size;
    int64_t row_count;
    struct log_span sequences;
    int32_t last_field_id;   /* it has no field with a higher id */
    partition_ranges ranges; /* by partition */
    struct buf stats;        /* packed; empty once the metadata plane has them */
};

typedef VEC(struct cold_file) cold_files;

MUST_USE bool cold_file_from_meta(const struct meta_file *row, struct cold_file *out,
                                  struct error *err);

/* Borrows from `file` and `arena`. */
struct meta_file cold_file_to_meta(const struct cold_file *file, struct arena *arena);

/* NULL if the file has no record of the partition. */
const struct partition_range *cold_file_range(const struct cold_file *file, int32_t partition);

void cold_file_free(struct cold_file *file);
void cold_files_free(cold_files *files);

/* Packs the row groups and the statistics of the columns that engines see. */
void file_stats_pack(const struct parquet_summary *summary, struct buf *out);

/* Puts them in a manifest's entry, which then borrows from `packed` and `arena`. */
MUST_USE bool file_stats_unpack(struct slice packed, struct arena *arena,
                                struct iceberg_entry *entry, struct error *err);
