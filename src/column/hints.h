/* The types that users declare for fields, in the setting tarn.table.columns:
 *
 *   at timestamptz, price decimal(12,2), user.id uuid, tags map<string,long>, seen list<date>,
 *   "odd name" string, items list<struct<sku string, added date>>
 *
 * Names are the records' keys, in their exact case. Empty text declares nothing. */
#pragma once

#include "column/schema.h"

#define HINTS_COLUMNS_MAX 1000 /* leaves */
#define HINTS_DEPTH_MAX 16     /* structs, lists and maps around a leaf, the record included */

/* Fails with ERROR_INVALID_SETTING, naming the place and the cause. */
MUST_USE bool hints_check(const char *text, struct error *err);

/* The same, and also fails for a type that only Iceberg v3 has. */
MUST_USE bool hints_check_v2(const char *text, struct error *err);

/* Adds the hinted fields to a private value schema, as declared ones. A field of another type gets
 * a successor (column/successor.h), unless its id is `first_new_id` or more, which means that it is
 * not committed yet and is replaced. Applying the same hints again changes nothing. A failure,
 * which hints_check() would have reported, leaves the schema as it was. */
MUST_USE bool hints_apply(const char *text, struct schema *schema, int32_t first_new_id,
                          bool *changed, struct error *err);
