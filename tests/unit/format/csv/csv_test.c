#include "support/test.h"

#include "format/csv/cell.h"
#include "format/csv/dialect.h"

#include <jansson.h>

static void test_the_delimiter_and_the_header_are_found(void **state)
{
    static const struct {
        const char *text;
        uint8_t delimiter;
        uint64_t first_line;
    } cases[] = {
        {"a,b\n1,2\n", ',', 1},
        {"a;b\n1,5;2,5\n3,5;4,5\n", ';', 1},
        {"name;price, EUR\nx;1,5\n", ';', 1},
        {"a,b\nx;y,1\nz;w,2\n", ',', 1},
        {"a\tb\nx,y\tz\n", '\t', 1},
        {"sep=:\r\na:b\r\n1:2\r\n", ':', 2},
        {"\n\n,,\na,b,c\n1,2,3\n", ',', 4},
        {"Sales\na,b\n1,2\n", ',', 2},
        {"Sales;;\n;;\na;b;c\nx;y;z\n", ';', 3},
        {"Sales, 2024\nBy,me\na,b,c\n1,2,3\n4,5,6\n", ',', 3},
        {"Source,bank\n\ncountry,2019,2020\nx,1,2\n", ',', 3},
        {"# made by, or for, me\na,b,c,d\n1,2,3,4\n", ',', 2},
        {"a,b\n1,2,3\n4,5,6\n", ',', 1},
        {"a,b\nu,v,w\nx,y,z\n", ',', 1},
        {",,a\nx,y,1\n", ',', 1},
        {"a,b,\nx,y,z\n", ',', 1},
        {"name\nx\ny;z\nw\n", ',', 1},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct csv_dialect dialect = {.syntax.quote = '"'};
        csv_guess_dialect(slice_of_text(cases[i].text), true, ',', &dialect);
        if (dialect.syntax.delimiter != cases[i].delimiter ||
            dialect.first_line != cases[i].first_line)
            fail_msg("'%c' from line %d in:\n%s", dialect.syntax.delimiter, (int)dialect.first_line,
                     cases[i].text);
    }
}

static void test_a_cell_is_a_number_only_if_it_survives(void **state)
{
    static const char *const cases[][2] = {
        {"0", "0.0"},
        {"-.5", "-0.5"},
        {"+5.", "5.0"},
        {"1E+3", "1e3"},
        {"−2.50", "-2.50"},
        {"9007199254740992", "9007199254740992.0"},
        {"0.1000000000000000055511151231257827", "0.1000000000000000055511151231257827"},
        {"1.7976931348623157e308", "1.7976931348623157e308"},
        {"9007199254740993", NULL},
        {"0.12345678901234567890", NULL},
        {"1e400", NULL},
        {"1e-400", NULL},
        {"007", NULL},
        {"-01.5", NULL},
        {"+4930123456", NULL},
        {"inf", NULL},
        {"0x1F", NULL},
        {"1,234", NULL},
        {"1e", NULL},
        {".", NULL},
        {"-", NULL},
    };
    const struct csv_style style = {.decimal = '.'};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct buf json = {0};
        csv_cell_put(slice_of_text(cases[i][0]), CSV_DOUBLE, &style, &json);
        char *quoted = mem_format("\"%s\"", cases[i][0]);
        assert_string_equal(buf_text(&json), cases[i][1] ? cases[i][1] : quoted);
        free(quoted);
        buf_free(&json);
    }
}

static void test_cells_are_read_in_the_users_style(void **state)
{
    static const struct {
        struct csv_style style;
        enum csv_kind kind;
        const char *cell;
        const char *json;
    } cases[] = {
        {{',', '.', NULL}, CSV_DOUBLE, "-1.234.567,5", "-1234567.5"},
        {{',', ' ', NULL}, CSV_LONG, "1\u00a0234", "1234"},
        {{'.', ',', NULL}, CSV_LONG, "12,34", "\"12,34\""},
        {{'.', 0, NULL}, CSV_ANY_INTEGER, "007", "7"},
        {{'.', 0, NULL}, CSV_LONG, "2.5", "2.5"},
        {{'.', 0, "%d/%m/%Y"}, CSV_DATE, "1/02/2024", "\"2024-02-01\""},
        {{'.', 0, "%d/%m/%Y"}, CSV_DATE, "31/02/2024", "\"31/02/2024\""},
        {{'.', 0, "%m/%d/%y %I:%M %p"}, CSV_TIMESTAMP, "1/2/24 3:04 PM", "\"2024-01-02T15:04:00\""},
        {{'.', 0, "%Y%m%d %H%M%z"},
         CSV_TIMESTAMPTZ,
         "20240102 0304+0530",
         "\"2024-01-02T03:04:00+0530\""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct buf json = {0};
        csv_cell_put(slice_of_text(cases[i].cell), cases[i].kind, &cases[i].style, &json);
        assert_string_equal(buf_text(&json), cases[i].json);
        buf_free(&json);
    }
}

static void test_a_row_has_a_limit_of_cells(void **state)
{
    const struct csv_syntax syntax = {',', '"', false};
    struct buf text = {0};
    struct csv_row row = {0};
    struct error err;
    memset(buf_extend(&text, CSV_CELLS_MAX - 1), ',', CSV_CELLS_MAX - 1);
    assert_int_equal(csv_parse_row(&syntax, buf_slice(&text), true, &row, &err), CSV_ROW);
    buf_put_byte(&text, ',');
    assert_refused(csv_parse_row(&syntax, buf_slice(&text), true, &row, &err) == CSV_ROW, &err,
                   ERROR_TOO_LARGE, "16384 cells");
    csv_row_free(&row);
    buf_free(&text);
}

static void test_any_cell_becomes_one_json_value(void **state)
{
    static const char alphabet[] = "0123456789999..,,--+eE:TZ /";
    struct random random = test_random();
    for (int trial = 0; trial < 20000; trial++) {
        uint8_t cell[CSV_VALUE_BYTES_MAX + 2];
        bool is_long = trial % 50 == 0;
        size_t size = is_long ? sizeof cell - random_below(&random, 6) : random_below(&random, 9);
        for (size_t i = 0; i < size; i++)
            cell[i] = (uint8_t)alphabet[random_below(&random, is_long ? 10 : sizeof alphabet - 1)];
        struct csv_style style = {trial % 2 ? '.' : ',', trial % 3 ? 0 : ' ',
                                  trial % 5 ? NULL : "%d/%m/%y"};
        unsigned kinds = csv_cell_kinds(slice_of(cell, size), &style);
        struct buf json = {0};
        csv_cell_put(slice_of(cell, size), CSV_DOUBLE, &style, &json);
        json_t *value = json_loads(buf_text(&json), JSON_DECODE_ANY, NULL);
        assert_true(kinds & CSV_BIT(CSV_DOUBLE) ? json_is_real(value) : json_is_string(value));
        json_decref(value);
        buf_free(&json);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_delimiter_and_the_header_are_found),
        cmocka_unit_test(test_a_cell_is_a_number_only_if_it_survives),
        cmocka_unit_test(test_cells_are_read_in_the_users_style),
        cmocka_unit_test(test_a_row_has_a_limit_of_cells),
        cmocka_unit_test(test_any_cell_becomes_one_json_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
