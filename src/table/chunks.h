/* A cold file is written, and replayed, a chunk of rows at a time. Each chunk is one page of every
 * column. The file's footer lists them under these keys, with all else that replay needs. */
#pragma once

#include "base/vec.h"
#include "log/log.h"
#include "table/rows.h"

#define FOOTER_VERSION "tarn.file.version"    /* COLD_FILE_VERSION, in decimal */
#define FOOTER_ENCODER "tarn.encoder.version" /* JSON_ENCODER_VERSION */
#define FOOTER_SCHEMA "tarn.schema"           /* version_encode() of the writer's version */
#define FOOTER_CHUNKS "tarn.chunks"           /* chunks_encode() */

#define COLD_FILE_VERSION 1

/* A chunk ends with the row that takes it to either. A record that is larger by itself is
 * oversized, and has a chunk of its own. */
#define CHUNK_ROWS_MAX 1024
#define CHUNK_BYTES_MAX (4 * MIB)

struct chunk {
    uint64_t first_row;
    size_t row_count;
    bool oversized;
    int32_t first_partition;
    int64_t first_offset;
    struct log_span sequences; /* its records' lie within */
    int64_t max_timestamp_ms;
    uint64_t checksum; /* record_checksum() of the original records, in order */
};

typedef VEC(struct chunk) chunks;

static inline bool record_is_oversized(const struct record *record)
{
    return record->key.size + record->headers.size + record->value.size > CHUNK_BYTES_MAX;
}

/* Adds a record to a chunk that was zeroed before the first. */
void chunk_add(struct chunk *chunk, const struct placed_record *placed);

/* Appends text. */
void chunks_encode(const chunks *list, struct buf *out);
MUST_USE bool chunks_decode(struct slice text, chunks *out, struct error *err);

/* The last chunk that starts at or before this place, or else the first. */
size_t chunks_find(const chunks *list, int32_t partition, int64_t offset);
