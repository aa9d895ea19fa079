#include "format/json_schema/parts.h"

#include "base/text.h"
#include "format/json/hinted.h"
#include "format/json/limits.h"
#include "format/json_schema/facets.h"

#define CONNECT_NAME(name) "org.apache.kafka.connect.data." name

struct chooser {
    struct json_schema *schema;
    struct parts *parts;
    struct surveyor surveyor;
    struct map open; /* the rules of the places around the one at hand */
    struct buf scratch;
};

/* A property, or the items or values of what is around it. */
struct place {
    const char *name;
    const struct term *term;
    bool required;
    bool takes_default;
};

static bool is_open(struct chooser *c, const struct term *term)
{
    if (term == NULL || ++c->surveyor.steps > FACETS_STEPS_MAX)
        return term != NULL;
    return map_get(&c->open, MAP_KEY(term->rule)) || is_open(c, term->left) ||
           is_open(c, term->right);
}

static void set_open(struct chooser *c, const struct term *term, bool open)
{
    if (term == NULL)
        return;
    if (term->rule && open)
        map_put(&c->open, MAP_KEY(term->rule), c);
    else if (term->rule)
        map_remove(&c->open, MAP_KEY(term->rule));
    set_open(c, term->left, open);
    set_open(c, term->right, open);
}

/* A part is recursive if something directly inside it is a place that it lies in, or is itself. */
static bool is_recursive(struct chooser *c, const struct facets *facets)
{
    for (const struct member *member = facets->members; member; member = member->next) {
        if (is_open(c, member->term))
            return true;
    }
    return is_open(c, facets->items) || is_open(c, facets->others);
}

static bool lists_properties(const struct facets *facets)
{
    const struct member *member = facets->members;
    while (member && member->term == NULL)
        member = member->next;
    return member || facets->is_closed;
}

static enum type type_of_string(const struct instance *format)
{
    static const struct {
        const char *name;
        enum type type;
    } FORMATS[] = {{"date", TYPE_DATE},
                   {"time", TYPE_TIME},
                   {"date-time", TYPE_TIMESTAMPTZ},
                   {"uuid", TYPE_UUID}};
    for (size_t i = 0; i < ARRAY_COUNT(FORMATS); i++) {
        if (instance_is_text(format, FORMATS[i].name))
            return FORMATS[i].type;
    }
    return TYPE_STRING;
}

static int64_t connect_parameter(const struct rule *rule, const char *name, int64_t otherwise)
{
    const struct instance *text =
        instance_member(rule->settings[KEYWORD_CONNECT_PARAMETERS].instance, name);
    int64_t value;
    return instance_is(text, KIND(STRING)) && text_parse_integer(instance_text(text), &value)
               ? value
               : otherwise;
}

static void refine_number(struct field *field, const struct rule *connect)
{
    const struct instance *title = connect->settings[KEYWORD_TITLE].instance;
    const struct instance *type = connect->settings[KEYWORD_CONNECT_TYPE].instance;
    if (instance_is_text(title, CONNECT_NAME("Decimal"))) {
        int64_t scale = connect_parameter(connect, "scale", -1);
        int64_t precision =
            connect_parameter(connect, "connect.decimal.precision", DECIMAL_PRECISION_MAX);
        if (scale >= 0 && MAX(scale, 1) <= precision && precision <= DECIMAL_PRECISION_MAX)
            *field = (struct field){
                .type = TYPE_DECIMAL, .precision = (uint8_t)precision, .scale = (uint8_t)scale};
    } else if (field->type == TYPE_LONG && instance_is_text(title, CONNECT_NAME("Timestamp"))) {
        field->type = TYPE_TIMESTAMPTZ;
    } else if (field->type == TYPE_LONG &&
               (instance_is_text(type, "int8") || instance_is_text(type, "int16") ||
                instance_is_text(type, "int32"))) {
        field->type = TYPE_INT;
    }
}

/* Only the type and its parameters are set. TYPE_BINARY stands for JSON text. */
static struct field field_of(const struct facets *facets)
{
    unsigned kinds = facets->kinds & ~KIND(NULL);
    struct field field = {.type = TYPE_BINARY};
    if ((kinds & ~KIND(BOOLEAN)) == 0) {
        field.type = TYPE_BOOLEAN;
    } else if ((kinds & ~KINDS_NUMERIC) == 0) {
        field.type = kinds == KIND(INTEGER) ? TYPE_LONG : TYPE_DOUBLE;
        if (facets->connect)
            refine_number(&field, facets->connect);
    } else if (kinds == KIND(STRING)) {
        field.type = type_of_string(facets->format);
    } else if (kinds == KIND(ARRAY) && !facets->is_tuple) {
        field.type = TYPE_LIST;
    } else if (kinds == KIND(OBJECT) && (lists_properties(facets) || facets->others)) {
        field.type = lists_properties(facets) ? TYPE_STRUCT : TYPE_MAP;
    }
    return field;
}

