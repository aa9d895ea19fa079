/* Asks, ahead of time, whether a table would take some records or a schema. See table.h. */
#pragma once

struct table;

/* A new schema is tried after at most this many of those before it. */
#define VALIDATION_EARLIER_SCHEMAS_MAX 32

/* Frees the rows that the table keeps at hand for the next batch. */
void validation_free(struct table *table);
