/* One page, from its stored bytes to levels and values.
 *
 *   version 1  header, compressed(repetition levels, definition levels, values)
 *   version 2  header, repetition levels, definition levels, compressed(values) */
#pragma once

#include "format/parquet/decode.h"
#include "format/parquet/decompress.h"
#include "format/parquet/tree.h"

struct parquet_page_header {
    size_t header_bytes;
    size_t stored_bytes; /* after the header */
    size_t plain_bytes;
    size_t count; /* of entries, or of a dictionary's values */
    int64_t type;
    int64_t encoding;
    bool has_checksum;
    uint32_t checksum;
    bool compressed;
    /* Of the repetition and definition levels: in version 1 the encodings, in 2 the sizes. */
    int64_t levels[2];
};

/* False if `bytes` do not start with a whole header. */
MUST_USE bool parquet_page_header_parse(struct slice bytes, struct parquet_page_header *header);

/* What the pages of a chunk have in common. */
struct parquet_page_context {
    const struct parquet_node *leaf;
    const struct parquet_chunk_place *chunk;
    const struct parquet_values *dictionary; /* NULL if there is none */
    struct parquet_decompressor *decompressor;
    bool ours;
};

/* A zeroed struct is empty, and decoding into one that was used reuses its memory. */
struct parquet_page {
    size_t count;
    size_t rows;                /* that start in it */
    size_t present;             /* entries with a value */
    const uint8_t *repetitions; /* NULL unless the leaf is in a list */
    const uint8_t *definitions;
    struct parquet_values values; /* in the column's form; the dictionary's if there are indexes */
    const uint32_t *indexes;      /* or NULL */

    struct buf body;
    struct buf levels[2];
    struct buf converted; /* values, or the indexes */
    struct parquet_decoded decoded;
};

/* Of a dictionary page, only the values are set. `*last_definition` is the level of the entry
 * before, or 0 where a row must start, and is updated. */
MUST_USE bool parquet_page_decode(struct parquet_page *page,
                                  const struct parquet_page_context *context,
                                  const struct parquet_page_header *header, struct slice stored,
                                  uint8_t *last_definition, struct error *err);

/* How many of these levels, which lie in a buffer, are `level`. */
size_t parquet_count_level(const uint8_t *levels, size_t count, uint8_t level);

size_t parquet_page_memory(const struct parquet_page *page);

/* Leaves it empty. */
void parquet_page_free(struct parquet_page *page);