/* As the column holds it, or null. */
static struct slice default_of(struct chooser *c, const struct field *field,
                               const struct instance *given)
{
    if (!instance_is(given, KIND(BOOLEAN) | KINDS_NUMERIC | KIND(STRING)) ||
        given->size > JSON_KEY_BYTES_MAX)
        return SLICE_NULL;
    if (field->type == TYPE_BOOLEAN)
        return slice_of(instance_is_true(given) ? "\1" : "\0", 1);
    if (field->type == TYPE_STRING)
        return instance_text(given);
    struct hinted hinted = {0};
    struct number number;
    struct number_real real = {0};
    bool fits;
    if (given->kind == INSTANCE_STRING) {
        c->scratch.size = 0;
        buf_put_slice(&c->scratch, instance_text(given));
        *buf_reserve(&c->scratch, 1) = '"';
        fits = hinted_read_string(field, buf_slice(&c->scratch), &hinted);
    } else if (field->type == TYPE_DOUBLE) {
        fits = number_read(given->text, &number) && number_to_real(&number, false, &real);
        memcpy(hinted.value, &real.value, sizeof real.value);
    } else {
        fits = number_read(given->text, &number) && hinted_read_number(field, &number, &hinted);
    }
    return fits ? arena_copy(&c->schema->arena, slice_of(hinted.value, field_width(field)))
                : SLICE_NULL;
}

static struct outline *add_part(struct chooser *c, struct outline *parent, const char *name,
                                enum type type, struct part part)
{
    VEC_PUSH(&c->parts->by_number, part);
    return outline_add(&c->schema->arena, parent, name, type);
}

static struct outline *add_place(struct chooser *c, struct outline *parent, struct place place);

static void add_members(struct chooser *c, struct outline *node, const struct facets *facets)
{
    struct map *by_name = json_schema_new_map(c->schema);
    c->parts->by_number.items[node->number].by_name = by_name;
    for (const struct member *member = facets->members; member; member = member->next) {
        struct slice name = member->name;
        if (member->term == NULL || name.size > JSON_KEY_BYTES_MAX ||
            memchr(name.data, 0, name.size) || node->root->leaf_count >= PARTS_LEAVES_MAX)
            continue;
        struct place place = {arena_text(&c->surveyor.arena, name), member->term, member->required,
                              !member->in_branch};
        struct outline *child = add_place(c, node, place);
        if (child)
            map_put(by_name, name, child);
    }
    /* The table gives it a column all the same. */
    node->root->leaf_count += node->first_child == NULL;
}

static void add_children(struct chooser *c, struct outline *node, const struct facets *facets)
{
    if (node->type == TYPE_STRUCT) {
        add_members(c, node, facets);
    } else if (node->type == TYPE_LIST) {
        add_place(c, node, (struct place){.term = facets->items, .required = true});
    } else if (node->type == TYPE_MAP) {
        add_part(c, node, NULL, TYPE_STRING, (struct part){.kinds = KIND(STRING)})->required = true;
        add_place(c, node, (struct place){.term = facets->others, .required = true});
    }
}

static struct outline *add_column(struct chooser *c, struct outline *parent, struct place place,
                                  const struct facets *facets)
{
    struct field field = field_of(facets);
    bool is_text = field.type == TYPE_BINARY ||
                   (type_is_nested(field.type) &&
                    (!outline_has_room(parent) || (place.term && is_recursive(c, facets))));
    struct part part = {.kinds = facets->kinds, .is_demanded = place.required};
    if (place.takes_default && facets->fallback &&
        (instance_kind_by_value(facets->fallback) & facets->kinds))
        part.fallback = facets->fallback;
    struct outline *node =
        add_part(c, parent, place.name, is_text ? TYPE_STRING : field.type, part);
    node->precision = field.precision;
    node->scale = field.scale;
    node->meaning = is_text ? MEANING_JSON : MEANING_PLAIN;
    node->required = place.required && !(facets->kinds & KIND(NULL));
    node->default_value = is_text ? SLICE_NULL : default_of(c, &field, part.fallback);
    add_children(c, node, facets);
    return node;
}

/* A property that can only be null gets no column, until a later version gives it a type. */
static struct outline *add_place(struct chooser *c, struct outline *parent, struct place place)
{
    const struct facets *facets = facets_of(&c->surveyor, place.term);
    if (place.name && (facets->kinds & ~KIND(NULL)) == 0)
        return NULL;
    set_open(c, place.term, true);
    struct outline *node = add_column(c, parent, place, facets);
    set_open(c, place.term, false);
    return node;
}

void parts_choose(struct json_schema *schema)
{
    real_prepare();
    struct parts *parts = schema->parts = arena_alloc(&schema->arena, 1, sizeof *parts);
    struct chooser c = {.schema = schema, .parts = parts};
    struct outline *root = outline_new(&schema->arena);
    const struct facets *facets = facets_of(&c.surveyor, term_of(&c.surveyor, schema->root));
    VEC_PUSH(&parts->by_number, (struct part){.kinds = facets->kinds});
    parts->root = parts->payload = root;
    if (field_of(facets).type == TYPE_STRUCT)
        add_members(&c, root, facets);
    else
        parts->payload = add_column(&c, root, (struct place){"value", .required = true}, facets);
    surveyor_free(&c.surveyor);
    map_free(&c.open);
    buf_free(&c.scratch);
}

static void copy_children(const struct outline *from, struct outline *to, struct arena *arena)
{
    for (const struct outline *child = from->first_child; child; child = child->next) {
        struct outline *copy = outline_add(arena, to, child->name, child->type);
        copy->precision = child->precision;
        copy->scale = child->scale;
        copy->meaning = child->meaning;
        copy->required = child->required;
        copy->default_value = arena_copy(arena, child->default_value);
        copy_children(child, copy, arena);
    }
}

struct outline *parts_copy_outline(const struct parts *parts, struct arena *arena)
{
    struct outline *root = outline_new(arena);
    copy_children(parts->root, root, arena);
    return root;
}
