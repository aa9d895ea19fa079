/* Rows of delimited text, as RFC 4180 has them, but that a row may end in LF, CRLF or CR, and that
 * a quote inside a cell that does not start with one is an ordinary character. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

#define CSV_CELLS_MAX 16384 /* of a row, as in Excel */
#define CSV_NO_QUOTE (-1)

struct csv_syntax {
    uint8_t delimiter;
    int quote;
    bool trims; /* spaces around a cell, outside its quotes, are no part of it */
};

/* Starts zeroed, and is used again for each row. */
struct csv_row {
    VEC(struct slice) cells; /* at least one; they lie in the text or in `unquoted` */
    size_t size;             /* of the row's text, with its line end */
    uint64_t line_count;     /* the line ends in that; after a failure, those before the fault */
    struct buf unquoted;
};

enum csv_result {
    CSV_ROW,
    CSV_NEEDS_BYTES, /* call again with the same text and more */
    CSV_END,
    CSV_FAILED,
};

/* Reads the row that `text` starts with. `ended` says that nothing follows the text. */
enum csv_result csv_parse_row(const struct csv_syntax *syntax, struct slice text, bool ended,
                              struct csv_row *row, struct error *err);

/* The number of cells up to the last that holds more than white space. 0 for a blank row. */
size_t csv_row_extent(const struct csv_row *row);

void csv_row_free(struct csv_row *row);
