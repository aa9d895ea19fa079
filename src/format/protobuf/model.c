#include "format/protobuf/model.h"

#include <ctype.h>
#include <stdio.h>

const struct proto_type_info PROTO_TYPES[PROTO_TYPE_COUNT] = {
    [PROTO_NAMED] = {"", WIRE_BYTES, TYPE_STRUCT, 0, false, false},
    [PROTO_DOUBLE] = {"double", WIRE_FIXED64, TYPE_DOUBLE, 0, true, false},
    [PROTO_FLOAT] = {"float", WIRE_FIXED32, TYPE_FLOAT, 0, true, false},
    [PROTO_INT64] = {"int64", WIRE_VARINT, TYPE_LONG, 64, true, false},
    [PROTO_UINT64] = {"uint64", WIRE_VARINT, TYPE_DECIMAL, 64, false, false},
    [PROTO_INT32] = {"int32", WIRE_VARINT, TYPE_INT, 32, true, false},
    [PROTO_FIXED64] = {"fixed64", WIRE_FIXED64, TYPE_DECIMAL, 64, false, false},
    [PROTO_FIXED32] = {"fixed32", WIRE_FIXED32, TYPE_LONG, 32, false, false},
    [PROTO_BOOL] = {"bool", WIRE_VARINT, TYPE_BOOLEAN, 0, false, false},
    [PROTO_STRING] = {"string", WIRE_BYTES, TYPE_STRING, 0, false, false},
    [PROTO_GROUP] = {"group", WIRE_GROUP, TYPE_STRUCT, 0, false, false},
    [PROTO_MESSAGE] = {"message", WIRE_BYTES, TYPE_STRUCT, 0, false, false},
    [PROTO_BYTES] = {"bytes", WIRE_BYTES, TYPE_BINARY, 0, false, false},
    [PROTO_UINT32] = {"uint32", WIRE_VARINT, TYPE_LONG, 32, false, false},
    [PROTO_ENUM] = {"enum", WIRE_VARINT, TYPE_STRING, 32, true, false},
    [PROTO_SFIXED32] = {"sfixed32", WIRE_FIXED32, TYPE_INT, 32, true, false},
    [PROTO_SFIXED64] = {"sfixed64", WIRE_FIXED64, TYPE_LONG, 64, true, false},
    [PROTO_SINT32] = {"sint32", WIRE_VARINT, TYPE_INT, 32, true, true},
    [PROTO_SINT64] = {"sint64", WIRE_VARINT, TYPE_LONG, 64, true, true},
};

const char *const PROTO_LABELS[] = {"", "optional", "required", "repeated"};

void *proto_room(struct arena *arena, void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (items != NULL && count < *capacity)
        return items;
    *capacity = count * 2 + 2;
    void *larger = arena_alloc(arena, *capacity, item_size);
    return items ? memcpy(larger, items, count * item_size) : larger;
}

void *proto_declare(struct proto_schema *schema, struct proto_node *parent, enum proto_kind kind,
                    const char *name, struct proto_place place)
{
    static const size_t SIZES[] = {
        [NODE_FILE] = sizeof(struct proto_file),
        [NODE_MESSAGE] = sizeof(struct proto_message),
        [NODE_FIELD] = sizeof(struct proto_field),
        [NODE_ONEOF] = sizeof(struct proto_oneof),
        [NODE_ENUM] = sizeof(struct proto_enum),
        [NODE_CONSTANT] = sizeof(struct proto_constant),
        [NODE_SERVICE] = sizeof(struct proto_service),
        [NODE_METHOD] = sizeof(struct proto_method),
    };
    struct proto_node *node = arena_alloc(&schema->arena, 1, SIZES[kind]);
    *node = (struct proto_node){.kind = kind, .name = name, .parent = parent, .place = place};
    node->file = parent ? parent->file : (struct proto_file *)node;
    node->full_name = parent ? NULL : "";
    PROTO_PUSH(&schema->arena, &node->file->nodes, node);
    schema->declaration_count++;
    return node;
}

