/* Gives any writer's leaf one of our types, and brings its values into that type's form. */
#pragma once

#include "format/parquet/footer.h"
#include "format/parquet/values.h"

enum parquet_conversion {
    CONVERT_NOTHING,
    CONVERT_SIGNED,     /* to a decimal */
    CONVERT_UNSIGNED,   /* to a wider type */
    CONVERT_BIG_ENDIAN, /* to a decimal */
    CONVERT_MILLIS,
    CONVERT_NANOS,
    CONVERT_INT96,
    CONVERT_NANOS_EXACTLY, /* these three never round */
    CONVERT_INT96_EXACTLY,
    CONVERT_INT96_TO_NANOS,
};

struct parquet_leaf_type {
    struct parquet_storage storage;
    enum parquet_conversion conversion;
};

/* A struct, list, map or variant. */
MUST_USE bool parquet_group_type_of(const struct parquet_element *element, enum type *out,
                                    struct error *err);

/* Also sets the type of `field` and its parameters. */
MUST_USE bool parquet_leaf_type_of(const struct parquet_element *element, struct field *field,
                                   struct parquet_leaf_type *out, struct error *err);

/* See parquet_reader_choose_unit(). */
bool parquet_choose_unit(struct field *field, struct parquet_leaf_type *type, bool as_nanos);

/* Checks that stored values are values of the field, and converts them, into `to` if need be. */
MUST_USE bool parquet_convert(const struct field *field, enum parquet_conversion conversion,
                              struct parquet_values *values, struct buf *to, struct error *err);
