/* Usage: csv_rows cells DELIMITER SEED FILE, or csv_rows objects FILE
 * The first prints each row as a JSON array, of its line and then its cells, and gives the parser
 * the bytes in random pieces. The second guesses the dialect and the types, and prints each row's
 * object after an array of the columns' kinds. A failure is "LINE: MESSAGE" on stderr. */
#include "base/fs.h"
#include "base/random.h"
#include "format/csv/dialect.h"
#include "format/csv/typing.h"
#include "format/json/scan.h"

#include <inttypes.h>
#include <stdio.h>

struct run {
    struct slice text;
    struct csv_dialect dialect;
    struct csv_sheet sheet;
    struct random random;
    struct csv_row row;
    uint64_t line;
    struct buf out;
    struct error err;
};

static bool each_row(struct run *run, bool (*take)(struct run *run))
{
    struct slice rest = run->text;
    run->line = 1;
    for (size_t size = 0;;) {
        /* A copy of just that size, so that a read past it is caught. */
        uint8_t *piece = mem_copy(rest.data, size);
        enum csv_result result = csv_parse_row(&run->dialect.syntax, slice_of(piece, size),
                                               size == rest.size, &run->row, &run->err);
        bool ok = result != CSV_FAILED && (result != CSV_ROW || take(run));
        free(piece);
        if (result != CSV_NEEDS_BYTES)
            run->line += run->row.line_count;
        if (!ok || result == CSV_END)
            return ok;
        if (result == CSV_ROW)
            rest = slice_from(rest, run->row.size);
        size = result == CSV_ROW ? 0 : size + 1 + random_below(&run->random, 3 + size / 4);
        size = MIN(size, rest.size);
    }
}

static bool put_cells(struct run *run)
{
    buf_printf(&run->out, "[%" PRIu64, run->line);
    for (size_t i = 0; i < run->row.cells.count; i++) {
        buf_put_byte(&run->out, ',');
        json_put_string(&run->out, run->row.cells.items[i]);
    }
    buf_put_text(&run->out, "]\n");
    return true;
}

static bool is_data(const struct run *run)
{
    return run->line > run->dialect.first_line && csv_row_extent(&run->row) > 0;
}

static bool survey(struct run *run)
{
    if (run->line == run->dialect.first_line)
        csv_sheet_start(&run->sheet, &run->row, true);
    return !is_data(run) || csv_sheet_survey(&run->sheet, &run->row, run->line, &run->err);
}

static bool put_object(struct run *run)
{
    if (!is_data(run))
        return true;
    bool ok = csv_sheet_put(&run->sheet, &run->row, &run->out, &run->err);
    buf_put_byte(&run->out, '\n');
    return ok;
}

static bool put_objects(struct run *run)
{
    static const char *const kinds[] = {"long",      "boolean",     "date",   "time",
                                        "timestamp", "timestamptz", "double", "text"};
    csv_guess_dialect(run->text, true, ',', &run->dialect);
    if (!each_row(run, survey))
        return false;
    csv_settle_types(&run->sheet, run->dialect.syntax.delimiter);
    for (size_t i = 0; i < run->sheet.columns.count; i++)
        buf_printf(&run->out, "%c\"%s\"", i == 0 ? '[' : ',',
                   kinds[run->sheet.columns.items[i].kind]);
    buf_put_text(&run->out, "]\n");
    return each_row(run, put_object);
}

int main(int count, char **arguments)
{
    struct run run = {.dialect.syntax.quote = '"'};
    struct buf file = {0};
    if ((count != 3 && count != 5) ||
        !fs_read_all(fs_system(), arguments[count - 1], GIB, &file, &run.err))
        return 2;
    run.text = buf_slice(&file);
    if (count == 5) {
        run.dialect.syntax.delimiter = (uint8_t)arguments[2][0];
        run.random = (struct random){strtoull(arguments[3], NULL, 10)};
    }
    bool ok = count == 5 ? each_row(&run, put_cells) : put_objects(&run);
    fwrite(buf_slice(&run.out).data, 1, run.out.size, stdout);
    if (!ok)
        fprintf(stderr, "%" PRIu64 ": %s\n", run.line, run.err.message);
    csv_sheet_free(&run.sheet);
    csv_row_free(&run.row);
    buf_free(&run.out);
    buf_free(&file);
    return !ok;
}
