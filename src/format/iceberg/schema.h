/* A schema in Iceberg's JSON form. */
#pragma once

#include "column/schema.h"

#include <jansson.h>

/* {"type": "struct", "schema-id": …, "fields": […]}, for json_decref(). Columns have their table
 * names, and successors are left out. */
json_t *iceberg_schema_json(const struct schema *schema);
