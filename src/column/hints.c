/*   hints   = [member {"," member}]
 *   member  = name {"." name} [":"] type
 *   type    = simple | "decimal(" P "," S ")" | "list<" type ">" | "map<string," type ">"
 *           | "struct<" member {"," member} ">"
 *
 * A name is bare, or in double quotes with any quote doubled. Hints are parsed into a tree of
 * fields that have only a source and a type, which is then merged into the schema. */
#include "column/hints.h"

#include "base/utf8.h"
#include "column/naming.h"
#include "column/successor.h"

#include <ctype.h>

#define CONTEXT_BYTES 24

struct parser {
    const char *text;
    const char *at;
    size_t leaves;
    bool is_v3;
    struct error *err;
};

static void skip_space(struct parser *p)
{
    while (isspace((uint8_t)*p->at))
        p->at++;
}

static bool take(struct parser *p, char mark)
{
    skip_space(p);
    bool found = *p->at == mark;
    p->at += found;
    return found;
}

static bool expect(struct parser *p, char mark, const char *purpose)
{
    return take(p, mark) ||
           FAIL(p->err, ERROR_INVALID_SETTING, "expected \"%c\" %s", mark, purpose);
}

static struct slice take_word(struct parser *p)
{
    skip_space(p);
    struct slice word = slice_of(p->at, strcspn(p->at, " \t\n\v\f\r,.:<>()\""));
    p->at += word.size;
    return word;
}

static bool parse_name(struct parser *p, struct buf *name)
{
    name->size = 0;
    if (!take(p, '"')) {
        buf_put_slice(name, take_word(p));
        return name->size > 0 || FAIL(p->err, ERROR_INVALID_SETTING, "expected a field's name");
    }
    for (const char *at = p->at; *at; at++) {
        if (*at == '"' && *++at != '"') {
            p->at = at;
            return true;
        }
        buf_put_byte(name, (uint8_t)*at);
    }
    p->at--;
    return FAIL(p->err, ERROR_INVALID_SETTING, "the name's closing quote is missing");
}

static struct field **find_child(const struct field *parent, struct slice source)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        if (slice_equal(field_source(parent->children[i]), source))
            return &parent->children[i];
    }
    return NULL;
}

/* A struct until it is given another type. */
static struct field *add_hint(struct field *parent, struct slice source)
{
    struct field *hint = field_add_child(parent, field_new(0, "", TYPE_STRUCT));
    field_set_source(hint, source);
    return hint;
}

static bool check_depth(struct parser *p, size_t depth)
{
    return depth <= HINTS_DEPTH_MAX ||
           FAIL(p->err, ERROR_INVALID_SETTING, "the field is nested more than %d deep",
                HINTS_DEPTH_MAX);
}

static bool parse_simple_type(struct parser *p, struct field *hint, struct slice word)
{
    const char *start = (const char *)word.data;
    if (take(p, '(')) {
        p->at += strcspn(p->at, ")");
        if (!expect(p, ')', "after the precision and scale"))
            return false;
        word.size = (size_t)(p->at - start);
    }
    bool ok = word.size > 0 ? field_parse_type(hint, word, p->err)
                            : FAIL(p->err, ERROR_INVALID_SETTING, "expected a type");
    if (ok && (hint->type == TYPE_BINARY || hint->type == TYPE_FIXED))
        ok = FAIL(p->err, ERROR_INVALID_SETTING, "JSON has no values of type %s",
                  type_name(hint->type));
    if (!ok) {
        p->at = start;
        error_hint(
            p->err,
            "the types are boolean, int, long, float, double, decimal(P,S), string, date, time, "
            "timestamp, timestamptz, uuid, list<T>, map<string,T> and struct<name T, ...>; Iceberg "
            "v3 adds variant, timestamp_ns, timestamptz_ns, geometry and geography");
        return false;
    }
    if (type_needs_v3(hint->type) && !p->is_v3) {
        p->at = start;
        error_set(p->err, ERROR_INVALID_SETTING, "the type %s needs an Iceberg v3 table",
                  type_name(hint->type));
        error_hint(p->err, "set tarn.table.iceberg.version=3");
        return false;
    }
    return ++p->leaves <= HINTS_COLUMNS_MAX ||
           FAIL(p->err, ERROR_INVALID_SETTING, "more than %d columns are declared",
                HINTS_COLUMNS_MAX);
}

static bool is_type(struct slice word, enum type type)
{
    return word.size == strlen(type_name(type)) &&
           strncasecmp((const char *)word.data, type_name(type), word.size) == 0;
}

static bool parse_members(struct parser *p, struct field *parent, size_t depth);

static bool parse_map_key(struct parser *p, struct field *map)
{
    struct slice word = take_word(p);
    if (!is_type(word, TYPE_STRING)) {
        p->at -= word.size;
        return FAIL(p->err, ERROR_INVALID_SETTING, "a map's keys must be of type string");
    }
    add_hint(map, SLICE_LITERAL(""))->type = TYPE_STRING;
    p->leaves++;
    return expect(p, ',', "before the type of the map's values");
}

static bool parse_type(struct parser *p, struct field *hint, size_t depth)
{
    if (!check_depth(p, depth))
        return false;
    struct slice word = take_word(p);
    hint->declared = true;
    while (hint->type < TYPE_MAP && !is_type(word, hint->type))
        hint->type++;
    if (!is_type(word, hint->type))
        return parse_simple_type(p, hint, word);
    if (!expect(p, '<', "after the name of a nested type") ||
        (hint->type == TYPE_MAP && !parse_map_key(p, hint)))
        return false;
    bool ok = hint->type == TYPE_STRUCT
                  ? parse_members(p, hint, depth + 1)
                  : parse_type(p, add_hint(hint, SLICE_LITERAL("")), depth + 1);
    return ok && expect(p, '>', "at the end of the nested type");
}

