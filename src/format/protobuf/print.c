#include "format/protobuf/print.h"

#include "format/protobuf/lexer.h"
#include "format/protobuf/link.h"

#include <inttypes.h>

struct printer {
    const struct proto_schema *schema;
    bool normalized;
    int depth;
    struct arena arena;
    struct buf *out;
};

/* A map or a group declares a message, which takes the next index in its scope. So the scope's
 * other messages are printed between the fields, each as soon as its index is due. */
struct message_queue {
    const struct proto_scope *scope;
    size_t next;
};

typedef int comparison(const void *, const void *);

static void put_message(struct printer *p, const struct proto_message *message);
static void put_body(struct printer *p, const struct proto_message *message);

static void *sorted_copy(struct printer *p, const void *items, size_t count, size_t size,
                         comparison *compare)
{
    void *copy = arena_alloc(&p->arena, count + 1, size);
    if (count > 0)
        memcpy(copy, items, count * size);
    if (p->normalized)
        vec_sort(copy, count, size, compare);
    return copy;
}

/* A vector's items, in the order in which they are printed. */
#define IN_ORDER(p, vec, compare) \
    sorted_copy(p, (vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare)

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct proto_node *const *)a)->name, (*(struct proto_node *const *)b)->name);
}

/* Also for imports, which start with their path. */
static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int by_start(const void *a, const void *b)
{
    return COMPARE(((const struct proto_range *)a)->first, ((const struct proto_range *)b)->first);
}

/* A oneof's members stay together. */
static int by_field_number(const void *left, const void *right)
{
    const struct proto_field *a = *(struct proto_field *const *)left;
    const struct proto_field *b = *(struct proto_field *const *)right;
    int order = strcmp(a->owner->node.full_name, b->owner->node.full_name);
    if (order == 0)
        order = COMPARE((a->oneof ? a->oneof->lowest : a)->number,
                        (b->oneof ? b->oneof->lowest : b)->number);
    return order != 0 ? order : COMPARE(a->number, b->number);
}

/* The first constant is the default, and the first of a number is its name: both stay first. */
static int by_constant_number(const void *left, const void *right)
{
    const struct proto_constant *a = *(struct proto_constant *const *)left;
    const struct proto_constant *b = *(struct proto_constant *const *)right;
    if (a->index == 0 || b->index == 0 || a->number == b->number)
        return COMPARE(a->index, b->index);
    return COMPARE(a->number, b->number);
}

static void indent(struct printer *p)
{
    buf_printf(p->out, "%*s", 2 * p->depth, "");
}

static void open_block(struct printer *p, const char *keyword, const char *name)
{
    if (p->depth == 0)
        buf_put_byte(p->out, '\n');
    indent(p);
    buf_printf(p->out, "%s%s {\n", keyword, name);
    p->depth++;
}

static void close_block(struct printer *p)
{
    p->depth--;
    indent(p);
    buf_put_text(p->out, "}\n");
}

static void put_string(struct printer *p, struct slice text)
{
    buf_put_byte(p->out, '"');
    lexer_escape(text, true, p->out);
    buf_put_byte(p->out, '"');
}

static void put_value(struct printer *p, const struct proto_value *value)
{
    if (value->kind == VALUE_STRING) {
        put_string(p, value->text);
    } else if (value->kind == VALUE_WORD) {
        buf_put_slice(p->out, value->text);
    } else {
        buf_put_byte(p->out, value->kind == VALUE_OBJECT ? '{' : '[');
        for (const struct proto_value *inner = value->first; inner; inner = inner->next) {
            if (value->kind == VALUE_OBJECT)
                buf_printf(p->out, "%s: ", inner->name.data);
            put_value(p, inner);
            buf_put_text(p->out, inner->next ? ", " : "");
        }
        buf_put_byte(p->out, value->kind == VALUE_OBJECT ? '}' : ']');
    }
}

static void put_option(struct printer *p, const struct proto_value *option)
{
    for (; option->dotted; option = option->first)
        buf_printf(p->out, "%s.", option->name.data);
    buf_printf(p->out, "%s = ", option->name.data);
    put_value(p, option);
}

/* Those that are known, and then those that no import declares. */
static struct proto_value *options_of(struct printer *p, const struct proto_node *node)
{
    struct proto_value *first = proto_list_options(p->schema, node, &p->arena);
    struct proto_value **tail = &first;
    while (*tail)
        tail = &(*tail)->next;
    proto_names others = {0};
    for (const struct proto_value *option = node->written_options; option; option = option->next) {
        struct proto_name name = {(const char *)option->name.data, others.count, option};
        PROTO_PUSH(&p->arena, &others, name);
    }
    if (p->normalized)
        proto_sort_names(&others);
    for (size_t i = 0; i < others.count; i++, tail = &(*tail)->next)
        *tail =
            memcpy(arena_alloc(&p->arena, 1, sizeof **tail), others.items[i].item, sizeof **tail);
    *tail = NULL;
    return first;
}

