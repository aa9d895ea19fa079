/* The layout: what a record says beyond its values. Files store it, so its meaning is frozen with
 * JSON_ENCODER_VERSION. Numbers are varints.
 *
 *   fields    how many the schema had, the root included
 *   habits    number_dialect | object_habit << 3 | escape style << 4
 *   spacing   a size, and the form in spacing.c
 *   changes   to the end: rank << 2 | change_kind, an ordinal, and what that kind takes
 *
 * An ordinary record has no changes, whatever its values. A change applies to one field, named by
 * its rank (plan.h), from the slot with that ordinal to the end of the record or to the next
 * change. So a list whose elements are alike takes one change at most, whatever its length.
 *
 * A field's spelling is 0 at first. For a struct, a float or a double, 0 means the record's habit
 * or dialect, and n + 1 means habit or dialect n. Other types' spellings are in hinted.c and
 * whole.h.
 *
 * A shape lists an object's members:
 *
 *   position << 1, count   that many children, in the schema's order
 *   SHAPE_NULL, size, key  a key with no column, as it was written, whose value is null
 *   SHAPE_RESCUED          a key with no column: the next rescued value, named by its path */
#pragma once

#include "base/vec.h"
#include "format/json/number.h"
#include "format/json/plan.h"

/* Which children an object has, in the schema's order. */
enum object_habit {
    HABIT_WRITE_NULLS,
    HABIT_OMIT_NULLS,
    HABIT_COUNT,
};

#define SPELLING_SHAPED (HABIT_COUNT + 1U)  /* a struct's members are listed */
#define SPELLING_FIXED (DIALECT_COUNT + 1U) /* plus the least number of decimals */

enum change_kind {
    CHANGE_SPELLING, /* a number */
    CHANGE_SHAPE,    /* a size and a shape */
    CHANGE_LITERAL,  /* a size and the token, for this slot alone */
    CHANGE_RESCUED,  /* nothing; toggles whether a null stands for the next rescued value */
};

enum {
    SHAPE_NULL = 1,
    SHAPE_RESCUED = 3
};

struct layout_head {
    size_t field_count;
    enum number_dialect dialect;
    enum object_habit habit;
    unsigned escape_style;
    struct slice spacing;
};

/* Collects a record's changes, and applies them to the nodes. Starts zeroed. */
struct layout_writer {
    struct buf changes;
    VEC(struct node *) changed;
    bool too_large;
};

void layout_begin(struct layout_writer *writer);
void layout_set_spelling(struct layout_writer *writer, struct node *node, size_t slot,
                         uint32_t spelling);
void layout_set_shape(struct layout_writer *writer, struct node *node, size_t slot,
                      struct slice shape);
void layout_set_literal(struct layout_writer *writer, struct node *node, size_t slot,
                        struct slice token);
void layout_toggle_rescued(struct layout_writer *writer, struct node *node, size_t slot);

/* Replaces what `out` holds. Fails past JSON_LAYOUT_BYTES_MAX. */
MUST_USE bool layout_finish(const struct layout_writer *writer, const struct layout_head *head,
                            struct buf *out);
void layout_writer_free(struct layout_writer *writer);

struct layout_change {
    struct node *node;
    enum change_kind kind;
    uint64_t ordinal;
    uint32_t spelling;
    struct slice bytes;
    uint32_t next; /* the node's next change, as an index plus one */
};

/* A parsed layout. Starts zeroed. */
struct layout {
    struct buf bytes;
    struct layout_head head;
    VEC(struct layout_change) changes;
};

/* Replaces `layout`, whose changes the nodes forget. Shapes are checked when they are used. */
MUST_USE bool layout_parse(struct layout *layout, const struct plan *plan, struct slice bytes);

/* Sets the nodes as they are at the start of a record. */
void layout_rewind(struct layout *layout);

/* Applies the node's changes up to this slot. Returns its literal, or a null slice. */
struct slice layout_advance(const struct layout *layout, struct node *node, size_t slot);

void layout_free(struct layout *layout);
