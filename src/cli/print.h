/* Output for people. Names and messages may hold anything, so control characters are shown as
 * escapes and never reach the terminal. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#include <jansson.h>
#include <stdio.h>

/* Prints the text and a newline. */
void print_line(FILE *to, const char *format, ...) PRINTF_LIKE(2, 3);

/* "tarn: message", then "hint: hint", on stderr. */
void print_failure(const struct error *err);

void print_json(const json_t *value);

/* Rows of cells that are printed in aligned columns. Start with `{.columns = N}`. */
struct grid {
    size_t columns;
    const char *indent; /* or NULL */
    VEC(char *) cells;
    struct arena arena;
};

/* Adds the next cell, left to right and then down. */
void grid_cell(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a row whose cells are parted by '|'. */
void grid_heading(struct grid *grid, const char *cells);

/* Prints to stdout, and frees the grid. */
void grid_print(struct grid *grid);

/* Each result lives in the arena: "12.3 MiB"; "1,204"; "1 file" or "3 files"; "90 minutes". */
const char *print_size(struct arena *arena, int64_t bytes);
const char *print_number(struct arena *arena, int64_t number);
const char *print_count(struct arena *arena, int64_t count, const char *noun);
const char *print_duration(struct arena *arena, int64_t ms);
