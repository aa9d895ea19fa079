/* A Parquet file of random rows, together with those rows. */
#pragma once

#include "format/parquet/reader.h"
#include "format/parquet/writer.h"
#include "support/columns.h"

struct sample {
    struct field *root;
    struct column rows;
    struct buf file;
    struct slice bytes; /* of `file` */
    struct parquet_writer *writer;
    struct parquet_summary summary;
};

/* Takes over `root`. The caller adds pages, then finishes the sample. */
void sample_init(struct sample *sample, struct field *root, const struct parquet_options *options);

/* Writes the first `rows` of a batch. They are not added to `sample->rows`. */
void sample_write(struct sample *sample, const struct column *batch, size_t rows);
void sample_finish(struct sample *sample);

/* All three steps, with a random schema. */
void sample_init_random(struct sample *sample, struct random *random, size_t pages,
                        size_t page_rows_max);

struct parquet_reader *sample_open(struct sample *sample);
void sample_free(struct sample *sample);
