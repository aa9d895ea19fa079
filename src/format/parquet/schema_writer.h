/* The footer's schema, as the Parquet appendix of Iceberg's specification maps types. */
#pragma once

#include "column/schema.h"
#include "format/parquet/thrift.h"

/* The name of the repeated group between a list or map and its children; NULL for other types. */
const char *parquet_repeated_name(enum type type);

/* Writes the list of schema elements as the field `id`. */
void parquet_put_schema(struct thrift_writer *writer, unsigned id, const struct field *root);
