/* Writes a FileDescriptorProto as protoc does, but for the file's name, which a registry does not
 * know, and the JSON names that are the usual ones. */
#include "format/protobuf/descriptor.h"

#include "format/protobuf/lexer.h"

const struct descriptor_kind DESCRIPTOR_KINDS[] = {
    [NODE_FILE] = {"google.protobuf.FileOptions", 8, 50},
    [NODE_MESSAGE] = {"google.protobuf.MessageOptions", 7, 12},
    [NODE_FIELD] = {"google.protobuf.FieldOptions", 8, 21},
    [NODE_ONEOF] = {"google.protobuf.OneofOptions", 2, 1},
    [NODE_ENUM] = {"google.protobuf.EnumOptions", 3, 7},
    [NODE_CONSTANT] = {"google.protobuf.EnumValueOptions", 3, 2},
    [NODE_SERVICE] = {"google.protobuf.ServiceOptions", 3, 34},
    [NODE_METHOD] = {"google.protobuf.MethodOptions", 4, 35},
};

static void put_text(struct buf *out, uint32_t number, const char *text)
{
    wire_put_bytes(out, number, slice_of_text(text));
}

static void put_int(struct buf *out, uint32_t number, int64_t value)
{
    wire_put_number(out, number, WIRE_VARINT, (uint64_t)value);
}

static void put_type_name(struct buf *out, uint32_t number, const char *full_name)
{
    struct wire_open open = wire_begin(out, number, WIRE_BYTES);
    buf_printf(out, ".%s", full_name);
    wire_end(out, open);
}

static struct wire_open begin(struct buf *out, uint32_t number, const char *name)
{
    struct wire_open open = wire_begin(out, number, WIRE_BYTES);
    put_text(out, DESCRIPTOR_NAME, name);
    return open;
}

static void put_options(struct buf *out, const struct proto_node *node)
{
    if (node->options.size > 0)
        wire_put_bytes(out, DESCRIPTOR_KINDS[node->kind].options_number, node->options);
}

static void put_ranges(struct buf *out, uint32_t number, const proto_ranges *ranges, int past)
{
    for (size_t i = 0; i < ranges->count; i++) {
        struct wire_open open = wire_begin(out, number, WIRE_BYTES);
        put_int(out, RANGE_START, ranges->items[i].first);
        put_int(out, RANGE_END, ranges->items[i].last + past);
        wire_end(out, open);
    }
}

static void put_texts(struct buf *out, uint32_t number, const proto_texts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        put_text(out, number, texts->items[i]);
}

static void put_enums(struct buf *out, uint32_t number, const struct proto_scope *scope)
{
    for (size_t i = 0; i < scope->enums.count; i++) {
        const struct proto_enum *enumeration = scope->enums.items[i];
        struct wire_open open = begin(out, number, enumeration->node.name);
        for (size_t j = 0; j < enumeration->constants.count; j++) {
            const struct proto_constant *constant = enumeration->constants.items[j];
            struct wire_open inner = begin(out, ENUM_CONSTANT, constant->node.name);
            put_int(out, CONSTANT_NUMBER, constant->number);
            put_options(out, &constant->node);
            wire_end(out, inner);
        }
        put_options(out, &enumeration->node);
        put_ranges(out, ENUM_RESERVED_RANGE, &enumeration->reserved.ranges, 0);
        put_texts(out, ENUM_RESERVED_NAME, &enumeration->reserved.names);
        wire_end(out, open);
    }
}

static bool is_proto3_optional(const struct proto_field *field)
{
    return field->label == LABEL_OPTIONAL && field->node.file->syntax == SYNTAX_PROTO3;
}

static void put_default(struct buf *out, const struct proto_field *field)
{
    struct wire_open open = wire_begin(out, FIELD_DEFAULT, WIRE_BYTES);
    if (field->type == PROTO_BYTES)
        lexer_escape(field->default_value->text, false, out);
    else
        buf_put_slice(out, field->default_value->text);
    wire_end(out, open);
}

static void put_fields(struct buf *out, uint32_t number, const proto_fields *fields)
{
    size_t synthetic = 0;
    for (size_t i = 0; i < fields->count; i++) {
        const struct proto_field *field = fields->items[i];
        struct wire_open open = begin(out, number, field->node.name);
        if (field->extendee)
            put_type_name(out, FIELD_EXTENDEE, field->owner->node.full_name);
        put_int(out, FIELD_NUMBER, field->number);
        put_int(out, FIELD_LABEL, MAX(field->label, LABEL_OPTIONAL));
        put_int(out, FIELD_TYPE, field->type);
        if (field->type_name)
            put_type_name(out, FIELD_TYPE_NAME, field->type_name);
        if (field->default_value)
            put_default(out, field);
        put_options(out, &field->node);
        if (field->oneof)
            put_int(out, FIELD_ONEOF, (int64_t)field->oneof->index);
        else if (is_proto3_optional(field) && !field->extendee)
            put_int(out, FIELD_ONEOF, (int64_t)(field->owner->oneofs.count + synthetic++));
        if (field->json_name)
            put_text(out, FIELD_JSON_NAME, field->json_name);
        if (is_proto3_optional(field))
            put_int(out, FIELD_PROTO3_OPTIONAL, 1);
        wire_end(out, open);
    }
}

