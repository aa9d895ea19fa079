#include "support/test.h"

#include "base/utf8.h"
#include "format/json/escape.h"

#define TEXT_BYTES 200
#define ROOM (TEXT_BYTES + 4 * VECTOR_BYTES)

/* Mostly valid UTF-8, with bytes from the edges of its ranges. */
static size_t random_text(struct random *random, uint8_t *text)
{
    static const uint8_t edges[] = {0,    0x1f, ' ',  '"',  '\\', '/',  '<',  0x7f, 0x80,
                                    0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf,
                                    0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xff};
    size_t size = 0;
    size_t goal = random_below(random, TEXT_BYTES);
    uint64_t rarity = 1 + random_below(random, 100);
    while (size < goal) {
        uint32_t code_point = (uint32_t)random_below(random, 0x110000) >> random_below(random, 14);
        size += utf8_encode(random_below(random, rarity) == 0 ? code_point : 'a', text + size);
    }
    for (size_t at = random_below(random, size * 2 + 1), count = 1 + random_below(random, 4);
         at < size && count > 0; count--)
        text[at++] =
            count > 1 || random_below(random, 2) ? edges[random_below(random, sizeof edges)] : 0x80;
    return size;
}

static void check_marks(const struct vector_loops *loops)
{
    struct random random = test_random();
    for (size_t round = 0; round < 50000; round++) {
        uint8_t text[ROOM] = {0};
        uint8_t marks[ROOM / 8];
        size_t size = random_text(&random, text);
        enum vector_text kind = loops->mark(slice_of(text, size), marks);
        bool ascii = true;
        bool marked_well = true;
        for (size_t i = 0; i <= size; i++) {
            ascii &= text[i] < 0x80;
            marked_well &=
                (marks[i / 8] >> i % 8 & 1) == (text[i] < ' ' || text[i] == '"' || text[i] == '\\');
        }
        assert_true(marked_well);
        assert_int_equal(kind, ascii                              ? TEXT_ASCII
                               : utf8_valid(slice_of(text, size)) ? TEXT_UTF8
                                                                  : TEXT_INVALID);
    }
}

static void check_copies(const struct vector_loops *loops)
{
    struct random random = test_random();
    for (size_t round = 0; round < 20000; round++) {
        uint8_t text[ROOM];
        uint8_t copy[ROOM];
        memset(text, round % 2 ? '"' : 'a', sizeof text);
        size_t size = random_text(&random, text);
        struct vector_set stops = escape_stops((unsigned)random_below(&random, ESCAPE_STYLES));
        size_t expected = 0;
        while (expected < size && !vector_set_has(&stops, text[expected]))
            expected++;
        size_t copied = loops->copy_until(copy, slice_of(text, size), &stops);
        assert_slice_equal(slice_of(copy, copied), slice_of(text, expected));
    }
}

static void portable_loops_match_a_byte_at_a_time(void **state)
{
    check_marks(vector_portable());
    check_copies(vector_portable());
}

static void vector_loops_match_a_byte_at_a_time(void **state)
{
    if (vector_best() == vector_portable())
        skip();
    check_marks(vector_best());
    check_copies(vector_best());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(portable_loops_match_a_byte_at_a_time),
        cmocka_unit_test(vector_loops_match_a_byte_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
