/* The elements come in depth-first order. Beside the three-level lists that we write, the format
 * asks readers to take these older shapes:
 *
 *   repeated T x                           a required list of required T
 *   group x (LIST) { repeated T y }        a list of required T, unless T is a group that only
 *                                          wraps the element */
#include "format/parquet/tree.h"

#include "base/utf8.h"
#include "format/parquet/variant.h"

struct builder {
    struct parquet_tree *tree;
    const struct parquet_element *next;
    const struct parquet_element *end;
    struct error *err;
};

static bool add_field(struct builder *builder, struct parquet_node *parent, const char *name,
                      size_t depth);

static const struct parquet_element *take_element(struct builder *builder, size_t depth)
{
    if (builder->next == builder->end)
        error_set(builder->err, ERROR_CORRUPT, "the schema ends before its last field");
    else if (depth > PARQUET_DEPTH_MAX)
        error_set(builder->err, ERROR_TOO_LARGE, "the schema is nested deeper than %d levels",
                  PARQUET_DEPTH_MAX);
    else
        return builder->next++;
    return NULL;
}

/* A struct so far. `name` replaces the element's unless it is NULL. */
static struct parquet_node *add_node(struct builder *builder, struct parquet_node *parent,
                                     const struct parquet_element *element, const char *name,
                                     bool optional)
{
    struct buf stored_name = {0};
    utf8_repair(element->name, &stored_name);
    int32_t id = element->id > 0 && element->id <= INT32_MAX ? (int32_t)element->id : 0;
    struct field *field = field_new(id, name ? name : buf_text(&stored_name), TYPE_STRUCT);
    buf_free(&stored_name);
    field->required = !optional;
    field_add_child(parent->field, field);

    struct parquet_tree *tree = builder->tree;
    struct parquet_node *node = arena_alloc(&tree->arena, 1, sizeof *node);
    *node = *parent;
    node->field = field;
    node->parent = parent;
    node->first_leaf = tree->leaves.count;
    if (parent->field->type != TYPE_STRUCT) {
        node->slot_level = ++node->definition;
        node->repetition++;
    }
    node->definition += optional;
    VEC_PUSH(&tree->by_id, node);
    return node;
}

static bool add_members(struct builder *builder, struct parquet_node *node, int64_t count,
                        size_t depth)
{
    for (int64_t i = 0; i < count; i++) {
        if (!add_field(builder, node, NULL, depth + 1))
            return false;
    }
    return true;
}

static bool wraps_element(const struct builder *builder, const struct parquet_element *list,
                          const struct parquet_element *repeated)
{
    if (repeated->child_count != 1 || builder->next == builder->end ||
        builder->next->repetition == PARQUET_REPEATED)
        return false;
    bool is_tuple =
        slice_starts_with(repeated->name, list->name) &&
        slice_equal(slice_from(repeated->name, list->name.size), SLICE_LITERAL("_tuple"));
    return !is_tuple && !slice_equal(repeated->name, SLICE_LITERAL("array"));
}

static bool fill_node(struct builder *builder, struct parquet_node *node,
                      const struct parquet_element *element, size_t depth);

static bool fill_container(struct builder *builder, struct parquet_node *node,
                           const struct parquet_element *element, size_t depth)
{
    const struct parquet_element *repeated = take_element(builder, depth + 1);
    if (repeated == NULL)
        return false;
    bool is_map = node->field->type == TYPE_MAP;
    if (element->child_count != 1 || repeated->repetition != PARQUET_REPEATED ||
        (is_map && (repeated->child_count < 1 || repeated->child_count > 2))) {
        error_set(builder->err, ERROR_CORRUPT, "it lacks the shape of a %s",
                  type_name(node->field->type));
        return parquet_node_blame(node, builder->err);
    }
    if (is_map && repeated->child_count == 2) {
        if (!add_field(builder, node, "key", depth + 2))
            return false;
        node->field->children[0]->required = true; /* whatever some writers say */
        return add_field(builder, node, "value", depth + 2);
    }
    node->field->type = TYPE_LIST; /* as is a map without values */
    if (is_map || wraps_element(builder, element, repeated))
        return add_field(builder, node, "element", depth + 2);
    return fill_node(builder, add_node(builder, node, repeated, "element", false), repeated,
                     depth + 1);
}

/* Its leaves are in no field's children, and have no ids. */
static bool fill_variant(struct builder *builder, struct parquet_node *node,
                         const struct parquet_element *element, size_t depth)
{
    bool plain = element->child_count == PARQUET_PART_COUNT && builder->end - builder->next >= 2;
    node->metadata_leaf = plain && slice_equal(builder->next->name, SLICE_LITERAL("value"));
    for (size_t i = 0; plain && i < PARQUET_PART_COUNT; i++) {
        const struct parquet_element *stored = take_element(builder, depth + 1);
        if (stored == NULL)
            return false;
        const struct field *part = &PARQUET_PARTS[i ^ node->metadata_leaf];
        plain = stored->child_count <= 0 && stored->physical == PARQUET_BYTE_ARRAY &&
                (uint64_t)stored->repetition <= PARQUET_OPTIONAL &&
                slice_equal(stored->name, slice_of_text(part->stored_name));
        struct parquet_node *leaf = arena_alloc(&builder->tree->arena, 1, sizeof *leaf);
        *leaf = *node; /* so a fault is laid at the variant's name */
        leaf->definition = (uint8_t)(node->definition + stored->repetition);
        leaf->first_leaf += i;
        leaf->type = (struct parquet_leaf_type){parquet_storage_of(part), CONVERT_NOTHING};
        VEC_PUSH(&builder->tree->leaves, leaf);
    }
    if (!plain)
        error_set(builder->err, ERROR_UNSUPPORTED, "shredded variants are not supported");
    return plain || parquet_node_blame(node, builder->err);
}

