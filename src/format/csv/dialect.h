/* Guesses how a file is laid out from its first rows. */
#pragma once

#include "format/csv/parser.h"

/* The guess needs this much text, or all that there is, and looks at this many rows of it. */
#define CSV_GUESS_BYTES MIB
#define CSV_GUESS_ROWS 200

struct csv_dialect {
    struct csv_syntax syntax; /* a delimiter of 0 is to be guessed */
    uint64_t first_line;      /* of the table, so its header if it has one; 0 is to be guessed */
    uint64_t title_line;      /* the first above that which holds text, or 0 */
    bool is_delimited;        /* the rows have several cells */
    bool is_padded;           /* a space follows each delimiter of the header */
};

/* Fills in what `dialect` leaves open. `usual` is the delimiter if the text shows none. */
void csv_guess_dialect(struct slice start, bool ended, uint8_t usual, struct csv_dialect *dialect);

/* The cells that are numbers, dates or times, as those of a header seldom are. */
size_t csv_count_values(const struct csv_row *row);

/* Whether the row starts as a spreadsheet's row of totals does. */
bool csv_is_total(const struct csv_row *row);
