/* Avro's limits, beyond those of every language. Outlines and the decoder's output depend on them.
 */
#pragma once

#include "base/core.h"

/* Of types inside each other in a schema's text, and in a comparison, which follows names. */
#define AVRO_TYPE_DEPTH_MAX 256

/* Of a name with its namespace, which each type inside it repeats. */
#define AVRO_NAME_BYTES_MAX 1024

/* Of the pairs of types and fields that one comparison looks at. */
#define AVRO_COMPARED_MAX 1000000

/* Of the values in all of a schema's defaults, with the defaults that those leave to be filled in.
 */
#define AVRO_DEFAULT_VALUES_MAX 1000000

/* Of a decimal's precision, and of the digits in a big-decimal. */
#define AVRO_DECIMAL_DIGITS_MAX 1000

/* Of an outline's nodes, which records without fields would multiply with no leaf to count. */
#define AVRO_OUTLINE_NODES_MAX 10000

/* Once an outline's names and aliases have passed this, what is nested is JSON text. */
#define AVRO_OUTLINE_NAME_BYTES_MAX MIB

/* A longer fixed is a binary. */
#define AVRO_FIXED_COLUMN_BYTES_MAX MIB

/* Of a row in its columns, and of a payload as JSON or from JSON. */
#define AVRO_ROW_BYTES_MAX (256 * MIB)

/* A payload that needs more notes to be written again is not exact. */
#define AVRO_NOTES_MAX 16384
