/* Chooses the types of a sheet's columns, once it has surveyed the rows. */
#pragma once

#include "column/schema.h"
#include "format/csv/sheet.h"

/* Gives each column the first kind that all of its cells fit. */
void csv_settle_types(struct csv_sheet *sheet, uint8_t delimiter);

/* Reads a settled column as a type that is known from elsewhere. If `insists`, codes and overlong
 * numbers count as numbers too. */
void csv_adopt_type(struct csv_column *column, enum type type, bool insists);

/* The first cell that does not fit the column's kind, or NULL. */
const struct csv_example *csv_first_misfit(const struct csv_column *column);

/* The type of a column that a table would not infer from its JSON; or false. */
bool csv_temporal_type(const struct csv_column *column, enum type *out);

/* If the column's guessed kind may surprise, appends why and returns a cell that shows it. */
const struct csv_example *csv_explain_type(const struct csv_column *column, uint8_t delimiter,
                                           struct buf *out);