static bool parse_member(struct parser *p, struct field *parent, size_t depth, struct buf *name)
{
    skip_space(p);
    const char *start = p->at;
    if (!check_depth(p, depth) || !parse_name(p, name))
        return false;
    struct field **earlier = find_child(parent, buf_slice(name));
    bool goes_on = take(p, '.');
    if (earlier && (!goes_on || (*earlier)->type != TYPE_STRUCT)) {
        p->at = start;
        return FAIL(p->err, ERROR_INVALID_SETTING, "\"%.*s\" is already declared as %s",
                    SLICE_PRINT(buf_slice(name)), type_name((*earlier)->type));
    }
    struct field *hint = earlier ? *earlier : add_hint(parent, buf_slice(name));
    if (goes_on)
        return parse_member(p, hint, depth + 1, name);
    take(p, ':');
    return parse_type(p, hint, depth);
}

static bool parse_members(struct parser *p, struct field *parent, size_t depth)
{
    struct buf name = {0};
    bool ok;
    do
        ok = parse_member(p, parent, depth, &name);
    while (ok && take(p, ','));
    buf_free(&name);
    return ok;
}

static void name_the_place(const struct parser *p)
{
    size_t character = 1;
    for (const char *at = p->text; at < p->at; at++)
        character += (*at & 0xc0) != 0x80;
    struct slice next = utf8_truncate(slice_of_text(p->at), CONTEXT_BYTES);
    if (next.size == 0)
        error_wrap(p->err, "at the end of the type hints");
    else
        error_wrap(p->err, "at character %zu of the type hints (\"%.*s\")", character,
                   SLICE_PRINT(next));
    p->err->code = ERROR_INVALID_SETTING;
}

static bool parse(const char *text, bool is_v3, struct field *root, struct error *err)
{
    if (!utf8_valid(slice_of_text(text)))
        return FAIL(err, ERROR_INVALID_SETTING, "the type hints are not valid UTF-8");
    struct parser p = {text, text, 0, is_v3, err};
    skip_space(&p);
    if (*p.at == 0 ||
        (parse_members(&p, root, 1) && (*p.at == 0 || expect(&p, ',', "before the next field"))))
        return true;
    name_the_place(&p);
    return false;
}

static bool check(const char *text, bool is_v3, struct error *err)
{
    struct field *root = field_new(0, "", TYPE_STRUCT);
    bool ok = parse(text, is_v3, root, err);
    field_free(root);
    return ok;
}

bool hints_check(const char *text, struct error *err)
{
    return check(text, true, err);
}

bool hints_check_v2(const char *text, struct error *err)
{
    return check(text, false, err);
}

struct merger {
    struct schema *schema;
    struct naming *naming;
    int32_t first_new_id;
    bool changed;
};

/* Whether the field can keep its id. A struct can, because its children change one by one. */
static bool suits(const struct field *field, const struct field *hint)
{
    if (field->type != hint->type || field->precision != hint->precision ||
        field->scale != hint->scale)
        return false;
    size_t last = hint->child_count - 1;
    return (hint->type != TYPE_LIST && hint->type != TYPE_MAP) ||
           suits(field->children[last], hint->children[last]);
}

/* The field or successor that the hint is about. A new one has no children yet. */
static struct field *find_target(struct merger *m, struct field **place, const struct field *hint)
{
    struct field *field = *place;
    if (suits(field, hint)) {
        m->changed |= field->successor != NULL;
        field_free(field->successor);
        field->successor = NULL;
        return field;
    }
    if (field->successor && suits(field->successor, hint))
        return field->successor;
    struct field model = *hint;
    model.child_count = 0;
    struct field *successor = successor_set(m->schema, field, &model);
    if (field->id >= m->first_new_id)
        successor_apply(place);
    m->changed = true;
    return successor;
}

static void merge(struct merger *m, struct field *field, const struct field *hint)
{
    m->changed |= hint->declared && !field->declared;
    field->declared |= hint->declared;
    for (size_t i = 0; i < hint->child_count; i++) {
        const struct field *wanted = hint->children[i];
        struct field **place = field->type == TYPE_STRUCT ? find_child(field, field_source(wanted))
                               : i < field->child_count   ? &field->children[i]
                                                          : NULL;
        struct field *child;
        if (place) {
            child = find_target(m, place, wanted);
        } else {
            child = naming_add_field(m->naming, field, field_source(wanted), wanted->type);
            child->precision = wanted->precision;
            child->scale = wanted->scale;
            m->changed = true;
        }
        merge(m, child, wanted);
    }
}

bool hints_apply(const char *text, struct schema *schema, int32_t first_new_id, bool *changed,
                 struct error *err)
{
    struct field *root = field_new(0, "", TYPE_STRUCT);
    struct merger m = {.schema = schema, .first_new_id = first_new_id};
    bool ok = parse(text, true, root, err);
    if (ok && root->child_count > 0) {
        m.naming = naming_open(schema);
        merge(&m, schema->root, root);
        naming_close(m.naming);
    }
    field_free(root);
    *changed = m.changed;
    return ok;
}
