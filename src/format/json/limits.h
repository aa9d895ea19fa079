/* The limits of JSON records. The decoder's output depends on them, and so does the hash of a
 * file that is built again. */
#pragma once

#include "base/core.h"

/* A record that is past one of these is not decoded. */
#define JSON_RECORD_BYTES_MAX (256 * MIB)
#define JSON_NESTING_MAX 1000 /* objects and arrays inside each other */
/* Each element of a list and entry of a map counts once for every column at or below it, up to the
 * next list or map, whether or not it has a value there. */
#define JSON_CELLS_MAX ((size_t)4 << 20)
#define JSON_RESCUED_BYTES_MAX (64 * MIB) /* with the paths, which a record can repeat */
#define JSON_WHOLE_BYTES_MAX (256 * MIB)  /* of its variants and shapes, as columns hold them */

/* A shape with longer text is rescued. Its WKB can be ten times as long. */
#define JSON_SHAPE_BYTES_MAX (16 * MIB)

/* Inference makes no column past one of these, so the value is rescued. */
#define JSON_COLUMNS_MAX 1000    /* leaves */
#define JSON_COLUMN_DEPTH_MAX 16 /* structs, lists and maps around a leaf, the record included */
#define JSON_KEY_BYTES_MAX 1024

/* A record whose layout would be larger is not exact. */
#define JSON_LAYOUT_BYTES_MAX (64 * KIB)
