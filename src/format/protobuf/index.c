/* The indexes of messages and enums, and the rules for numbers and names that they show. */
#include "format/protobuf/lexer.h"
#include "format/protobuf/link.h"

#include <inttypes.h>

/* Numbers that Protobuf keeps for itself. */
#define INTERNAL_FIRST 19000
#define INTERNAL_LAST 19999

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct proto_range *)a)->first, ((const struct proto_range *)b)->first);
}

/* Adds `ranges` to `sorted`, in which none may overlap. */
static bool sort_ranges(struct arena *arena, const struct proto_node *node,
                        const proto_ranges *ranges, proto_ranges *sorted, struct error *err)
{
    int64_t least = node->kind == NODE_ENUM ? INT32_MIN : 1;
    int64_t most = node->kind == NODE_ENUM ? INT32_MAX : WIRE_NUMBER_MAX;
    for (size_t i = 0; i < ranges->count; i++) {
        struct proto_range range = ranges->items[i];
        if (range.first < least || range.last > most || range.first > range.last)
            return PROTO_FAIL_AT(err, node, range.place,
                                 "a range must rise, from %" PRId64 " to %" PRId64 " at most",
                                 least, most);
        PROTO_PUSH(arena, sorted, range);
    }
    VEC_SORT(sorted, compare_ranges);
    for (size_t i = 1; i < sorted->count; i++) {
        if (sorted->items[i].first <= sorted->items[i - 1].last)
            return PROTO_FAIL_AT(err, node, sorted->items[i].place,
                                 "number %" PRId64 " is in two ranges", sorted->items[i].first);
    }
    return true;
}

static bool in_ranges(const proto_ranges *sorted, int64_t number)
{
    for (size_t low = 0, high = sorted->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sorted->items[middle].last < number)
            low = middle + 1;
        else if (sorted->items[middle].first > number)
            high = middle;
        else
            return true;
    }
    return false;
}

static void add_name(struct arena *arena, proto_names *names, const char *name, size_t rank,
                     const void *item)
{
    PROTO_PUSH(arena, names, (struct proto_name){name, rank, item});
}

/* `names` lead to nodes. */
static bool check_reserved_names(const struct proto_node *node, const proto_texts *reserved,
                                 const proto_names *names, struct error *err)
{
    for (size_t i = 0; i < reserved->count; i++) {
        struct slice name = slice_of_text(reserved->items[i]);
        const struct proto_node *user = proto_find_name(names, name);
        if (user && strcmp(user->name, reserved->items[i]) == 0)
            return PROTO_FAIL(err, user, "the name \"%s\" is reserved", user->name);
        if (node->file->syntax == SYNTAX_EDITION_2023 && !lexer_is_name(name))
            return PROTO_FAIL(err, node, "a reserved name is no identifier");
    }
    return true;
}

static int compare_fields(const void *left, const void *right)
{
    const struct proto_field *a = *(struct proto_field *const *)left;
    const struct proto_field *b = *(struct proto_field *const *)right;
    return a->number != b->number ? COMPARE(a->number, b->number) : COMPARE(a->index, b->index);
}

static bool check_number(const struct proto_field *field, const proto_ranges *taken, bool accepted,
                         struct error *err)
{
    const struct proto_message *owner = field->owner;
    const struct proto_field *before = field->index ? owner->numbered.items[field->index - 1] : 0;
    int64_t number = field->number;
    bool for_extensions = in_ranges(&owner->sorted_extension_ranges, number);
    if (number < 1 || number > WIRE_NUMBER_MAX ||
        (!accepted && number >= INTERNAL_FIRST && number <= INTERNAL_LAST))
        return PROTO_FAIL(err, &field->node,
                          "a field's number must be from 1 to %d, and not from %d to %d",
                          WIRE_NUMBER_MAX, INTERNAL_FIRST, INTERNAL_LAST);
    if (before && before->number == number)
        return PROTO_FAIL(err, &field->node, "number %" PRId64 " is already used by \"%s\"", number,
                          before->node.full_name);
    if (accepted)
        return true;
    if (field->extendee)
        return for_extensions ||
               PROTO_FAIL(err, &field->node, "\"%s\" has no extension range with number %" PRId64,
                          owner->node.full_name, number);
    return !in_ranges(taken, number) ||
           PROTO_FAIL(err, &field->node, "number %" PRId64 " is reserved%s", number,
                      for_extensions ? " for extensions" : "");
}

