/* What a file's syntax and options mean for its declarations, and protoc's rules for them. */
#include "format/protobuf/descriptor.h"
#include "format/protobuf/lexer.h"
#include "format/protobuf/link.h"
#include "format/protobuf/scalar.h"

/* The fields of a FeatureSet, and the values that are not edition 2023's defaults. */
enum {
    FEATURE_PRESENCE = 1,
    FEATURE_ENUM_TYPE = 2,
    FEATURE_REPEATED = 3,
    FEATURE_MESSAGE = 5,

    PRESENCE_IMPLICIT = 2,
    PRESENCE_REQUIRED = 3,
    ENUM_CLOSED = 2,
    REPEATED_EXPANDED = 2,
    MESSAGE_DELIMITED = 2,
};

static bool has_option(const struct proto_node *node, uint32_t number)
{
    return wire_find(node->options, number, WIRE_VARINT).bits != 0;
}

/* A node's own value of a feature, or 0. Its options may still set the features in pieces. */
static uint8_t own_feature(const struct proto_node *node, uint32_t feature)
{
    uint64_t value = 0;
    struct slice rest = node->options;
    for (struct wire_record record; wire_next(&rest, &record);) {
        if (record.number != DESCRIPTOR_KINDS[node->kind].features_number)
            continue;
        struct wire_record found = wire_find(record.bytes, feature, WIRE_VARINT);
        value = found.number != 0 ? found.bits : value;
    }
    return (uint8_t)value;
}

/* Those that matter here can be set only on the declaration itself, or for its whole file. */
static uint8_t feature_of(const struct proto_node *node, uint32_t feature)
{
    uint8_t value = node->file->syntax == SYNTAX_EDITION_2023 ? own_feature(node, feature) : 0;
    return value != 0 ? value : node->file->features[feature];
}

static bool check_file(struct proto_file *file)
{
    for (uint32_t feature = 1; feature < ARRAY_COUNT(file->features); feature++)
        file->features[feature] =
            file->syntax == SYNTAX_EDITION_2023 ? own_feature(&file->node, feature) : 0;
    if (file->syntax == SYNTAX_PROTO3)
        file->features[FEATURE_PRESENCE] = PRESENCE_IMPLICIT;
    if (file->syntax == SYNTAX_PROTO2) {
        file->features[FEATURE_ENUM_TYPE] = ENUM_CLOSED;
        file->features[FEATURE_REPEATED] = REPEATED_EXPANDED;
    }
    return true;
}

static bool check_enum(const struct proto_enum *enumeration, struct error *err)
{
    const struct proto_constant *first = enumeration->constants.items[0];
    if (first->number != 0 && feature_of(&enumeration->node, FEATURE_ENUM_TYPE) != ENUM_CLOSED)
        return PROTO_FAIL(err, &first->node, "the first constant of an open enum must be 0");
    bool may_alias = has_option(&enumeration->node, OPTION_ALLOW_ALIAS);
    for (size_t i = 0; !may_alias && i < enumeration->constants.count; i++) {
        const struct proto_constant *constant = enumeration->constants.items[i];
        const struct proto_constant *original =
            proto_find_constant(enumeration, (int32_t)constant->number);
        if (original != constant)
            return PROTO_FAIL(err, &constant->node,
                              "\"%s\" has this number too, which needs option allow_alias",
                              original->node.name);
    }
    return true;
}

static bool is_entry_part(const struct proto_field *field, int64_t number, const char *name)
{
    return field->number == number && strcmp(field->node.name, name) == 0 &&
           field->label <= LABEL_OPTIONAL && !field->oneof;
}

static bool check_entry(const struct proto_message *entry, struct error *err)
{
    struct proto_field *const *parts = entry->numbered.items;
    if (entry->numbered.count != 2 || !is_entry_part(parts[0], 1, "key") ||
        !is_entry_part(parts[1], 2, "value") || entry->extension_ranges.count > 0 ||
        entry->scope.messages.count + entry->scope.enums.count + entry->scope.extensions.count > 0)
        return PROTO_FAIL(err, &entry->node, "a map's entry must hold just key = 1 and value = 2");
    enum proto_type key = parts[0]->type;
    if (key == PROTO_ENUM ||
        (PROTO_TYPES[key].integer_bits == 0 && key != PROTO_BOOL && key != PROTO_STRING))
        return PROTO_FAIL(err, &parts[0]->node, "a map's key must be an integer, bool or string");
    const struct proto_enum *enumeration = parts[1]->enumeration;
    return !enumeration || enumeration->constants.items[0]->number == 0 ||
           PROTO_FAIL(err, &parts[1]->node, "the first constant of an enum in a map must be 0");
}

static bool check_message(const struct proto_message *message, bool accepted, struct error *err)
{
    const struct proto_node *node = &message->node;
    if (has_option(node, OPTION_MESSAGE_SET))
        return PROTO_FAIL(err, node, "option message_set_wire_format is not supported");
    if (message->extension_ranges.count > 0 && node->file->syntax == SYNTAX_PROTO3)
        return PROTO_FAIL(err, node, "proto3 has no extension ranges");
    if (message->oneofs.count > PROTO_ONEOFS_MAX)
        return PROTO_FAIL(err, node, "a message may have %d oneofs", PROTO_ONEOFS_MAX);
    bool unique_in_json = node->file->syntax != SYNTAX_PROTO2 && !accepted;
    for (size_t i = 1; unique_in_json && i < message->names.count; i++) {
        const struct proto_name *name = &message->names.items[i];
        if (name[-1].rank != 0 && name->rank != SIZE_MAX && strcmp(name[-1].name, name->name) == 0)
            return PROTO_FAIL(err, (const struct proto_node *)name->item,
                              "field \"%s\" has the JSON name \"%s\" too",
                              ((const struct proto_node *)name[-1].item)->name, name->name);
    }
    return !message->map_entry || check_entry(message, err);
}

