/* Reads a FileDescriptorProto. Names are held to the grammar, since they will be printed as text.
 * Failure sticks. */
#include "base/text.h"
#include "base/utf8.h"
#include "format/protobuf/descriptor.h"
#include "format/protobuf/parse.h"

struct reading {
    struct proto_schema *schema;
    struct arena *arena;
    struct proto_file *file;
    struct proto_node *node; /* the latest, for errors */
    struct error *err;
    bool failed;
};

static void fail(struct reading *r, const char *cause)
{
    if (!r->failed)
        proto_blame(r->err, r->node, r->node->place, "invalid descriptor: %s", cause);
    r->failed = true;
}

static bool next(struct reading *r, struct slice *rest, struct wire_record *out)
{
    if (r->failed || rest->size == 0)
        return false;
    const char *problem = wire_take(rest, out);
    if (problem)
        fail(r, problem);
    return !r->failed;
}

static const char *read_text(struct reading *r, struct slice bytes)
{
    if (bytes.data && (!utf8_valid(bytes) || memchr(bytes.data, 0, bytes.size)))
        fail(r, "a name is not UTF-8 or has a NUL");
    return r->failed || bytes.size == 0 ? "" : arena_text(r->arena, bytes);
}

static const char *read_dotted_name(struct reading *r, struct slice bytes, bool may_be_absolute)
{
    bool absolute = may_be_absolute && slice_starts_with(bytes, SLICE_LITERAL("."));
    bool valid = bytes.size > 0 && bytes.size <= PROTO_NAME_BYTES_MAX + 1;
    for (struct slice rest = slice_from(bytes, absolute); valid && rest.data;)
        valid = lexer_is_name(text_split(&rest, '.'));
    if (!valid)
        fail(r, "the name of a type or package is malformed");
    return read_text(r, bytes);
}

/* Also checks that the records can be read, and takes the options. */
static void read_options(struct reading *r, struct proto_node *node, struct slice bytes)
{
    struct buf options = {0};
    r->node = node;
    for (struct wire_record record; next(r, &bytes, &record);) {
        if (record.number == DESCRIPTOR_KINDS[node->kind].options_number)
            buf_put_slice(&options, record.bytes);
    }
    if (options.size > 0)
        node->options = arena_copy(r->arena, buf_slice(&options));
    buf_free(&options);
}

static void *declare(struct reading *r, struct proto_node *parent, enum proto_kind kind,
                     struct slice bytes)
{
    struct slice name = wire_find_bytes(bytes, DESCRIPTOR_NAME);
    r->node = parent;
    if (!lexer_is_name(name))
        fail(r, "a declaration's name is missing or is no identifier");
    if (r->schema->declaration_count >= PROTO_DECLARATIONS_MAX)
        fail(r, "it has too many declarations");
    struct proto_node *node =
        proto_declare(r->schema, parent, kind, read_text(r, name), (struct proto_place){0});
    read_options(r, node, bytes);
    return node;
}

static int32_t find_int(struct slice bytes, uint32_t number)
{
    return (int32_t)wire_find(bytes, number, WIRE_VARINT).bits;
}

static void read_range(struct reading *r, proto_ranges *ranges, struct slice bytes, int past)
{
    struct proto_range range = {.first = find_int(bytes, RANGE_START),
                                .last = (int64_t)find_int(bytes, RANGE_END) - past};
    PROTO_PUSH(r->arena, ranges, range);
}

static void read_enum(struct reading *r, struct proto_node *parent, struct slice bytes)
{
    struct proto_enum *enumeration = declare(r, parent, NODE_ENUM, bytes);
    PROTO_PUSH(r->arena, &proto_scope_of(parent)->enums, enumeration);
    for (struct wire_record record; next(r, &bytes, &record);) {
        if (record.number == ENUM_CONSTANT) {
            struct proto_constant *constant = declare(r, parent, NODE_CONSTANT, record.bytes);
            constant->number = find_int(record.bytes, CONSTANT_NUMBER);
            PROTO_PUSH(r->arena, &enumeration->constants, constant);
        } else if (record.number == ENUM_RESERVED_RANGE) {
            read_range(r, &enumeration->reserved.ranges, record.bytes, 0);
        } else if (record.number == ENUM_RESERVED_NAME) {
            PROTO_PUSH(r->arena, &enumeration->reserved.names, read_text(r, record.bytes));
        }
    }
}

