#include "support/parquet_sample.h"

#include <stdlib.h>

void sample_init(struct sample *sample, struct field *root, const struct parquet_options *options)
{
    *sample = (struct sample){.root = root};
    column_init(&sample->rows, root);
    sample->writer = parquet_writer_open(root, options, &sample->file);
}

void sample_write(struct sample *sample, const struct column *batch, size_t rows)
{
    const struct column **columns = mem_zeroed(sample->root->child_count, sizeof *columns);
    for (size_t i = 0; i < sample->root->child_count; i++)
        columns[i] = &batch->children[i];
    parquet_write(sample->writer, columns, rows);
    free(columns);
}

void sample_finish(struct sample *sample)
{
    struct parquet_property property = {"note", SLICE_LITERAL("a sample")};
    sample->summary = parquet_writer_finish(sample->writer, &property, 1);
    sample->bytes = buf_slice(&sample->file);
}

void sample_init_random(struct sample *sample, struct random *random, size_t pages,
                        size_t page_rows_max)
{
    struct parquet_options options = {.row_group_bytes =
                                          random_below(random, 3) * 20 * page_rows_max};
    sample_init(sample, test_random_root(random, 4), &options);
    uint64_t style = random_next(random);
    for (size_t page = 0; page < pages; page++) {
        style += random_below(random, 3) == 0;
        size_t rows = 1 + random_below(random, random_below(random, 4) ? page_rows_max : 10);
        struct column batch;
        column_init(&batch, sample->root);
        struct random again = *random;
        test_random_slots(random, style, &batch, rows);
        test_random_slots(random, style, &batch, random_below(random, 2) * 9); /* not written */
        test_random_slots(&again, style, &sample->rows, rows);
        sample_write(sample, &batch, rows);
        column_free(&batch);
    }
    sample_finish(sample);
}

struct parquet_reader *sample_open(struct sample *sample)
{
    struct error err;
    struct parquet_reader *reader = NULL;
    assert_ok(parquet_reader_open(parquet_source_of(&sample->bytes), &reader, &err), &err);
    return reader;
}

void sample_free(struct sample *sample)
{
    parquet_writer_close(sample->writer);
    buf_free(&sample->file);
    column_free(&sample->rows);
    field_free(sample->root);
}
