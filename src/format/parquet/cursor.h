/* A place in one leaf's pages. With an offset index it jumps to the page that holds a row; without
 * one it reads on from where it is, or from the start of the chunk. */
#pragma once

#include "format/parquet/assemble.h"

/* What the cursors of a file share. */
struct parquet_file {
    struct parquet_source source;
    struct parquet_footer footer;
    struct parquet_decompressor decompressor;
    struct buf stored;
    struct buf scratch;
    struct parquet_page spare; /* lent to a cursor until it has used its page up */
};

struct parquet_cursor;

struct parquet_cursor *parquet_cursor_open(struct parquet_file *file,
                                           const struct parquet_node *leaf);
void parquet_cursor_close(struct parquet_cursor *cursor);

/* Appends rows, which the file has, to the columns of some of the nodes on the leaf's path. */
MUST_USE bool parquet_cursor_read(struct parquet_cursor *cursor, uint64_t first_row, uint64_t rows,
                                  const struct parquet_target *targets, size_t target_count,
                                  struct error *err);

size_t parquet_cursor_memory(const struct parquet_cursor *cursor);