/* The real ones, and then one for each proto3 optional field, named unlike any field or oneof. */
static void put_oneofs(struct buf *out, const struct proto_message *message)
{
    struct arena arena = {0};
    struct map taken = {0};
    for (size_t i = 0; i < message->oneofs.count; i++) {
        const struct proto_node *node = &message->oneofs.items[i]->node;
        struct wire_open open = begin(out, MESSAGE_ONEOF, node->name);
        put_options(out, node);
        wire_end(out, open);
        map_put(&taken, slice_of_text(node->name), &taken);
    }
    for (size_t i = 0; i < message->fields.count; i++)
        map_put(&taken, slice_of_text(message->fields.items[i]->node.name), &taken);
    for (size_t i = 0; i < message->fields.count; i++) {
        if (!is_proto3_optional(message->fields.items[i]))
            continue;
        const char *name = message->fields.items[i]->node.name;
        name = name[0] == '_' ? name : arena_format(&arena, "_%s", name);
        while (map_get(&taken, slice_of_text(name)))
            name = arena_format(&arena, "X%s", name);
        map_put(&taken, slice_of_text(name), &taken);
        wire_end(out, begin(out, MESSAGE_ONEOF, name));
    }
    map_free(&taken);
    arena_free(&arena);
}

static void put_messages(struct buf *out, uint32_t number, const struct proto_scope *scope)
{
    for (size_t i = 0; i < scope->messages.count; i++) {
        const struct proto_message *message = scope->messages.items[i];
        struct wire_open open = begin(out, number, message->node.name);
        put_fields(out, MESSAGE_FIELD, &message->fields);
        put_messages(out, MESSAGE_MESSAGE, &message->scope);
        put_enums(out, MESSAGE_ENUM, &message->scope);
        put_ranges(out, MESSAGE_EXTENSION_RANGE, &message->extension_ranges, 1);
        put_fields(out, MESSAGE_EXTENSION, &message->scope.extensions);
        put_options(out, &message->node);
        put_oneofs(out, message);
        put_ranges(out, MESSAGE_RESERVED_RANGE, &message->reserved.ranges, 1);
        put_texts(out, MESSAGE_RESERVED_NAME, &message->reserved.names);
        wire_end(out, open);
    }
}

static void put_service(struct buf *out, const struct proto_service *service)
{
    struct wire_open open = begin(out, FILE_SERVICE, service->node.name);
    for (size_t i = 0; i < service->methods.count; i++) {
        const struct proto_method *method = service->methods.items[i];
        struct wire_open inner = begin(out, SERVICE_METHOD, method->node.name);
        for (uint32_t side = 0; side < 2; side++)
            put_type_name(out, METHOD_TYPES + side, method->types[side]);
        put_options(out, &method->node);
        for (uint32_t side = 0; side < 2; side++) {
            if (method->streams[side])
                put_int(out, METHOD_STREAMS + side, 1);
        }
        wire_end(out, inner);
    }
    put_options(out, &service->node);
    wire_end(out, open);
}

void proto_put_descriptor(const struct proto_file *file, struct buf *out)
{
    put_text(out, DESCRIPTOR_NAME, "default");
    if (file->node.full_name[0] != '\0')
        put_text(out, FILE_PACKAGE, file->node.full_name);
    for (size_t i = 0; i < file->imports.count; i++)
        put_text(out, FILE_IMPORT, file->imports.items[i].path);
    put_messages(out, FILE_MESSAGE, &file->scope);
    put_enums(out, FILE_ENUM, &file->scope);
    for (size_t i = 0; i < file->services.count; i++)
        put_service(out, file->services.items[i]);
    put_fields(out, FILE_EXTENSION, &file->scope.extensions);
    put_options(out, &file->node);
    for (size_t i = 0; i < file->imports.count; i++) {
        const struct proto_import *import = &file->imports.items[i];
        if (import->is_public || import->is_weak)
            put_int(out, import->is_public ? FILE_PUBLIC_IMPORT : FILE_WEAK_IMPORT, (int64_t)i);
    }
    if (file->syntax != SYNTAX_PROTO2)
        put_text(out, FILE_SYNTAX, file->syntax == SYNTAX_PROTO3 ? "proto3" : "editions");
    if (file->syntax == SYNTAX_EDITION_2023)
        put_int(out, FILE_EDITION, EDITION_2023);
}
