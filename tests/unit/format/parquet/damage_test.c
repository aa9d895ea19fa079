#include "support/parquet_sample.h"

/* Reads all of a damaged sample. Whatever is not refused must be right. Returns the refusals. */
static int read_damaged(struct sample *sample, size_t damaged_at)
{
    struct error err;
    struct parquet_reader *reader;
    if (!parquet_reader_open(parquet_source_of(&sample->bytes), &reader, &err)) {
        assert_true(err.code == ERROR_CORRUPT || err.code == ERROR_UNSUPPORTED);
        return 1;
    }
    assert_int_equal(parquet_reader_rows(reader), sample->rows.length);
    assert_slice_equal(parquet_reader_property(reader, "note"), SLICE_LITERAL("a sample"));
    int refusals = 0;
    for (size_t i = 0; i < sample->root->child_count; i++) {
        struct column column;
        column_init(&column, sample->root->children[i]);
        size_t rows = sample->rows.length;
        if (!parquet_read(reader, &column, 0, rows, &err)) {
            assert_refused(false, &err, ERROR_CORRUPT, column.field->name);
            assert_int_equal(column.length, 0);
            test_check_column(&column);
            refusals++;
        } else if (!test_same_slots(&column, 0, &sample->rows.children[i], 0, rows)) {
            fail_msg("wrong data after damage to byte %zu of %zu", damaged_at, sample->bytes.size);
        }
        column_free(&column);
    }
    parquet_reader_close(reader);
    return refusals;
}

static void a_changed_byte_is_refused_or_harmless(void **state)
{
    struct random random = test_random();
    int changes = 0;
    int noticed = 0;
    for (int round = 0; round < 25; round++) {
        struct sample sample;
        sample_init_random(&sample, &random, 2, 40);
        for (int i = 0; i < 400; i++, changes++) {
            size_t at = random_below(&random, sample.file.size);
            uint8_t flip =
                (uint8_t)(i % 2 ? 1U << random_below(&random, 8) : 1 + random_below(&random, 255));
            sample.file.data[at] ^= flip;
            noticed += read_damaged(&sample, at) > 0;
            sample.file.data[at] ^= flip;
        }
        assert_int_equal(read_damaged(&sample, 0), 0);
        sample_free(&sample);
    }
    assert_true(noticed > changes / 2); /* the rest hit the column indexes, which we do not read */
}

static void a_file_cut_short_is_refused(void **state)
{
    struct random random = test_random();
    struct sample sample;
    sample_init_random(&sample, &random, 2, 20);
    while (sample.bytes.size-- > 0)
        assert_int_equal(read_damaged(&sample, sample.bytes.size), 1);
    sample_free(&sample);
}

struct faulty {
    struct slice bytes;
    int64_t good_reads; /* before the one that fails */
};

static bool read_with_faults(void *context, uint64_t offset, size_t size, void *to,
                             struct error *err)
{
    struct faulty *faulty = context;
    if (faulty->good_reads-- == 0)
        return FAIL(err, ERROR_IO, "the disk is on fire");
    memcpy(to, slice_part(faulty->bytes, offset, size).data, size);
    return true;
}

static void a_failed_read_of_the_source_can_be_tried_again(void **state)
{
    struct random random = test_random();
    struct error err;
    for (int round = 0; round < 10; round++) {
        struct sample sample;
        sample_init_random(&sample, &random, 4, 60);
        struct faulty faulty = {sample.bytes, -1};
        struct parquet_source source = {sample.bytes.size, read_with_faults, &faulty};
        const struct column *expected = &sample.rows.children[0];
        for (int64_t good_reads = 0; faulty.good_reads < 0; good_reads++) {
            faulty.good_reads = good_reads;
            struct parquet_reader *reader;
            if (!parquet_reader_open(source, &reader, &err)) {
                assert_refused(false, &err, ERROR_IO, "on fire");
                continue;
            }
            struct column column;
            column_init(&column, expected->field);
            if (!parquet_read(reader, &column, 0, expected->length, &err)) {
                assert_refused(false, &err, ERROR_IO, "on fire");
                assert_ok(parquet_read(reader, &column, 0, expected->length, &err), &err);
            }
            test_check_column(&column);
            assert_true(test_same_slots(&column, 0, expected, 0, expected->length));
            column_free(&column);
            parquet_reader_close(reader);
        }
        sample_free(&sample);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changed_byte_is_refused_or_harmless),
        cmocka_unit_test(a_file_cut_short_is_refused),
        cmocka_unit_test(a_failed_read_of_the_source_can_be_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
