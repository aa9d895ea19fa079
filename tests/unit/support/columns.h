/* Random schemas and values, and comparison of columns. */
#pragma once

#include "column/column.h"
#include "support/test.h"

/* A root with every kind of field, nested up to `depth` levels. */
struct field *test_random_root(struct random *random, int depth);

/* Appends slots and finishes the column. The same `style` gives each field the same share of nulls
 * and the same sort of values: constant, few, rising, anything, and so on. */
void test_random_slots(struct random *random, uint64_t style, struct column *column, size_t count);

/* Asserts all that column.h says of a finished column. */
void test_check_column(const struct column *column);

/* Whether `count` slots of each, from these, hold the same values. */
bool test_same_slots(const struct column *a, size_t a_slot, const struct column *b, size_t b_slot,
                     size_t count);
