#include "column/successor.h"

#include <stdlib.h>

static void renumber(struct schema *schema, struct field *field)
{
    field->id = ++schema->last_field_id;
    field_free(field->successor);
    field->successor = NULL;
    for (size_t i = 0; i < field->child_count; i++)
        renumber(schema, field->children[i]);
}

struct field *successor_set(struct schema *schema, struct field *field, const struct field *model)
{
    struct field *successor = field_copy(model);
    renumber(schema, successor);
    free(successor->name);
    free(successor->stored_name);
    successor->name = mem_copy_text(field->name);
    successor->stored_name = mem_format("%s__%d", field->name, successor->id);
    field_set_source(successor, field_source(field));
    field_free(field->successor);
    field->successor = successor;
    return successor;
}

static bool has_successor(const struct field *field)
{
    bool found = field->successor != NULL;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = has_successor(field->children[i]);
    return found;
}

bool successor_any(const struct schema *schema)
{
    return has_successor(schema->root);
}

void successor_apply(struct field **field)
{
    struct field *old = *field;
    *field = old->successor;
    old->successor = NULL;
    field_free(old);
}

static void apply_below(struct field *parent)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        if (parent->children[i]->successor)
            successor_apply(&parent->children[i]);
        apply_below(parent->children[i]);
    }
}

bool successor_apply_all(struct schema *schema)
{
    bool any = successor_any(schema);
    apply_below(schema->root);
    return any;
}