static void put_option_lines(struct printer *p, const struct proto_value *option)
{
    for (; option; option = option->next) {
        indent(p);
        buf_put_text(p->out, "option ");
        put_option(p, option);
        buf_put_text(p->out, ";\n");
    }
}

static void put_option_list(struct printer *p, const struct proto_value *option)
{
    for (buf_put_text(p->out, option ? " [" : ""); option; option = option->next) {
        put_option(p, option);
        buf_put_text(p->out, option->next ? ", " : "]");
    }
}

static void put_ranges(struct printer *p, const char *keyword, const proto_ranges *ranges,
                       int64_t max)
{
    const struct proto_range *items = IN_ORDER(p, ranges, by_start);
    for (size_t i = 0; i < ranges->count; i++) {
        struct proto_range range = items[i];
        while (p->normalized && i + 1 < ranges->count && items[i + 1].first == range.last + 1)
            range.last = items[++i].last;
        indent(p);
        buf_printf(p->out, "%s %" PRId64, keyword, range.first);
        if (range.last > range.first && range.last == max)
            buf_put_text(p->out, " to max");
        else if (range.last > range.first)
            buf_printf(p->out, " to %" PRId64, range.last);
        buf_put_text(p->out, ";\n");
    }
}

static void put_reserved(struct printer *p, const struct proto_reserved *reserved, int64_t max)
{
    put_ranges(p, "reserved", &reserved->ranges, max);
    const char **names = IN_ORDER(p, &reserved->names, by_text);
    for (size_t i = 0; i < reserved->names.count; i++) {
        indent(p);
        buf_put_text(p->out, "reserved ");
        if (p->schema->main->syntax == SYNTAX_EDITION_2023)
            buf_put_text(p->out, names[i]);
        else
            put_string(p, slice_of_text(names[i]));
        buf_put_text(p->out, ";\n");
    }
}

static void put_enums(struct printer *p, const struct proto_scope *scope)
{
    struct proto_enum **enums = IN_ORDER(p, &scope->enums, by_name);
    for (size_t i = 0; i < scope->enums.count; i++) {
        open_block(p, "enum ", enums[i]->node.name);
        put_option_lines(p, options_of(p, &enums[i]->node));
        put_reserved(p, &enums[i]->reserved, INT32_MAX);
        struct proto_constant **constants = IN_ORDER(p, &enums[i]->constants, by_constant_number);
        for (size_t j = 0; j < enums[i]->constants.count; j++) {
            indent(p);
            buf_printf(p->out, "%s = %" PRId64, constants[j]->node.name, constants[j]->number);
            put_option_list(p, options_of(p, &constants[j]->node));
            buf_put_text(p->out, ";\n");
        }
        close_block(p);
    }
}

/* Prints messages up to the next index that is a field's to take. */
static void put_due_messages(struct printer *p, struct message_queue *queue)
{
    for (; queue->next < queue->scope->messages.count; queue->next++) {
        if (queue->scope->messages.items[queue->next]->declared_by_field)
            return;
        put_message(p, queue->scope->messages.items[queue->next]);
    }
}

static void put_type(struct printer *p, const struct proto_field *field)
{
    if (field->type_name && field->type != PROTO_GROUP)
        buf_printf(p->out, ".%s", field->type_name);
    else
        buf_put_text(p->out, PROTO_TYPES[field->type].name);
}

static struct proto_value *prepend(struct printer *p, const char *name, enum value_kind kind,
                                   struct slice text, struct proto_value *rest)
{
    struct proto_value *option = proto_value_new(&p->arena, kind, text);
    option->name = slice_of_text(name);
    option->next = rest;
    return option;
}

static void put_field(struct printer *p, const struct proto_field *field)
{
    bool is_group = field->type == PROTO_GROUP;
    indent(p);
    if (field->declares_type && !is_group) {
        for (size_t i = 0; i < 2; i++) {
            buf_put_text(p->out, i == 0 ? "map<" : ", ");
            put_type(p, field->message->numbered.items[i]);
        }
        buf_put_byte(p->out, '>');
    } else {
        if (field->label != LABEL_NONE)
            buf_printf(p->out, "%s ", PROTO_LABELS[field->label]);
        put_type(p, field);
    }
    buf_printf(p->out, " %s = %" PRId64, is_group ? field->message->node.name : field->node.name,
               field->number);
    struct proto_value *options = options_of(p, &field->node);
    const struct proto_value *value = field->default_value;
    if (field->json_name)
        options = prepend(p, "json_name", VALUE_STRING, slice_of_text(field->json_name), options);
    if (value)
        options = prepend(p, "default", value->kind, value->text, options);
    put_option_list(p, options);
    buf_put_text(p->out, is_group ? " {\n" : ";\n");
    if (is_group) {
        p->depth++;
        put_body(p, field->message);
    }
}

