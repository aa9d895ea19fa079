#include "format/avro/plan.h"

#include "format/avro/decimal.h"

#define SLOT_BYTES 5 /* an offset, and validity */

struct planner {
    struct arena *arena;
    const struct avro_type *around[OUTLINE_DEPTH_MAX + 1]; /* the records, by their nodes' depth */
    size_t step_count;
    size_t name_bytes;
};

static void plan_value(struct planner *planner, struct step *step, const struct avro_type *type,
                       struct outline *parent, const char *name);

static struct step *add_children(struct planner *planner, struct step *step, size_t count)
{
    planner->step_count += count;
    step->child_count = count;
    step->children = arena_alloc(planner->arena, count, sizeof *step->children);
    for (size_t i = 0; i < count; i++)
        step->children[i].depth = step->depth + (step->operation != STEP_CHOICE);
    return step->children;
}

static bool is_nested(const struct avro_type *type)
{
    return type->kind == AVRO_RECORD || type->kind >= AVRO_ARRAY ||
           type->logical == LOGICAL_DURATION;
}

static void weigh_children(struct step *step)
{
    for (size_t i = 0; i < step->child_count; i++) {
        step->cells += step->children[i].cells;
        step->bytes += step->children[i].bytes;
    }
}

/* Looks through a union that has one type at most, besides null. */
static void unwrap(struct step *step, const struct avro_type *type)
{
    static const struct avro_type NOTHING = {.kind = AVRO_NULL};
    const struct avro_member *null = avro_null_branch(type);
    step->type = type;
    step->null_branch = null ? (size_t)(null - type->members) : NO_BRANCH;
    step->value_branch = NO_BRANCH;
    if (type->kind != AVRO_UNION || avro_value_branch_count(type) > 1)
        return;
    step->wrapper = type;
    if (avro_value_branch_count(type) == 1)
        step->value_branch = step->null_branch == 0;
    step->type =
        step->value_branch == NO_BRANCH ? &NOTHING : type->members[step->value_branch].type;
}

static void add_alias(struct planner *planner, struct outline *node, struct slice alias)
{
    planner->name_bytes += alias.size + 1;
    node->aliases[node->alias_count++] = arena_text(planner->arena, alias);
}

static void set_aliases(struct planner *planner, struct outline *node, const json_t *owner)
{
    const json_t *aliases = json_object_get(owner, "aliases");
    node->aliases = arena_alloc(planner->arena, json_array_size(aliases), sizeof *node->aliases);
    for (size_t i = 0; i < json_array_size(aliases); i++)
        add_alias(planner, node, avro_text_of(json_array_get(aliases, i)));
}

static void plan_fields(struct planner *planner, struct step *step)
{
    const struct avro_type *record = step->type;
    step->operation = STEP_RECORD;
    planner->around[step->node->depth] = record;
    struct step *children = add_children(planner, step, record->member_count);
    for (size_t i = 0; i < record->member_count; i++) {
        const struct avro_member *field = &record->members[i];
        children[i].name = field->name;
        plan_value(planner, &children[i], field->type, step->node, (const char *)field->name.data);
        if (children[i].node)
            set_aliases(planner, children[i].node, field->json);
    }
    planner->around[step->node->depth] = NULL;
    weigh_children(step);
}

/* A branch keeps its column when its type is renamed, or comes to share its short name. */
static void set_branch_aliases(struct planner *planner, struct outline *node,
                               const struct avro_type *branch)
{
    const json_t *aliases = json_object_get(branch->json, "aliases");
    node->aliases =
        arena_alloc(planner->arena, json_array_size(aliases) + 1, sizeof *node->aliases);
    struct buf alias = {0};
    for (size_t i = 0; i <= json_array_size(aliases); i++) {
        alias.size = 0;
        if (i == 0)
            buf_put_text(&alias, branch->full_name);
        else
            avro_put_alias(&alias, branch, json_array_get(aliases, i - 1));
        buf_put_byte(&alias, '#');
        add_alias(planner, node, buf_slice(&alias));
    }
    buf_free(&alias);
}

