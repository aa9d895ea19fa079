#include "format/json/plan.h"

#include "column/naming.h"
#include "format/json/escape.h"
#include "format/json/real.h"
#include "format/json/scan.h"

#include <stdlib.h>

#define CELL_BYTES 16 /* of the widest type that JSON can fill */

static size_t count_fields(const struct field *field)
{
    size_t count = 1;
    for (size_t i = 0; i < field->child_count; i++)
        count += count_fields(field->children[i]);
    return count;
}

static void set_key(struct plan *plan, struct node *node)
{
    struct slice source = field_source(node->field);
    node->is_record_key = slice_equal(source, SLICE_LITERAL(NAMING_DECODED_KEY_SOURCE));
    struct buf text = {0};
    json_put_string(&text, source);
    buf_put_byte(&text, ':');
    uint8_t *key = arena_alloc(&plan->arena, text.size + PLAN_KEY_PADDING, 1);
    node->key = slice_of(memcpy(key, text.data, text.size), text.size);
    buf_free(&text);
    node->key_traits =
        escape_classes_of(source) | KEY_ANY | (node->key.size > PLAN_KEY_PADDING ? KEY_LONG : 0);
    /* Registered schemas can give one name to two fields. A key means the first, as in inference.
     */
    if (map_get(&node->parent->by_key, source))
        return;
    if (node->key.size == source.size + 3) {
        memcpy(node->key_words, key, sizeof node->key_words);
        memset(node->key_masks, 0xff, MIN(node->key.size, sizeof node->key_masks));
    }
    map_put(&node->parent->by_key, source, node);
}

/* `named` is the nearest field at or above this one that is a struct's child. */
static void build(struct plan *plan, struct node *node, const struct field *field,
                  const struct field *named)
{
    bool is_struct = field->type == TYPE_STRUCT;
    plan->by_rank[plan->count++] = node;
    node->field = field;
    /* No value suits a binary, so an object is rescued if its keys could not be the map's. */
    node->type = field->type == TYPE_MAP && !plan_is_object_map(field) ? TYPE_BINARY : field->type;
    node->child_count = (uint32_t)field->child_count;
    node->may_widen = field->type == TYPE_LONG && !field->declared && !named->successor;
    node->slot_cells = field->type == TYPE_FIXED ? 1 + field->length / CELL_BYTES : 1;
    node->slot_bytes = is_struct ? 1 : MAX(field_width(field), 4);
    if (!type_is_nested(field->type))
        return;
    node->children = arena_alloc(&plan->arena, field->child_count + 1, sizeof *node);
    node->first_guess = node->children;
    for (uint32_t i = 0; i <= node->child_count; i++) {
        struct node *child = &node->children[i];
        child->key_words[0] = 1;
        child->position = child->column = i;
        child->depth.all = (uint16_t)(node->depth.all + 1);
        child->depth.objects = (uint16_t)(node->depth.objects + (field->type != TYPE_LIST));
        child->parent = node;
        child->scope = is_struct ? node->scope : node;
        if (i == node->child_count)
            break;
        child->next_guess = child + 1;
        build(plan, child, field->children[i], is_struct ? field->children[i] : named);
        if (is_struct) {
            set_key(plan, child);
            node->slot_cells += child->slot_cells;
            node->slot_bytes += child->slot_bytes;
        }
    }
}

static int compare_ids(const void *a, const void *b)
{
    const struct node *const *left = a;
    const struct node *const *right = b;
    return COMPARE((*left)->field->id, (*right)->field->id);
}

void plan_init(struct plan *plan, const struct schema *schema)
{
    real_prepare();
    *plan = (struct plan){0};
    plan->by_rank = arena_alloc(&plan->arena, count_fields(schema->root), sizeof(struct node *));
    plan->root = arena_alloc(&plan->arena, 1, sizeof *plan->root);
    plan->root->scope = plan->root;
    build(plan, plan->root, schema->root, schema->root);
    qsort(plan->by_rank, plan->count, sizeof(struct node *), compare_ids);
    for (uint32_t i = 0; i < plan->count; i++)
        plan->by_rank[i]->rank = i;
}

void plan_take_bindings(struct plan *plan, const struct json_binding *bindings)
{
    plan->is_bound = true;
    for (size_t i = 0; i < plan->count; i++) {
        struct node *node = plan->by_rank[i];
        node->column = bindings[node->field->id].column;
        node->is_text = bindings[node->field->id].is_text;
        if (node->is_text)
            node->type = TYPE_BINARY; /* which keeps it off the paths for strings */
    }
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        map_free(&plan->by_rank[i]->by_key);
    arena_free(&plan->arena);
}