/* Fields of one oneof, or extensions of one message, share a block. */
static void put_fields(struct printer *p, const proto_fields *list, struct message_queue *queue)
{
    struct proto_field **fields = IN_ORDER(p, list, by_field_number);
    for (size_t start = 0, end = 0; start < list->count; start = end) {
        const struct proto_field *first = fields[start];
        size_t declared = 0;
        do
            declared += fields[end++]->declares_type;
        while (end < list->count &&
               (first->oneof ? fields[end]->oneof == first->oneof
                             : first->extendee && !fields[end]->declares_type &&
                                   fields[end]->owner == first->owner));
        for (; declared > 0; declared--, queue->next++)
            put_due_messages(p, queue);
        if (first->oneof) {
            open_block(p, "oneof ", first->oneof->node.name);
            put_option_lines(p, options_of(p, &first->oneof->node));
        } else if (first->extendee) {
            open_block(p, "extend .", first->owner->node.full_name);
        }
        for (size_t i = start; i < end; i++)
            put_field(p, fields[i]);
        if (first->oneof || first->extendee)
            close_block(p);
    }
}

static void put_scope(struct printer *p, const struct proto_scope *scope,
                      const proto_fields *fields)
{
    struct message_queue queue = {.scope = scope};
    put_fields(p, fields, &queue);
    put_fields(p, &scope->extensions, &queue);
    put_due_messages(p, &queue);
    put_enums(p, scope);
}

static void put_body(struct printer *p, const struct proto_message *message)
{
    put_option_lines(p, options_of(p, &message->node));
    put_reserved(p, &message->reserved, WIRE_NUMBER_MAX);
    put_ranges(p, "extensions", &message->extension_ranges, WIRE_NUMBER_MAX);
    put_scope(p, &message->scope, &message->fields);
    close_block(p);
}

static void put_message(struct printer *p, const struct proto_message *message)
{
    open_block(p, "message ", message->node.name);
    put_body(p, message);
}

static void put_service(struct printer *p, const struct proto_service *service)
{
    open_block(p, "service ", service->node.name);
    put_option_lines(p, options_of(p, &service->node));
    struct proto_method **methods = IN_ORDER(p, &service->methods, by_name);
    for (size_t i = 0; i < service->methods.count; i++) {
        const struct proto_method *method = methods[i];
        const struct proto_value *options = options_of(p, &method->node);
        indent(p);
        buf_printf(p->out, "rpc %s (%s.%s) returns (%s.%s)%s\n", method->node.name,
                   method->streams[0] ? "stream " : "", method->types[0],
                   method->streams[1] ? "stream " : "", method->types[1], options ? " {" : ";");
        if (options) {
            p->depth++;
            put_option_lines(p, options);
            close_block(p);
        }
    }
    close_block(p);
}

static void put_head(struct printer *p, const struct proto_file *file)
{
    static const char *const SYNTAXES[] = {"syntax = \"proto2\";\n", "syntax = \"proto3\";\n",
                                           "edition = \"2023\";\n"};
    buf_put_text(p->out, SYNTAXES[file->syntax]);
    if (file->node.full_name[0] != '\0')
        buf_printf(p->out, "package %s;\n", file->node.full_name);
    const struct proto_import *imports = IN_ORDER(p, &file->imports, by_text);
    for (size_t i = 0; i < file->imports.count; i++) {
        const char *kind = imports[i].is_public ? "public " : imports[i].is_weak ? "weak " : "";
        buf_printf(p->out, "%simport %s", i == 0 ? "\n" : "", kind);
        put_string(p, slice_of_text(imports[i].path));
        buf_put_text(p->out, ";\n");
    }
    const struct proto_value *options = options_of(p, &file->node);
    buf_put_text(p->out, options ? "\n" : "");
    put_option_lines(p, options);
}

void proto_print(const struct proto_schema *schema, bool normalized, struct buf *out)
{
    struct printer p = {.schema = schema, .normalized = normalized, .out = out};
    const struct proto_file *file = schema->main;
    put_head(&p, file);
    put_scope(&p, &file->scope, &(proto_fields){0});
    struct proto_service **services = IN_ORDER(&p, &file->services, by_name);
    for (size_t i = 0; i < file->services.count; i++)
        put_service(&p, services[i]);
    arena_free(&p.arena);
}
