#include "format/parquet/bits.h"
#include "format/parquet/compress.h"
#include "format/parquet/decompress.h"
#include "format/parquet/delta.h"
#include "format/parquet/format.h"
#include "format/parquet/rle.h"
#include "format/parquet/thrift.h"

#include "support/test.h"

#define COUNT_MAX 700

/* The example in the format's description of encodings. */
static void packing_starts_at_the_lowest_bit(void **state)
{
    struct buf out = {0};
    parquet_rle_encode((const uint16_t[]){0, 1, 2, 3, 4, 5, 6, 7}, 8, 3, &out);
    assert_slice_equal(buf_slice(&out), SLICE_LITERAL("\x03\x88\xc6\xfa"));
    buf_free(&out);
}

static void runs_and_packed_values_of_every_width_come_back(void **state)
{
    struct random random = test_random();
    struct buf out = {0};
    for (unsigned round = 0; round < 1600; round++) {
        unsigned width = 1 + round % 16;
        size_t count = random_below(&random, COUNT_MAX);
        uint64_t run_length = 1 + random_below(&random, 1 + random_below(&random, 100));
        uint16_t values[COUNT_MAX];
        uint32_t expected[COUNT_MAX];
        uint16_t largest = 0;
        for (size_t i = 0; i < count; i++) {
            bool repeats = i > 0 && random_below(&random, run_length) > 0;
            values[i] = repeats ? values[i - 1] : (uint16_t)random_below(&random, 1U << width);
            expected[i] = values[i];
            largest = MAX(largest, values[i]);
        }
        out.size = 0;
        parquet_rle_encode(values, count, width, &out);
        uint32_t found[COUNT_MAX];
        struct reader r = reader_of(buf_slice(&out));
        struct parquet_rle rle = {&r, width, largest + 1U, 0};
        assert_true(parquet_rle_decode32(&rle, found, count) && reader_finished(&r));
        assert_memory_equal(found, expected, count * sizeof *found);
        r = reader_of(buf_slice(&out));
        rle.limit = largest;
        assert_int_equal(parquet_rle_decode32(&rle, found, count), count == 0);
    }
    buf_free(&out);
}

static void deltas_of_every_width_come_back(void **state)
{
    struct random random = test_random();
    struct buf values = {0};
    struct buf out = {0};
    for (unsigned round = 0; round < 1120; round++) {
        size_t width = round % 2 ? 4 : 8;
        int64_t greatest = width == 4 ? INT32_MAX : INT64_MAX;
        int64_t range = (int64_t)bits_lowest(round / 2 % (width == 4 ? 31 : 56));
        int64_t least = random_below(&random, 2) ? -greatest - 1 : greatest - range;
        assert_true(parquet_delta_fits(least, least + range, width));
        size_t count = 1 + random_below(&random, COUNT_MAX);
        values.size = out.size = 0;
        for (size_t i = 0; i < count; i++)
            buf_put(&values,
                    &(int64_t){least + (int64_t)random_below(&random, (uint64_t)range + 1)}, width);
        parquet_delta_encode(values.data, count, width, &out);
        int64_t found[COUNT_MAX + 1];
        struct reader r = reader_of(buf_slice(&out));
        assert_true(parquet_delta_decode(&r, found, count, width) && reader_finished(&r));
        assert_memory_equal(found, values.data, values.size);
        r = reader_of(buf_slice(&out));
        assert_false(parquet_delta_decode(&r, found, count + 1, width));
        r = reader_of(slice_of(out.data, out.size - 1));
        assert_false(parquet_delta_decode(&r, found, count, width));
    }
    assert_false(parquet_delta_fits(INT32_MIN, 0, 4));
    assert_false(parquet_delta_fits(INT64_MIN, INT64_MAX, 8));
    buf_free(&values);
    buf_free(&out);
}

/* Noise, random digits, and digits that repeat. */
static void make_page(struct random *random, enum parquet_effort sort, size_t size,
                      struct buf *page)
{
    page->size = 0;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)random_below(random, sort == EFFORT_NONE ? 256 : 16);
        buf_put_byte(page, sort == EFFORT_FULL && i >= 500 ? page->data[i - 500] : byte);
    }
}

static void pages_get_the_work_that_pays_and_libzstd_reads_them(void **state)
{
    static const size_t sizes[] = {0, 95, 255, 256, 9000, 128 * KIB, 128 * KIB + 1};
    struct random random = test_random();
    struct error err;
    struct parquet_compressor compressor = {0};
    struct parquet_decompressor decompressor = {0};
    struct buf page = {0};
    struct buf found = {0};
    for (size_t round = 0; round < 3 * ARRAY_COUNT(sizes); round++) {
        enum parquet_effort sort = (enum parquet_effort)(round % 3);
        size_t size = sizes[round / 3];
        struct parquet_habit habit = {0};
        for (int i = 0; i < 3; i++) {
            make_page(&random, sort, size, &page);
            struct slice frame = parquet_compress(&compressor, &habit, buf_slice(&page));
            uint8_t *to = scratch_array(&found, size, 1);
            assert_ok(parquet_decompress(&decompressor, PARQUET_ZSTD, frame, to, size, &err), &err);
            assert_true(slice_equal(buf_slice(&found), buf_slice(&page)));
            assert_true(size < 9000 || sort == EFFORT_NONE || frame.size < size * 3 / 5);
        }
        assert_true(size < 9000 || habit.effort == sort);
    }
    buf_free(&page);
    buf_free(&found);
    parquet_compressor_free(&compressor);
    parquet_decompressor_free(&decompressor);
}

static void thrift_skips_what_it_does_not_know_but_not_to_any_depth(void **state)
{
    /* A double, a map of bytes to booleans, a set of two i16s, and 7 as the field 300. */
    struct reader r = reader_of(SLICE_LITERAL("\x17"
                                              "12345678\x1b\x01\x81\x01k\x01\x1a\x24\x02\x04"
                                              "\x05\xd8\x04\x0e\x00"));
    int64_t fields[301];
    thrift_integers(thrift_struct_at(&r), fields, ARRAY_COUNT(fields));
    assert_true(reader_finished(&r));
    assert_int_equal(fields[300], 7);
    assert_int_equal(fields[1], -1);

    for (size_t depth = THRIFT_DEPTH_MAX; depth <= THRIFT_DEPTH_MAX + 2; depth += 2) {
        uint8_t nested[64] = {0};
        memset(nested, 0x10 | THRIFT_STRUCT, depth);
        r = reader_of(slice_of(nested, sizeof nested));
        thrift_integers(thrift_struct_at(&r), fields, 1);
        assert_int_equal(r.failed, depth > THRIFT_DEPTH_MAX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packing_starts_at_the_lowest_bit),
        cmocka_unit_test(runs_and_packed_values_of_every_width_come_back),
        cmocka_unit_test(deltas_of_every_width_come_back),
        cmocka_unit_test(pages_get_the_work_that_pays_and_libzstd_reads_them),
        cmocka_unit_test(thrift_skips_what_it_does_not_know_but_not_to_any_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