static void name_field(struct arena *arena, struct proto_field *field)
{
    proto_names *names = &field->owner->names;
    const char *usual = proto_json_name(arena, field->node.name);
    if (field->json_name && strcmp(field->json_name, usual) == 0)
        field->json_name = NULL;
    field->key =
        field->extendee ? arena_format(arena, "[%s]", field->node.full_name) : field->node.name;
    add_name(arena, names, field->key, 0, field);
    if (field->extendee)
        return;
    add_name(arena, names, field->json_name ? field->json_name : usual, 1 + field->index, field);
    if (field->type == PROTO_GROUP)
        add_name(arena, names, field->message->node.name, SIZE_MAX, field);
}

static bool index_message(struct proto_schema *schema, struct proto_message *message,
                          struct error *err)
{
    struct arena *arena = &schema->arena;
    const struct proto_node *node = &message->node;
    proto_ranges taken = {0};
    if (!sort_ranges(arena, node, &message->extension_ranges, &message->sorted_extension_ranges,
                     err) ||
        !sort_ranges(arena, node, &message->extension_ranges, &taken, err) ||
        !sort_ranges(arena, node, &message->reserved.ranges, &taken, err))
        return false;
    for (size_t i = 0; i < message->numbered.count; i++)
        message->numbered.items[i]->index = i;
    VEC_SORT(&message->numbered, compare_fields);
    for (size_t i = 0; i < message->numbered.count; i++) {
        struct proto_field *field = message->numbered.items[i];
        field->index = i;
        if (!check_number(field, &taken, schema->accepted, err))
            return false;
        name_field(arena, field);
        if (field->oneof && field->oneof->member_count++ == 0)
            field->oneof->lowest = field;
    }
    for (size_t i = 0; i < message->oneofs.count; i++)
        message->oneofs.items[i]->index = i;
    proto_sort_names(&message->names);
    return schema->accepted ||
           check_reserved_names(node, &message->reserved.names, &message->names, err);
}

static int compare_constants(const void *left, const void *right)
{
    const struct proto_constant *a = *(struct proto_constant *const *)left;
    const struct proto_constant *b = *(struct proto_constant *const *)right;
    return a->number != b->number ? COMPARE(a->number, b->number) : COMPARE(a->index, b->index);
}

static bool index_enum(struct arena *arena, struct proto_enum *enumeration, struct error *err)
{
    proto_ranges taken = {0};
    if (enumeration->constants.count == 0)
        return PROTO_FAIL(err, &enumeration->node, "an enum needs a constant");
    if (!sort_ranges(arena, &enumeration->node, &enumeration->reserved.ranges, &taken, err))
        return false;
    for (size_t i = 0; i < enumeration->constants.count; i++) {
        struct proto_constant *constant = enumeration->constants.items[i];
        bool fits = constant->number >= INT32_MIN && constant->number <= INT32_MAX;
        if (!fits || in_ranges(&taken, constant->number))
            return PROTO_FAIL(err, &constant->node, "number %" PRId64 " is %s", constant->number,
                              fits ? "reserved" : "out of range");
        constant->index = i;
        constant->name_size = strlen(constant->node.name);
        PROTO_PUSH(arena, &enumeration->numbered, constant);
        add_name(arena, &enumeration->names, constant->node.name, 0, constant);
    }
    VEC_SORT(&enumeration->numbered, compare_constants);
    struct proto_constant **sorted = enumeration->numbered.items;
    size_t kept = 1;
    for (size_t i = 1; i < enumeration->numbered.count; i++) {
        if (sorted[i]->number != sorted[kept - 1]->number)
            sorted[kept++] = sorted[i];
    }
    enumeration->numbered.count = kept;
    proto_sort_names(&enumeration->names);
    return check_reserved_names(&enumeration->node, &enumeration->reserved.names,
                                &enumeration->names, err);
}

bool proto_index_node(struct proto_schema *schema, struct proto_node *node, struct error *err)
{
    if (node->kind == NODE_ENUM)
        return index_enum(&schema->arena, (struct proto_enum *)node, err);
    return node->kind != NODE_MESSAGE || index_message(schema, (struct proto_message *)node, err);
}

bool proto_list_always(struct proto_schema *schema, struct proto_node *node, struct error *err)
{
    struct proto_message *message = (struct proto_message *)node;
    for (size_t i = 0; node->kind == NODE_MESSAGE && i < message->numbered.count; i++) {
        struct proto_field *field = message->numbered.items[i];
        field->always_index = message->always.count;
        if (proto_is_always(field))
            PROTO_PUSH(&schema->arena, &message->always, field);
    }
    return true;
}
