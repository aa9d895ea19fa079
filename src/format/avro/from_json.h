/* What the two halves of reading JSON share: from_json.c has the values that hold others, and
 * from_json_scalar.c the rest. The text has been checked, and ends in a NUL and padding. */
#pragma once

#include "format/avro/fault.h"
#include "format/avro/output.h"

struct importer {
    struct output *out;
    bool replaying; /* the text is our own, and notes say which branches it means */
    bool strict;    /* a union's branches are being tried, each for a value of its own kind */
    size_t depth;
    size_t budget; /* of values to try, since unions inside unions multiply */
    size_t default_budget;
    size_t progress; /* the values that were reached, which tells how near a branch came */
    VEC(const uint8_t *) values; /* of the fields of the records that are being written */
    struct buf text;
    struct buf bytes;
    struct fault fault;
};

/* Fails, saying that the value at `at` is not `wanted`. */
bool importer_refuse(struct importer *importer, const uint8_t *at, const char *wanted);

/* A string's value or another scalar's token, with a NUL after it, until the next call. */
struct slice importer_text(struct importer *importer, const uint8_t *at);

MUST_USE bool importer_put_scalar(struct importer *importer, const struct avro_type *type,
                                  const uint8_t *at);