static struct proto_value *read_default(struct reading *r, enum proto_type type, struct slice text)
{
    if (type != PROTO_BYTES)
        return proto_value_new(r->arena, type == PROTO_STRING ? VALUE_STRING : VALUE_WORD, text);
    struct buf bytes = {0};
    if (!lexer_unescape(text, &bytes))
        fail(r, "the default has an invalid escape");
    struct proto_value *value = proto_value_new(r->arena, VALUE_STRING, buf_slice(&bytes));
    buf_free(&bytes);
    return value;
}

static struct proto_field *read_field(struct reading *r, struct proto_node *parent,
                                      struct slice bytes)
{
    struct proto_field *field = declare(r, parent, NODE_FIELD, bytes);
    int32_t type = find_int(bytes, FIELD_TYPE);
    int32_t label = find_int(bytes, FIELD_LABEL);
    if (type < 0 || type >= PROTO_TYPE_COUNT || label < 0 || label > LABEL_REPEATED) {
        fail(r, "the field has an unknown type or label");
        return field;
    }
    field->number = find_int(bytes, FIELD_NUMBER);
    field->type = (enum proto_type)type;
    field->label = (enum proto_label)label;
    if (label <= LABEL_OPTIONAL) {
        bool written = r->file->syntax == SYNTAX_PROTO2
                           ? wire_find(bytes, FIELD_ONEOF, WIRE_VARINT).number == 0
                           : find_int(bytes, FIELD_PROTO3_OPTIONAL);
        field->label = written ? LABEL_OPTIONAL : LABEL_NONE;
    }
    if (PROTO_TYPES[type].column == TYPE_STRUCT || type == PROTO_ENUM)
        field->type_name = read_dotted_name(r, wire_find_bytes(bytes, FIELD_TYPE_NAME), true);
    struct slice text = wire_find_bytes(bytes, FIELD_DEFAULT);
    if (text.data)
        field->default_value = read_default(r, field->type, text);
    if ((text = wire_find_bytes(bytes, FIELD_JSON_NAME)).data)
        field->json_name = read_text(r, text);
    return field;
}

static void read_extension(struct reading *r, struct proto_node *parent, struct slice bytes)
{
    struct proto_field *field = read_field(r, parent, bytes);
    field->extendee = read_dotted_name(r, wire_find_bytes(bytes, FIELD_EXTENDEE), true);
    PROTO_PUSH(r->arena, &proto_scope_of(parent)->extensions, field);
}

/* A oneof is declared when its first member is met, so synthetic ones never are. */
static void read_fields(struct reading *r, struct proto_message *message, struct slice bytes)
{
    struct listed_oneof {
        struct slice bytes;
        struct proto_oneof *oneof;
    };
    VEC(struct listed_oneof) oneofs = {0};
    struct wire_record record;
    for (struct slice rest = bytes; next(r, &rest, &record);) {
        if (record.number == MESSAGE_ONEOF)
            VEC_PUSH(&oneofs, (struct listed_oneof){.bytes = record.bytes});
    }
    while (next(r, &bytes, &record)) {
        if (record.number != MESSAGE_FIELD)
            continue;
        struct proto_field *field = read_field(r, &message->node, record.bytes);
        struct wire_record index = wire_find(record.bytes, FIELD_ONEOF, WIRE_VARINT);
        PROTO_PUSH(r->arena, &message->fields, field);
        if (index.number == 0 || field->label == LABEL_OPTIONAL)
            continue;
        if (index.bits >= oneofs.count) {
            fail(r, "the field is in a oneof that is not there");
            break;
        }
        struct listed_oneof *listed = &oneofs.items[index.bits];
        if (listed->oneof == NULL) {
            listed->oneof = declare(r, &message->node, NODE_ONEOF, listed->bytes);
            PROTO_PUSH(r->arena, &message->oneofs, listed->oneof);
        } else if (message->fields.items[message->fields.count - 2]->oneof != listed->oneof) {
            fail(r, "the fields of a oneof must follow each other");
        }
        field->oneof = listed->oneof;
    }
    VEC_FREE(&oneofs);
}

