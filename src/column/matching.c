#include "column/matching.h"

#include "base/buf.h"

static struct buf key_of(int32_t field_id, const char *text)
{
    struct buf key = {0};
    buf_put_le32(&key, (uint32_t)field_id);
    buf_put_text(&key, text);
    return key;
}

bool matching_knows(const struct matching *matching, const struct field *field, const char *text)
{
    struct buf key = key_of(field->id, text);
    bool found = map_get(&matching->known, buf_slice(&key)) != NULL;
    buf_free(&key);
    return found;
}

static bool widens(enum type from, enum type to)
{
    return (from == TYPE_INT && to == TYPE_LONG) || (from == TYPE_FLOAT && to == TYPE_DOUBLE);
}

enum fit matching_fit(const struct outline *node, const struct field *field)
{
    if (type_needs_v3(field->type))
        return field->type == outline_v3_type(node) ? FIT_AS_IT_IS : FIT_NONE;
    if (node->type != field->type)
        return widens(node->type, field->type)   ? FIT_AS_IT_IS
               : widens(field->type, node->type) ? FIT_ONCE_WIDENED
                                                 : FIT_NONE;
    if (node->type == TYPE_DECIMAL)
        return node->scale != field->scale           ? FIT_NONE
               : node->precision <= field->precision ? FIT_AS_IT_IS
                                                     : FIT_ONCE_WIDENED;
    return node->type != TYPE_FIXED || node->length == field->length ? FIT_AS_IT_IS : FIT_NONE;
}

enum fit matching_fit_with_items(const struct outline *node, const struct field *field)
{
    enum fit fit = matching_fit(node, field);
    if (field->type != TYPE_LIST && field->type != TYPE_MAP)
        return fit;
    size_t index = 0;
    for (node = node->first_child; node && fit != FIT_NONE; node = node->next) {
        enum fit below = matching_fit_with_items(node, field->children[index++]);
        fit = below == FIT_AS_IT_IS ? fit : below;
    }
    return fit;
}

static bool is_number(const char *alias)
{
    return strchr(alias, '#') != NULL;
}

static bool is_called(const struct field *field, const char *name)
{
    return slice_equal(field_source(field), slice_of_text(name));
}

/* One node and one field of the same struct. */
struct pair {
    const struct matching *matching;
    const struct outline *node;
    const struct field *field;
    const struct field *parent;
};

static bool share_a_number(const struct pair *pair)
{
    for (size_t i = 0; i < pair->node->alias_count; i++) {
        const char *alias = pair->node->aliases[i];
        if (is_number(alias) && matching_knows(pair->matching, pair->field, alias))
            return true;
    }
    return false;
}

/* An alias stays in a schema long after the rename, by when its name may be another field's. */
static bool is_renamed_from(const struct pair *pair)
{
    bool found = false;
    for (size_t i = 0; i < pair->node->alias_count; i++)
        found |= is_called(pair->field, pair->node->aliases[i]);
    for (size_t i = 0; found && i < pair->parent->child_count; i++)
        found = !is_called(pair->parent->children[i], pair->node->name);
    return found;
}

/* A field with a new number and another type is a new field, whatever its name. */
static bool share_a_name(const struct pair *pair)
{
    const struct outline *node = pair->node;
    return is_called(pair->field, node->name) &&
           (node->alias_count == 0 || !is_number(node->aliases[0]) ||
            matching_fit_with_items(node, pair->field) != FIT_NONE);
}

static bool share_a_former_name(const struct pair *pair)
{
    const struct outline *node = pair->node;
    if (node->alias_count > 0 && is_number(node->aliases[0]))
        return false;
    bool found = matching_knows(pair->matching, pair->field, node->name);
    for (size_t i = 0; !found && i < node->alias_count; i++)
        found = matching_knows(pair->matching, pair->field, node->aliases[i]);
    return found;
}

/* The surest come first. */
static bool (*const TESTS[])(const struct pair *pair) = {
    share_a_number,
    is_renamed_from,
    share_a_name,
    share_a_former_name,
};

static void match_members(struct matching *matching, const struct outline *outline,
                          struct field *parent)
{
    bool *taken = mem_zeroed(parent->child_count, sizeof *taken);
    for (size_t test = 0; test < ARRAY_COUNT(TESTS); test++) {
        for (const struct outline *node = outline->first_child; node; node = node->next) {
            struct match *match = &matching->matches[node->number];
            for (size_t i = 0; match->field == NULL && i < parent->child_count; i++) {
                struct pair pair = {matching, node, parent->children[i], parent};
                if (taken[i] || !TESTS[test](&pair))
                    continue;
                taken[i] = true;
                *match = (struct match){parent->children[i], TESTS[test] == is_renamed_from};
            }
        }
    }
    free(taken);
}

static void match_below(struct matching *matching, const struct outline *outline)
{
    struct field *field = matching->matches[outline->number].field;
    if (field == NULL || field->type != outline->type)
        return;
    if (field->type == TYPE_STRUCT)
        match_members(matching, outline, field);
    size_t index = 0;
    for (const struct outline *node = outline->first_child; node; node = node->next) {
        if (field->type != TYPE_STRUCT)
            matching->matches[node->number].field = field->children[index++];
        match_below(matching, node);
    }
}

void matching_init(struct matching *matching, const struct outline *outline, struct field *root,
                   const aliases *known)
{
    *matching = (struct matching){.matches = mem_zeroed(outline->node_count, sizeof(struct match))};
    for (size_t i = 0; i < known->count; i++) {
        struct buf key = key_of(known->items[i].field_id, known->items[i].text);
        map_put(&matching->known, buf_slice(&key), matching);
        buf_free(&key);
    }
    matching->matches[0].field = root;
    match_below(matching, outline);
}

void matching_free(struct matching *matching)
{
    map_free(&matching->known);
    free(matching->matches);
}