/* A branch goes by its short name, unless another has that too. */
static void plan_branches(struct planner *planner, struct step *step)
{
    const struct avro_type *type = step->type;
    step->operation = STEP_CHOICE;
    struct step *children = add_children(planner, step, type->member_count);
    struct map sharing = {0}; /* a short name's type, or the union if there are several */
    for (size_t i = 0; i < type->member_count; i++) {
        const struct avro_type *branch = type->members[i].type;
        struct slice name = slice_of_text(branch->name);
        map_put(&sharing, name, (void *)(map_get(&sharing, name) ? type : branch));
    }
    for (size_t i = 0; i < type->member_count; i++) {
        const struct avro_type *branch = type->members[i].type;
        bool shared = map_get(&sharing, slice_of_text(branch->name)) == type;
        const char *name = shared ? branch->full_name : branch->name;
        children[i].name = slice_of_text(name);
        plan_value(planner, &children[i], branch, step->node, name);
        if (children[i].node)
            children[i].node->required = false;
        if (children[i].node && avro_is_named(branch))
            set_branch_aliases(planner, children[i].node, branch);
    }
    map_free(&sharing);
    weigh_children(step);
}

static void plan_duration(struct planner *planner, struct step *step)
{
    static const char *const NAMES[] = {"months", "days", "milliseconds"};
    static const struct avro_type PART = {.kind = AVRO_LONG};
    step->operation = STEP_DURATION;
    struct step *children = add_children(planner, step, ARRAY_COUNT(NAMES));
    for (size_t i = 0; i < ARRAY_COUNT(NAMES); i++)
        plan_value(planner, &children[i], &PART, step->node, NAMES[i]);
    weigh_children(step);
}

/* Iceberg writes a map whose keys are not strings as an array of records. NULL for any other type.
 */
static const struct avro_type *entry_of(const struct avro_type *type)
{
    const struct avro_type *entry = type->item;
    if (type->logical != LOGICAL_MAP || entry->kind != AVRO_RECORD || entry->member_count != 2 ||
        !slice_equal(entry->members[0].name, SLICE_LITERAL("key")))
        return NULL;
    const struct avro_type *key = entry->members[0].type;
    return key->kind != AVRO_NULL && !is_nested(key) ? entry : NULL;
}

static void plan_items(struct planner *planner, struct step *step)
{
    static const struct avro_type KEY = {.kind = AVRO_STRING};
    const struct avro_type *entry = entry_of(step->type);
    bool is_map = step->node->type == TYPE_MAP;
    step->operation = is_map ? STEP_MAP : STEP_ARRAY;
    struct step *children = add_children(planner, step, 1U + is_map);
    children[is_map].depth += entry != NULL;
    if (is_map)
        plan_value(planner, &children[0], entry ? entry->members[0].type : &KEY, step->node, NULL);
    plan_value(planner, &children[is_map], entry ? entry->members[1].type : step->type->item,
               step->node, NULL);
}

static enum operation operation_of(const struct avro_type *type, enum type *column)
{
    static const struct {
        enum operation operation;
        enum type column;
    } PLAIN[] = {
        [AVRO_NULL] = {STEP_NOTHING, TYPE_BOOLEAN}, [AVRO_BOOLEAN] = {STEP_BOOLEAN, TYPE_BOOLEAN},
        [AVRO_INT] = {STEP_INTEGER, TYPE_INT},      [AVRO_LONG] = {STEP_INTEGER, TYPE_LONG},
        [AVRO_FLOAT] = {STEP_FLOAT, TYPE_FLOAT},    [AVRO_DOUBLE] = {STEP_FIXED, TYPE_DOUBLE},
        [AVRO_BYTES] = {STEP_BINARY, TYPE_BINARY},  [AVRO_STRING] = {STEP_STRING, TYPE_STRING},
        [AVRO_ENUM] = {STEP_ENUM, TYPE_STRING},     [AVRO_FIXED] = {STEP_FIXED, TYPE_FIXED},
    };
    *column = type->annotation ? type->annotation->column : PLAIN[type->kind].column;
    if (type->logical == LOGICAL_BIG_DECIMAL || type->precision > DECIMAL_PRECISION_MAX) {
        *column = TYPE_STRING;
        return STEP_DECIMAL_TEXT;
    }
    if (*column == TYPE_FIXED && (type->size == 0 || type->size > AVRO_FIXED_COLUMN_BYTES_MAX)) {
        *column = TYPE_BINARY;
        return STEP_BINARY;
    }
    if (*column == TYPE_DECIMAL)
        return STEP_DECIMAL;
    if (*column == TYPE_UUID && type->kind == AVRO_STRING)
        return STEP_UUID_TEXT;
    if (*column == TYPE_TIME || (type->annotation && type->annotation->decimals == 3))
        return STEP_MICROSECONDS;
    return PLAIN[type->kind].operation;
}

