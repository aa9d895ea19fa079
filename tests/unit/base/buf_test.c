#include "base/buf.h"
#include "base/reader.h"

#include "support/test.h"

static void integers_have_the_bytes_that_formats_expect(void **state)
{
    struct buf buf = {0};
    buf_put_le16(&buf, 0x0102);
    buf_put_be32(&buf, 0x03040506);
    buf_put_varint(&buf, 300);
    buf_put_zigzag(&buf, -2);
    buf_put_sized(&buf, SLICE_NULL);
    buf_put_sized(&buf, SLICE_LITERAL("z"));
    assert_slice_equal(buf_slice(&buf), SLICE_LITERAL("\2\1\3\4\5\6\xac\2\3\1\2z"));
    buf_free(&buf);
    assert_slice_equal(buf_slice(&buf), SLICE_LITERAL(""));
}

static void put_all(struct buf *buf, uint64_t value)
{
    buf_put_le16(buf, (uint16_t)value);
    buf_put_le32(buf, (uint32_t)value);
    buf_put_le64(buf, value);
    buf_put_be16(buf, (uint16_t)value);
    buf_put_be32(buf, (uint32_t)value);
    buf_put_be64(buf, value);
    buf_put_varint(buf, value);
    buf_put_zigzag(buf, (int64_t)~value);
    buf_put_sized(buf, slice_of(&value, value % 9));
}

static bool reads_all(struct reader *r, uint64_t value)
{
    return reader_le16(r) == (uint16_t)value && reader_le32(r) == (uint32_t)value &&
           reader_le64(r) == value && reader_be16(r) == (uint16_t)value &&
           reader_be32(r) == (uint32_t)value && reader_be64(r) == value &&
           reader_varint(r) == value && reader_zigzag(r) == (int64_t)~value &&
           slice_equal(reader_sized(r), slice_of(&value, value % 9));
}

static void what_is_put_is_read_back_unless_it_is_cut_short(void **state)
{
    struct random random = test_random();
    struct buf buf = {0};
    for (int round = 0; round < 2000; round++) {
        uint64_t value = random_next(&random) >> round % 64;
        buf.size = 0;
        put_all(&buf, value);
        struct reader r = reader_of(buf_slice(&buf));
        assert_true(reads_all(&r, value) && reader_finished(&r));
        r = reader_of(slice_of(buf.data, random_below(&random, buf.size)));
        reads_all(&r, value);
        assert_true(r.failed);
        assert_int_equal(varint_size(value), store_varint(buf.data, value));
    }
    buf_free(&buf);
}

static void a_failure_sticks_and_gives_zeros(void **state)
{
    struct reader r = reader_of(SLICE_LITERAL("abc"));
    assert_int_equal(reader_le32(&r), 0);
    assert_int_equal(reader_byte(&r), 0);
    assert_slice_equal(reader_slice(&r, 0), SLICE_NULL);
    assert_false(reader_finished(&r));

    r = reader_of(SLICE_LITERAL("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"));
    assert_true(reader_varint(&r) == 0 && r.failed);
    r = reader_of(SLICE_LITERAL("\3abc")); /* a length of -2 */
    assert_true(reader_sized(&r).data == NULL && r.failed);
}

static void printing_grows_the_buffer_and_consuming_keeps_the_rest(void **state)
{
    for (int width = 1; width < 200; width++) {
        struct buf buf = {0};
        buf_put_text(&buf, "go");
        buf_printf(&buf, "%*d", width, 7);
        assert_int_equal(strlen(buf_text(&buf)), 2 + width);
        memset(buf.data + buf.capacity, 0, BUF_PADDING); /* the sanitizer checks this */
        buf_consume(&buf, 1 + (size_t)width);
        assert_string_equal(buf_text(&buf), "7");
        buf_free(&buf);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_have_the_bytes_that_formats_expect),
        cmocka_unit_test(what_is_put_is_read_back_unless_it_is_cut_short),
        cmocka_unit_test(a_failure_sticks_and_gives_zeros),
        cmocka_unit_test(printing_grows_the_buffer_and_consuming_keeps_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
