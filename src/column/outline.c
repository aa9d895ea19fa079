#include "column/outline.h"

struct outline *outline_new(struct arena *arena)
{
    struct outline *root = arena_alloc(arena, 1, sizeof *root);
    *root = (struct outline){
        .type = TYPE_STRUCT, .required = true, .root = root, .depth = 1, .node_count = 1};
    return root;
}

struct outline *outline_add(struct arena *arena, struct outline *parent, const char *name,
                            enum type type)
{
    struct outline *child = arena_alloc(arena, 1, sizeof *child);
    *child = (struct outline){
        .number = parent->root->node_count++,
        .name = name ? arena_text(arena, slice_of_text(name)) : NULL,
        .type = type,
        .root = parent->root,
        .depth = parent->depth + 1,
    };
    parent->root->leaf_count += !type_is_nested(type);
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = child;
    parent->last_child = child;
    return child;
}

enum type outline_v3_type(const struct outline *node)
{
    static const enum type types[] = {
        [MEANING_JSON] = TYPE_VARIANT,
        [MEANING_TIMESTAMP_NS] = TYPE_TIMESTAMP_NS,
        [MEANING_TIMESTAMPTZ_NS] = TYPE_TIMESTAMPTZ_NS,
        [MEANING_GEOMETRY] = TYPE_GEOMETRY,
        [MEANING_GEOGRAPHY] = TYPE_GEOGRAPHY,
    };
    return node->meaning == MEANING_PLAIN ? node->type : types[node->meaning];
}