static void plan_leaf(struct planner *planner, struct step *step, struct outline *parent,
                      const char *name)
{
    const struct avro_type *type = step->type;
    enum type column;
    step->operation = operation_of(type, &column);
    struct outline *node = step->node = outline_add(planner->arena, parent, name, column);
    node->meaning = type->annotation ? type->annotation->meaning : MEANING_PLAIN;
    node->length = column == TYPE_FIXED ? type->size : 0;
    node->precision = column == TYPE_DECIMAL ? (uint8_t)type->precision : 0;
    node->scale = column == TYPE_DECIMAL ? (uint8_t)type->scale : 0;
    step->bytes += field_width(&(struct field){.type = column, .length = node->length});
    if (step->operation == STEP_DECIMAL_TEXT)
        step->bytes += type->precision + DECIMAL_TEXT_EXTRA_BYTES;
    step->bytes += type->symbol_bytes_max;
}

static bool may_unroll(const struct planner *planner, const struct avro_type *type,
                       const struct outline *parent)
{
    for (size_t depth = 1; depth <= parent->depth; depth++) {
        if (planner->around[depth] == type)
            return false;
    }
    return outline_has_room(parent) && planner->name_bytes <= AVRO_OUTLINE_NAME_BYTES_MAX &&
           parent->depth + 1 < OUTLINE_DEPTH_MAX &&
           parent->root->leaf_count + type->member_count <= OUTLINE_LEAVES_MAX &&
           planner->step_count + type->member_count <= AVRO_OUTLINE_NODES_MAX;
}

static void plan_nested(struct planner *planner, struct step *step, struct outline *parent,
                        const char *name)
{
    const struct avro_type *type = step->type;
    if (!may_unroll(planner, type, parent)) {
        step->operation = STEP_FREE_FORM;
        step->node = outline_add(planner->arena, parent, name, TYPE_STRING);
        step->node->meaning = MEANING_JSON;
        return;
    }
    bool is_map = type->kind == AVRO_MAP || entry_of(type);
    enum type column = is_map ? TYPE_MAP : type->item ? TYPE_LIST : TYPE_STRUCT;
    step->node = outline_add(planner->arena, parent, name, column);
    if (type->item)
        plan_items(planner, step);
    else if (type->kind == AVRO_RECORD)
        plan_fields(planner, step);
    else if (type->kind == AVRO_UNION)
        plan_branches(planner, step);
    else
        plan_duration(planner, step);
}

/* A null has no column if it can do without, which leaves a later version free to give it a type.
 */
static void plan_value(struct planner *planner, struct step *step, const struct avro_type *type,
                       struct outline *parent, const char *name)
{
    unwrap(step, type);
    type = step->type;
    step->cells = 1;
    planner->name_bytes += step->name.size;
    if (type->kind == AVRO_NULL && name)
        return;
    step->bytes = SLOT_BYTES;
    if (is_nested(type))
        plan_nested(planner, step, parent, name);
    else
        plan_leaf(planner, step, parent, name);
    step->node->required = step->null_branch == NO_BRANCH && type->kind != AVRO_NULL;
}

static bool is_union_of_records(const struct avro_type *type)
{
    size_t records = 0;
    for (size_t i = 0; type->kind == AVRO_UNION && i < type->member_count; i++)
        records += type->members[i].type->kind == AVRO_RECORD;
    return records > 0 && records == avro_value_branch_count(type);
}

struct step *avro_plan(const struct avro_schema *schema, struct arena *arena)
{
    struct planner planner = {.arena = arena};
    const struct avro_type *type = schema->root;
    struct step *root = arena_alloc(arena, 1, sizeof *root);
    root->node = outline_new(arena);
    unwrap(root, type);
    bool may_be_null = root->null_branch != NO_BRANCH;
    if (is_union_of_records(type) && !(root->wrapper && may_be_null)) {
        /* A union of one record is a topic of several types that has only its first so far. */
        root->wrapper = NULL;
        root->type = type;
        plan_branches(&planner, root);
    } else if (root->type->kind == AVRO_RECORD) {
        plan_fields(&planner, root);
        for (struct outline *node = root->node->first_child; node; node = node->next)
            node->required &= !may_be_null;
    } else {
        *root =
            (struct step){.operation = STEP_RECORD, .node = root->node, .null_branch = NO_BRANCH};
        struct step *value = add_children(&planner, root, 1);
        value->depth = 0;
        plan_value(&planner, value, type, root->node, "value");
        weigh_children(root);
    }
    return root;
}
