/* Gives the nodes of a writer's outline their fields in a table's schema, which grows to suit them.
 * A field keeps its id and its place, and is never dropped: older rows and older writers need it.
 */
#pragma once

#include "column/aliases.h"
#include "column/outline.h"

/* Of a table, counting those inside structs and lists. */
#define MERGE_COLUMNS_MAX 4000

/* A struct needs a field, so one that is outlined with none gets this, which is always null. */
#define MERGE_PLACEHOLDER "_empty"

enum evolution {
    EVOLUTION_ADD = 1,
    EVOLUTION_DROP = 2,
    EVOLUTION_RENAME = 4,
    EVOLUTION_REORDER = 8,
    EVOLUTION_WIDEN = 16,
    EVOLUTION_RELAX = 32,
    EVOLUTION_ANY = 63,
};

/* In the order of their bits. */
#define EVOLUTION_WORDS "add, drop, rename, reorder, widen, relax"

/* An outline, and the id of each node's field. */
struct binding {
    const struct outline *outline;
    int32_t *field_ids; /* by the node's number */
};

struct merge {
    struct schema *schema; /* private, as `known` is */
    aliases *known;
    struct field *root; /* the schema's, or the struct of decoded keys */
    unsigned allowed;   /* of `enum evolution` */
    bool is_v3; /* new fields get the types of their meanings, and later ones their defaults */

    /* The newest writer names the columns, and is compared with the one before, if there was one.
     */
    bool is_newest;
    struct binding previous;
};

/* Fills `binding.field_ids`. ERROR_CONFLICT names the field and why the table cannot or may not
 * take it; the schema and the aliases are then of no further use. */
MUST_USE bool merge_outline(const struct merge *merge, struct binding binding, struct error *err);

/* Whether the fields with those ids are still there, and hold the outline's values. */
bool merge_still_holds(const struct field *root, struct binding binding);