static void read_message(struct reading *r, struct proto_node *parent, struct slice bytes,
                         size_t depth)
{
    struct proto_message *message = declare(r, parent, NODE_MESSAGE, bytes);
    PROTO_PUSH(r->arena, &proto_scope_of(parent)->messages, message);
    if (depth > PROTO_NESTING_MAX)
        fail(r, "messages are nested too deeply");
    read_fields(r, message, bytes);
    for (struct wire_record record; next(r, &bytes, &record);) {
        if (record.number == MESSAGE_MESSAGE)
            read_message(r, &message->node, record.bytes, depth + 1);
        else if (record.number == MESSAGE_ENUM)
            read_enum(r, &message->node, record.bytes);
        else if (record.number == MESSAGE_EXTENSION)
            read_extension(r, &message->node, record.bytes);
        else if (record.number == MESSAGE_EXTENSION_RANGE)
            read_range(r, &message->extension_ranges, record.bytes, 1);
        else if (record.number == MESSAGE_RESERVED_RANGE)
            read_range(r, &message->reserved.ranges, record.bytes, 1);
        else if (record.number == MESSAGE_RESERVED_NAME)
            PROTO_PUSH(r->arena, &message->reserved.names, read_text(r, record.bytes));
    }
}

static void read_service(struct reading *r, struct slice bytes)
{
    struct proto_service *service = declare(r, &r->file->node, NODE_SERVICE, bytes);
    PROTO_PUSH(r->arena, &r->file->services, service);
    for (struct wire_record record; next(r, &bytes, &record);) {
        if (record.number != SERVICE_METHOD)
            continue;
        struct proto_method *method = declare(r, &service->node, NODE_METHOD, record.bytes);
        PROTO_PUSH(r->arena, &service->methods, method);
        for (uint32_t side = 0; side < 2; side++) {
            struct slice type = wire_find_bytes(record.bytes, METHOD_TYPES + side);
            method->types[side] = read_dotted_name(r, type, true);
            method->streams[side] = find_int(record.bytes, METHOD_STREAMS + side) != 0;
        }
    }
}

static void read_syntax(struct reading *r, struct slice bytes)
{
    struct slice syntax = wire_find_bytes(bytes, FILE_SYNTAX);
    if (slice_equal(syntax, SLICE_LITERAL("proto3")))
        r->file->syntax = SYNTAX_PROTO3;
    else if (slice_equal(syntax, SLICE_LITERAL("editions")) &&
             find_int(bytes, FILE_EDITION) == EDITION_2023)
        r->file->syntax = SYNTAX_EDITION_2023;
    else if (syntax.size > 0 && !slice_equal(syntax, SLICE_LITERAL("proto2")))
        fail(r, "its syntax or edition is not supported: use proto2, proto3 or edition 2023");
}

static void read_imports(struct reading *r, struct slice bytes)
{
    struct proto_file *file = r->file;
    struct wire_record record;
    for (struct slice rest = bytes; next(r, &rest, &record);) {
        if (record.number == FILE_IMPORT)
            PROTO_PUSH(r->arena, &file->imports,
                       (struct proto_import){.path = read_text(r, record.bytes)});
    }
    while (next(r, &bytes, &record)) {
        if (record.number != FILE_PUBLIC_IMPORT && record.number != FILE_WEAK_IMPORT)
            continue;
        if (record.type != WIRE_VARINT || record.bits >= file->imports.count) {
            fail(r, "a public or weak import is not among the imports");
            return;
        }
        file->imports.items[record.bits].is_public = record.number == FILE_PUBLIC_IMPORT;
        file->imports.items[record.bits].is_weak = record.number == FILE_WEAK_IMPORT;
    }
}

bool proto_parse_descriptor(struct proto_schema *schema, struct proto_file *file,
                            struct slice bytes, struct error *err)
{
    struct reading r = {.schema = schema, .arena = &schema->arena, .file = file, .err = err};
    read_options(&r, &file->node, bytes);
    read_syntax(&r, bytes);
    read_imports(&r, bytes);
    for (struct wire_record record; next(&r, &bytes, &record);) {
        if (record.number == FILE_PACKAGE && record.bytes.size > 0)
            file->node.full_name = read_dotted_name(&r, record.bytes, false);
        else if (record.number == FILE_MESSAGE)
            read_message(&r, &file->node, record.bytes, 1);
        else if (record.number == FILE_ENUM)
            read_enum(&r, &file->node, record.bytes);
        else if (record.number == FILE_SERVICE)
            read_service(&r, record.bytes);
        else if (record.number == FILE_EXTENSION)
            read_extension(&r, &file->node, record.bytes);
    }
    return !r.failed;
}
