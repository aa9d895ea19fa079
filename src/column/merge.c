#include "column/merge.h"

#include "base/buf.h"
#include "base/text.h"
#include "column/matching.h"
#include "column/naming.h"

struct merging {
    const struct merge *merge;
    struct binding binding;
    struct matching matching;
    bool *renamed; /* by the node's number */
    struct naming *naming;
    struct error *err;
};

/* A node, and the way to it. */
struct place {
    const struct outline *node;
    const struct place *parent;
};

static void put_path(const struct place *place, struct buf *out)
{
    if (place->parent == NULL)
        return;
    put_path(place->parent, out);
    if (place->node->name)
        buf_printf(out, "%s%s", out->size > 0 ? "." : "", place->node->name);
    else
        buf_put_text(out, "[]");
}

static bool refuse(struct merging *merging, const struct place *place, const char *cause)
{
    struct buf path = {0};
    put_path(place, &path);
    error_set(merging->err, ERROR_CONFLICT, "field \"%.200s\" %s", buf_text(&path), cause);
    buf_free(&path);
    return false;
}

static bool permit(struct merging *merging, const struct place *place, enum evolution change,
                   const char *what)
{
    if (merging->merge->allowed & change)
        return true;
    char *cause = mem_format("is %s, which tarn.table.evolution does not allow", what);
    refuse(merging, place, cause);
    free(cause);
    return false;
}

static void copy_type(struct field *field, const struct outline *node)
{
    field->type = node->type;
    field->precision = node->precision;
    field->scale = node->scale;
    field->length = node->length;
}

static enum type new_type(const struct merging *merging, const struct outline *node)
{
    return merging->merge->is_v3 ? outline_v3_type(node) : node->type;
}

/* A decimal's default is the same at any precision. */
static void widen(struct field *field, const struct outline *node)
{
    float single;
    if (field->default_value && field->type == TYPE_INT) {
        int64_t wide = (int32_t)load_le32(field->default_value);
        field_set_default(field, slice_of(&wide, sizeof wide));
    } else if (field->default_value && field->type == TYPE_FLOAT) {
        double wide = *(float *)memcpy(&single, field->default_value, sizeof single);
        field_set_default(field, slice_of(&wide, sizeof wide));
    }
    copy_type(field, node);
}

/* Only rows of an earlier writer, in a struct that was there, can predate a field. */
static struct field *add_field(struct merging *merging, const struct outline *outline,
                               struct field *parent, const struct outline *node)
{
    const struct merge *merge = merging->merge;
    struct slice name = node->name ? slice_of_text(node->name) : SLICE_NULL;
    struct field *field = naming_add_field(merging->naming, parent, name, node->type);
    copy_type(field, node);
    field->type = new_type(merging, node);
    field->declared = !type_is_nested(field->type);
    if (merge->is_v3 && merge->previous.outline &&
        merging->matching.matches[outline->number].field && parent->type == TYPE_STRUCT &&
        field_takes_default(field, node->default_value))
        field_set_default(field, node->default_value);
    return field;
}

static bool refuse_type(struct merging *merging, const struct place *place,
                        const struct field *field)
{
    struct field wanted = {0};
    copy_type(&wanted, place->node);
    wanted.type = new_type(merging, place->node);
    char types[2][FIELD_TYPE_TEXT_BYTES];
    field_format_type(&wanted, types[0]);
    field_format_type(field, types[1]);
    char *cause = mem_format("is of type %s, but its column is of type %s", types[0], types[1]);
    refuse(merging, place, cause);
    error_hint(merging->err, "a column can only widen, so give the field another name");
    free(cause);
    return false;
}

static struct field *field_of(const struct merging *merging, const struct outline *node)
{
    return merging->matching.matches[node->number].field;
}

static bool wants_renaming(const struct merging *merging, const struct outline *node)
{
    const struct match *match = &merging->matching.matches[node->number];
    return match->field && node->name &&
           !slice_equal(field_source(match->field), slice_of_text(node->name)) &&
           (merging->merge->is_newest ||
            (match->by_own_alias && !matching_knows(&merging->matching, match->field, node->name)));
}

/* A name that a column of older writers still has is not taken from it. */
static bool name_is_free(const struct merging *merging, const struct outline *parent,
                         const char *name)
{
    const struct field *siblings = field_of(merging, parent);
    for (size_t i = 0; i < siblings->child_count; i++) {
        bool stays = slice_equal(field_source(siblings->children[i]), slice_of_text(name));
        for (const struct outline *node = parent->first_child; stays && node; node = node->next)
            stays =
                field_of(merging, node) != siblings->children[i] || !wants_renaming(merging, node);
        if (stays)
            return false;
    }
    return true;
}

static void learn_alias(struct merging *merging, const struct field *field, const char *text)
{
    if (!matching_knows(&merging->matching, field, text))
        aliases_add(merging->merge->known, field->id, text);
}

/* Inference leaves the field alone from now on, and a change that it had in store is called off. */
static bool adapt_field(struct merging *merging, const struct place *place, struct field *field)
{
    enum fit fit = matching_fit(place->node, field);
    if (fit == FIT_NONE)
        return refuse_type(merging, place, field);
    if (fit == FIT_ONCE_WIDENED) {
        if (!permit(merging, place, EVOLUTION_WIDEN, "widened"))
            return false;
        widen(field, place->node);
    }
    if (field->successor && !field->successor->declared) {
        field_free(field->successor);
        field->successor = NULL;
    }
    field->declared |= !type_is_nested(field->type);
    return true;
}

