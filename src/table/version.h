/* One version of how a table's records become rows: the value's format and fields, and around them
 * the columns that every table has. A version is constant and counted, so any thread may use it. */
#pragma once

#include "column/schema.h"

#include <stdatomic.h>

enum value_format {
    FORMAT_JSON,
    FORMAT_BYTES, /* not decoded */
};

/* In the order in which they follow the value's fields. The last four are hidden: only cold files
 * have them, and the table's schema does not. */
enum own_column {
    OWN_PARTITION,
    OWN_OFFSET,
    OWN_TIMESTAMP,
    OWN_KEY,
    OWN_HEADERS,
    OWN_VALUE,
    OWN_RESCUED,
    OWN_SEQUENCE,
    OWN_LAYOUT,
    OWN_RESIDUAL,
    OWN_MARKS,
    OWN_COUNT,
};

/* Ids up to this are for our own columns, and the value's fields come after it. */
#define OWN_FIELD_ID_MAX 100

/* Hidden columns take the last of those ids, so that readers see them as dropped columns.
 * ClickHouse refuses a file with an id above the table's last-column-id. */
#define HIDDEN_FIELD_ID_MIN 64

static inline bool field_id_is_hidden(int32_t id)
{
    return id >= HIDDEN_FIELD_ID_MIN && id <= OWN_FIELD_ID_MAX;
}

struct version {
    atomic_size_t holders;
    enum value_format format;
    struct schema *value;   /* its id is the version's */
    struct schema *columns; /* what engines see */
};

/* Takes `value`. */
struct version *version_new(enum value_format format, struct schema *value);

/* What every table starts with. It has id 0, and is never stored. */
struct version *version_first(void);

/* What side files are written with. */
struct version *version_undecoded(void);

struct version *version_retain(struct version *version);
void version_release(struct version *version);

static inline int32_t version_id(const struct version *version)
{
    return version->value->id;
}

int32_t version_own_id(enum own_column column);

/* For field_free(). */
struct field *version_own_field(enum own_column column);

/* Whether a table of this version shows the column. */
bool version_shows(const struct version *version, enum own_column column);

/* The stored form, for the metadata plane and for cold files. The caller frees it. */
char *version_encode(const struct version *version);
MUST_USE bool version_decode(struct slice text, struct version **out, struct error *err);