static bool fill_node(struct builder *builder, struct parquet_node *node,
                      const struct parquet_element *element, size_t depth)
{
    if (element->child_count <= 0) {
        VEC_PUSH(&builder->tree->leaves, node);
        return parquet_leaf_type_of(element, node->field, &node->type, builder->err) ||
               parquet_node_blame(node, builder->err);
    }
    if (!parquet_group_type_of(element, &node->field->type, builder->err))
        return parquet_node_blame(node, builder->err);
    if (node->field->type == TYPE_VARIANT)
        return fill_variant(builder, node, element, depth);
    return node->field->type == TYPE_STRUCT
               ? add_members(builder, node, element->child_count, depth)
               : fill_container(builder, node, element, depth);
}

static bool add_field(struct builder *builder, struct parquet_node *parent, const char *name,
                      size_t depth)
{
    const struct parquet_element *element = take_element(builder, depth);
    if (element == NULL)
        return false;
    if (element->repetition < PARQUET_REQUIRED || element->repetition > PARQUET_REPEATED)
        return FAIL(builder->err, ERROR_CORRUPT, "field \"%.*s\" has no known repetition",
                    SLICE_PRINT(element->name));
    struct parquet_node *node =
        add_node(builder, parent, element, name, element->repetition == PARQUET_OPTIONAL);
    if (element->repetition == PARQUET_REPEATED) {
        node->field->type = TYPE_LIST;
        node = add_node(builder, node, element, "element", false);
    }
    return fill_node(builder, node, element, depth);
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE((*(struct parquet_node *const *)a)->field->id,
                   (*(struct parquet_node *const *)b)->field->id);
}

static void number_fields(struct field *parent, int32_t *last_id)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        parent->children[i]->id = ++*last_id;
        number_fields(parent->children[i], last_id);
    }
}

/* The file's ids count only if every field has one of its own. */
static void index_ids(struct parquet_tree *tree)
{
    VEC_SORT(&tree->by_id, compare_ids);
    int32_t last_id = 0;
    bool usable = true;
    for (size_t i = 0; i < tree->by_id.count; i++) {
        usable &= tree->by_id.items[i]->field->id > last_id;
        last_id = tree->by_id.items[i]->field->id;
    }
    if (!usable) {
        number_fields(tree->root->field, &(int32_t){0});
        VEC_SORT(&tree->by_id, compare_ids);
    }
}

bool parquet_tree_build(const struct parquet_footer *footer, struct parquet_tree *tree,
                        struct error *err)
{
    const struct parquet_element *root = footer->elements.items;
    struct builder builder = {tree, root + 1, root + footer->elements.count, err};
    tree->root = arena_alloc(&tree->arena, 1, sizeof *tree->root);
    tree->root->field = field_new(0, "table", TYPE_STRUCT);
    tree->root->field->required = true;
    if (!add_members(&builder, tree->root, root->child_count, 0))
        return false;
    if (builder.next != builder.end)
        return FAIL(err, ERROR_CORRUPT, "the schema has fields without a parent");
    if (footer->groups.count > 0 && footer->chunks_per_group != tree->leaves.count)
        return FAIL(err, ERROR_CORRUPT, "the schema has %zu columns, but the row groups %zu",
                    tree->leaves.count, footer->chunks_per_group);
    index_ids(tree);
    return true;
}

struct parquet_node *parquet_tree_find(const struct parquet_tree *tree, int32_t id)
{
    if (tree->by_id.count == 0)
        return NULL;
    const struct parquet_node *wanted = &(struct parquet_node){.field = &(struct field){.id = id}};
    struct parquet_node **found = bsearch(&wanted, tree->by_id.items, tree->by_id.count,
                                          VEC_ITEM_SIZE(&tree->by_id), compare_ids);
    return found ? *found : NULL;
}

const struct parquet_node *parquet_tree_child(const struct parquet_tree *tree,
                                              const struct parquet_node *parent, int32_t id)
{
    const struct parquet_node *node = parquet_tree_find(tree, id);
    return node && node->parent == parent ? node : NULL;
}

static void put_path(const struct parquet_node *node, struct buf *out)
{
    if (node->parent->parent) {
        put_path(node->parent, out);
        buf_put_byte(out, '.');
    }
    buf_put_text(out, node->field->name);
}

bool parquet_node_blame(const struct parquet_node *node, struct error *err)
{
    struct buf path = {0};
    put_path(node, &path);
    error_wrap(err, "Parquet column \"%.200s\"", buf_text(&path));
    buf_free(&path);
    return false;
}

void parquet_tree_free(struct parquet_tree *tree)
{
    if (tree->root)
        field_free(tree->root->field);
    VEC_FREE(&tree->leaves);
    VEC_FREE(&tree->by_id);
    arena_free(&tree->arena);
}
