/* CSV and TSV input, which is read twice: to type the columns, and to send the rows. */
#pragma once

#include "cli/command.h"
#include "cli/produce_input.h"
#include "format/csv/dialect.h"
#include "format/csv/sheet.h"

/* Notes on columns, for one file. */
#define CSV_NOTES_MAX 10

struct csv_flags {
    const char *first_given; /* the name of a flag that is only for CSV, or NULL */
    struct csv_dialect dialect;
    bool guesses_trim;
    bool has_header;
    uint64_t sample_rows;
    struct csv_options options;
    VEC(const char *) nulls;
    VEC(uint64_t) skipped_lines;
    struct schema *columns; /* as --columns declares them, or NULL */
};

/* Free them whatever the result. */
MUST_USE bool csv_flags_parse(struct invocation *call, struct csv_flags *out, struct error *err);
void csv_flags_free(struct csv_flags *flags);

/* Settles a surveyed sheet's types: as the flags, the subject or the table have them, or else as
 * the cells suggest. Tells the table of those that it could not infer. */
MUST_USE bool csv_choose_types(struct input *input, struct csv_sheet *sheet, uint8_t delimiter,
                               struct error *err);