/* The first walk changes the fields that are there, and frees the names that they give up. */
static bool adapt_below(struct merging *merging, const struct place *parent)
{
    for (const struct outline *node = parent->node->first_child; node; node = node->next) {
        struct place place = {node, parent};
        struct field *field = field_of(merging, node);
        if (field == NULL && !permit(merging, &place, EVOLUTION_ADD, "added"))
            return false;
        if (field == NULL)
            continue;
        if (!adapt_field(merging, &place, field) || !adapt_below(merging, &place))
            return false;
        if (!wants_renaming(merging, node))
            continue;
        if (!permit(merging, &place, EVOLUTION_RENAME, "renamed"))
            return false;
        merging->renamed[node->number] = name_is_free(merging, parent->node, node->name);
        if (merging->renamed[node->number])
            naming_release_name(field);
    }
    return true;
}

static void rename_field(struct merging *merging, const struct field *parent,
                         const struct outline *node)
{
    struct field *field = field_of(merging, node);
    char *former = mem_format("%.*s", SLICE_PRINT(field_source(field)));
    learn_alias(merging, field, former);
    naming_rename(merging->naming, parent, field, slice_of_text(node->name));
    free(former);
}

/* The second walk gives out the names, and adds the new fields. */
static void grow_below(struct merging *merging, const struct outline *outline, struct field *parent)
{
    merging->binding.field_ids[outline->number] = parent->id;
    for (const struct outline *node = outline->first_child; node; node = node->next) {
        if (merging->renamed[node->number])
            rename_field(merging, parent, node);
    }
    for (const struct outline *node = outline->first_child; node; node = node->next) {
        struct field *field = field_of(merging, node);
        if (field == NULL)
            field = add_field(merging, outline, parent, node);
        for (size_t i = 0; i < node->alias_count; i++)
            learn_alias(merging, field, node->aliases[i]);
        grow_below(merging, node, field);
    }
    if (parent->type == TYPE_STRUCT && parent->child_count == 0 &&
        parent != merging->merge->schema->root)
        naming_add_field(merging->naming, parent, SLICE_LITERAL(MERGE_PLACEHOLDER), TYPE_BOOLEAN);
}

/* Of `outline`'s children, the one with this field, and its index. */
static const struct outline *find_child(struct binding binding, const struct outline *outline,
                                        int32_t field_id, size_t *index)
{
    *index = 0;
    const struct outline *node = outline->first_child;
    for (; node && binding.field_ids[node->number] != field_id; node = node->next)
        (*index)++;
    return node;
}

/* The changes that leave the columns as they are, and show only beside the writer before. */
static bool compare_below(struct merging *merging, const struct place *before,
                          const struct outline *now)
{
    const int32_t *former_ids = merging->merge->previous.field_ids;
    size_t last_index = 0;
    for (const struct outline *node = before->node->first_child; node; node = node->next) {
        struct place place = {node, before};
        size_t index;
        const struct outline *same =
            find_child(merging->binding, now, former_ids[node->number], &index);
        if (same == NULL && !permit(merging, &place, EVOLUTION_DROP, "dropped"))
            return false;
        if (same == NULL)
            continue;
        if ((index < last_index && !permit(merging, &place, EVOLUTION_REORDER, "moved")) ||
            (node->required && !same->required &&
             !permit(merging, &place, EVOLUTION_RELAX, "made optional")) ||
            !compare_below(merging, &place, same))
            return false;
        last_index = index;
    }
    return true;
}

bool merge_outline(const struct merge *merge, struct binding binding, struct error *err)
{
    struct merging merging = {.merge = merge, .binding = binding, .err = err};
    merging.renamed = mem_zeroed(binding.outline->node_count, sizeof *merging.renamed);
    matching_init(&merging.matching, binding.outline, merge->root, merge->known);
    bool ok = adapt_below(&merging, &(struct place){.node = binding.outline});
    if (ok) {
        merging.naming = naming_open(merge->schema);
        grow_below(&merging, binding.outline, merge->root);
        naming_close(merging.naming);
    }
    if (ok && merge->is_newest && merge->previous.outline)
        ok = compare_below(&merging, &(struct place){.node = merge->previous.outline},
                           binding.outline);
    matching_free(&merging.matching);
    free(merging.renamed);
    return ok && (field_leaf_count(merge->schema->root) <= MERGE_COLUMNS_MAX ||
                  FAIL(err, ERROR_CONFLICT, "the table would have more than %d columns",
                       MERGE_COLUMNS_MAX));
}

static bool holds_below(const struct field *parent, const struct outline *outline,
                        const int32_t *field_ids)
{
    for (const struct outline *node = outline->first_child; node; node = node->next) {
        size_t i = 0;
        while (i < parent->child_count && parent->children[i]->id != field_ids[node->number])
            i++;
        if (i == parent->child_count || matching_fit(node, parent->children[i]) != FIT_AS_IT_IS ||
            !holds_below(parent->children[i], node, field_ids))
            return false;
    }
    return true;
}

bool merge_still_holds(const struct field *root, struct binding binding)
{
    return root->id == binding.field_ids[0] &&
           holds_below(root, binding.outline, binding.field_ids);
}
