/* A schema laid out for one decoder or encoder: a node for each field, which also carries what the
 * record at hand has said about that field. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "column/schema.h"
#include "format/json/binding.h"
#include "format/json/spacing.h"

#define PLAN_KEY_PADDING 32 /* readable bytes after `key` */
#define KEY_LONG (1U << 30) /* longer than that */
#define KEY_ANY (1U << 31)

struct node {
    /* The first 16 bytes of `key`, to match under the masks. They never match if it has escapes. */
    uint64_t key_words[2];
    uint64_t key_masks[2];
    struct slice key; /* of a struct's child: quoted, escaped as little as can be, and a colon */
    enum type type;
    uint32_t position; /* among its siblings */
    uint32_t column;   /* the same, unless the plan is bound */
    uint32_t child_count;
    struct spacing_depth depth; /* around its value */
    struct node *children;      /* followed by one that matches no key, and has their depth */
    struct node *parent;

    /* Guesses at the next key, from earlier records. They only save a look-up. */
    struct node *first_guess;
    struct node *next_guess;

    /* As the layout has set them so far. All are zero at the start of a record. */
    uint32_t spelling;
    bool nulls_are_rescued;
    uint32_t shape_start; /* in the layout */
    uint32_t shape_size;
    uint32_t next_change; /* the encoder's: its index in the layout's changes plus one */

    bool has_null;       /* the decoder's: in the object that it is reading */
    bool may_widen;      /* a long that inference makes a double when it meets a fraction */
    bool is_text;        /* see struct json_binding */
    bool is_record_key;  /* the struct of decoded keys, which is no part of any value */
    unsigned key_traits; /* the escape classes that change `key`, KEY_LONG and KEY_ANY */

    /* The nearest list or map above, or the root. That one's `first_slot` is the slot of its first
     * element in record number `record`. */
    struct node *scope;
    uint64_t record;
    size_t first_slot;

    /* What one slot takes at and below this node, up to the elements of any list or map. */
    size_t slot_cells;
    size_t slot_bytes;

    uint32_t rank; /* by field id, so that adding fields changes no rank */
    const struct field *field;
    struct map by_key; /* a struct's children */
};

struct plan {
    struct node *root;
    struct node **by_rank;
    size_t count;
    bool is_bound;
    struct arena arena;
};

/* Whether it is a map that a JSON object can fill. A registered schema's may have other keys. */
static inline bool plan_is_object_map(const struct field *field)
{
    return field->type == TYPE_MAP && field->children[0]->type == TYPE_STRING;
}

void plan_init(struct plan *plan, const struct schema *schema);
void plan_take_bindings(struct plan *plan, const struct json_binding *bindings);
void plan_free(struct plan *plan);

/* Call when a list or map is visited, with the slot of its first element. */
static inline void plan_enter_scope(struct node *scope, uint64_t record, size_t slot)
{
    if (scope->record != record) {
        scope->record = record;
        scope->first_slot = slot;
    }
}

/* How many slots of the node's column the record has before this one. */
static inline size_t plan_ordinal(const struct node *node, size_t slot)
{
    return slot - node->scope->first_slot;
}
