/* A file's schema as fields, each with the levels that place it among its leaves' entries. */
#pragma once

#include "base/arena.h"
#include "format/parquet/types.h"

struct parquet_node {
    struct field *field;
    const struct parquet_node *parent;
    uint8_t definition; /* an entry defined this far gives it a value */
    uint8_t slot_level; /* one defined this far gives it a slot, */
    uint8_t repetition; /* unless it repeats at a deeper level than this */
    size_t first_leaf;
    struct parquet_leaf_type type; /* of a leaf */
    size_t metadata_leaf;          /* of a variant: 0 or 1, from its first */
};

struct parquet_tree {
    struct parquet_node *root;
    VEC(struct parquet_node *) leaves; /* in the order of a row group's chunks */
    VEC(struct parquet_node *) by_id;  /* all but the root */
    struct arena arena;
};

/* Fills a zeroed struct, which the caller frees in any case. */
MUST_USE bool parquet_tree_build(const struct parquet_footer *footer, struct parquet_tree *tree,
                                 struct error *err);

/* NULL if no field has this id. */
struct parquet_node *parquet_tree_find(const struct parquet_tree *tree, int32_t id);

/* NULL if `parent` has no child with this id. */
const struct parquet_node *parquet_tree_child(const struct parquet_tree *tree,
                                              const struct parquet_node *parent, int32_t id);

/* Puts the node's dotted name before the message. Is false. */
bool parquet_node_blame(const struct parquet_node *node, struct error *err);

void parquet_tree_free(struct parquet_tree *tree);