/* These two give NULL, or what is wrong. */
static const char *label_problem(const struct proto_field *field)
{
    if (field->oneof && field->label != LABEL_NONE)
        return "a field of a oneof takes no label";
    if (field->extendee && (field->label == LABEL_REQUIRED || proto_is_map(field)))
        return "an extension cannot be required, or be a map";
    if (field->extendee && field->json_name)
        return "an extension takes no json_name";
    if (proto_is_map(field) && (!field->repeated || field->type == PROTO_GROUP))
        return "a field of a map's entries must be repeated";
    return NULL;
}

static const char *syntax_problem(const struct proto_field *field)
{
    const struct proto_file *file = field->node.file;
    if (has_option(&field->node, OPTION_PACKED) && !field->packed)
        return "only repeated numbers, bools and enums are packed";
    if (file->syntax == SYNTAX_PROTO2)
        return field->label == LABEL_NONE && !field->oneof && !file->builtin
                   ? "a proto2 field needs \"optional\", \"required\" or \"repeated\""
                   : NULL;
    if (field->label == LABEL_REQUIRED || field->type == PROTO_GROUP)
        return "only proto2 has required fields and groups";
    if (file->syntax == SYNTAX_EDITION_2023)
        return field->label == LABEL_OPTIONAL ? "editions have no label \"optional\"" : NULL;
    if (field->default_value)
        return "proto3 has no default values";
    if (field->enumeration && field->enumeration->node.file->syntax == SYNTAX_PROTO2)
        return "a proto3 field cannot have a proto2 enum";
    if (field->extendee && !slice_starts_with(slice_of_text(field->owner->node.full_name),
                                              SLICE_LITERAL("google.protobuf.")))
        return "proto3 extends only options";
    return NULL;
}

static bool check_default(struct arena *arena, struct proto_field *field, struct error *err)
{
    struct proto_value *value = field->default_value;
    if (field->repeated || field->message || field->implicit)
        return PROTO_FAIL(err, &field->node, "only a single scalar with presence has a default");
    struct buf text = {0};
    struct error cause;
    uint64_t bits;
    bool ok = proto_scalar_parse(field, value, false, &bits, &text, &cause);
    if (ok && field->wire != WIRE_BYTES && !field->enumeration)
        proto_scalar_put_text(field, bits, &text);
    if (ok && !field->enumeration)
        value->text = arena_copy(arena, buf_slice(&text));
    buf_free(&text);
    if (ok && field->enumeration && !lexer_is_name(value->text))
        return PROTO_FAIL(err, &field->node, "default: expected the name of a constant");
    return ok || PROTO_FAIL_AT(err, &field->node, value->place, "default: %s", cause.message);
}

static void settle_encoding(struct proto_field *field)
{
    const struct proto_node *node = &field->node;
    uint8_t presence = feature_of(node, FEATURE_PRESENCE);
    bool plain =
        field->label == LABEL_NONE && !field->oneof && !field->extendee && !field->owner->map_entry;
    field->required = field->label == LABEL_REQUIRED || (plain && presence == PRESENCE_REQUIRED);
    field->implicit = plain && !field->message && presence == PRESENCE_IMPLICIT;
    if (field->message && !proto_is_map(field) && !field->owner->map_entry &&
        feature_of(node, FEATURE_MESSAGE) == MESSAGE_DELIMITED)
        field->wire = WIRE_GROUP;
    struct wire_record packed = wire_find(node->options, OPTION_PACKED, WIRE_VARINT);
    field->packed = proto_is_packable(field) &&
                    (packed.number != 0 ? packed.bits != 0
                                        : feature_of(node, FEATURE_REPEATED) != REPEATED_EXPANDED);
}

/* Whether the text for the field, "map<...>" or "group", would declare its very type. */
static bool declares_type(struct arena *arena, const struct proto_field *field)
{
    const struct proto_message *type = field->message;
    if (type == NULL || type->declared_by_field || type->node.parent != field->node.parent)
        return false;
    if (field->type == PROTO_GROUP)
        return type->node.name[0] >= 'A' && type->node.name[0] <= 'Z' &&
               strcmp(proto_lower_name(arena, type->node.name), field->node.name) == 0;
    return type->map_entry &&
           strcmp(proto_entry_name(arena, field->node.name), type->node.name) == 0;
}

static bool check_field(struct proto_schema *schema, struct proto_field *field, struct error *err)
{
    settle_encoding(field);
    const char *problem = label_problem(field);
    if (problem == NULL && !schema->accepted)
        problem = syntax_problem(field);
    if (problem)
        return PROTO_FAIL(err, &field->node, "%s", problem);
    if (declares_type(&schema->arena, field))
        field->declares_type = field->message->declared_by_field = true;
    else if (field->type == PROTO_GROUP)
        return PROTO_FAIL(err, &field->node, "a group must be declared with its field");
    if (field->default_value == NULL || check_default(&schema->arena, field, err))
        return true;
    field->default_value = NULL;
    return schema->accepted;
}

bool proto_check_node(struct proto_schema *schema, struct proto_node *node, struct error *err)
{
    switch (node->kind) {
    case NODE_FILE:
        return check_file(node->file);
    case NODE_MESSAGE:
        return check_message((struct proto_message *)node, schema->accepted, err);
    case NODE_FIELD:
        return check_field(schema, (struct proto_field *)node, err);
    case NODE_ENUM:
        return schema->accepted || check_enum((struct proto_enum *)node, err);
    case NODE_ONEOF:
        return ((struct proto_oneof *)node)->member_count > 0 ||
               PROTO_FAIL(err, node, "a oneof needs a field");
    default:
        return true;
    }
}