struct proto_scope *proto_scope_of(struct proto_node *node)
{
    return node->kind == NODE_FILE ? &node->file->scope : &((struct proto_message *)node)->scope;
}

void proto_blame(struct error *err, const struct proto_node *node, struct proto_place place,
                 const char *format, ...)
{
    char cause[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set(err, ERROR_INVALID, "%s", cause);
    if (place.line > 0)
        error_wrap(err, "line %u, column %u", place.line, place.column);
    else if (node->kind != NODE_FILE)
        error_wrap(err, "%.200s", node->full_name ? node->full_name : node->name);
    if (node->file->node.name)
        error_wrap(err, "import \"%.100s\"", node->file->node.name);
}

static int compare_names(const void *left, const void *right)
{
    const struct proto_name *a = left;
    const struct proto_name *b = right;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : COMPARE(a->rank, b->rank);
}

void proto_sort_names(proto_names *names)
{
    VEC_SORT(names, compare_names);
}

const void *proto_find_name(const proto_names *names, struct slice name)
{
    const void *found = NULL;
    for (size_t low = 0, high = names->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = slice_compare(slice_of_text(names->items[middle].name), name);
        if (order == 0)
            found = names->items[middle].item;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return found;
}

const struct proto_field *proto_find_field(const struct proto_message *message, uint32_t number)
{
    for (size_t low = 0, high = message->numbered.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct proto_field *field = message->numbered.items[middle];
        if (field->number == number)
            return field;
        if (field->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const struct proto_constant *proto_find_constant(const struct proto_enum *enumeration,
                                                 int32_t number)
{
    struct proto_constant *const *constants = enumeration->numbered.items;
    if ((size_t)number < enumeration->numbered.count && constants[number]->number == number)
        return constants[number];
    for (size_t low = 0, high = enumeration->numbered.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (constants[middle]->number == number)
            return constants[middle];
        if (constants[middle]->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const struct proto_field *proto_field_of(const struct proto_message *message,
                                         const struct wire_record *record)
{
    const struct proto_field *field = proto_find_field(message, record->number);
    bool suits = field && (record->type == field->wire ||
                           (record->type == WIRE_BYTES && proto_is_packable(field)));
    return suits ? field : NULL;
}

char *proto_json_name(struct arena *arena, const char *name)
{
    char *joined = arena_alloc(arena, strlen(name) + 1, 1);
    char *to = joined;
    for (const char *at = name; *at; at++) {
        if (*at != '_')
            *to++ = at > name && at[-1] == '_' ? (char)toupper((uint8_t)*at) : *at;
    }
    return joined;
}

char *proto_entry_name(struct arena *arena, const char *name)
{
    char *entry = arena_format(arena, "%sEntry", proto_json_name(arena, name));
    entry[0] = (char)toupper((uint8_t)entry[0]);
    return entry;
}

char *proto_lower_name(struct arena *arena, const char *name)
{
    char *lower = arena_text(arena, slice_of_text(name));
    for (char *at = lower; *at; at++)
        *at = (char)tolower((uint8_t)*at);
    return lower;
}

void proto_trail_add(struct proto_trail *trail, const char *name)
{
    char longer[sizeof trail->text];
    bool is_index = trail->text[0] == '[' && isdigit((uint8_t)trail->text[1]);
    const char *dot = trail->text[0] == '\0' || is_index ? "" : ".";
    trail->full |=
        snprintf(longer, sizeof longer, "%.100s%s%s", name, dot, trail->text) >= (int)sizeof longer;
    if (!trail->full)
        memcpy(trail->text, longer, sizeof longer);
}

void proto_trail_add_index(struct proto_trail *trail, size_t index)
{
    char text[24];
    snprintf(text, sizeof text, "[%zu]", index);
    proto_trail_add(trail, text);
}

void proto_trail_wrap(const struct proto_trail *trail, struct error *err)
{
    if (trail->text[0] != '\0')
        error_wrap(err, "field %s%s", trail->full ? "..." : "", trail->text);
}
