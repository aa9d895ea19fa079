/* The grammar of .proto files. Built-in files may leave out "optional", and a number that is one
 * more than the one before. */
#include "base/utf8.h"
#include "format/protobuf/parse.h"

#include <ctype.h>

static void parse_message_body(struct lexer *lexer, struct proto_message *message);

static void *declare(struct lexer *lexer, struct proto_node *parent, enum proto_kind kind)
{
    struct proto_place place = lexer->place;
    return proto_declare(lexer->schema, parent, kind, lexer_name(lexer, "a name"), place);
}

/* Takes what any block may hold: an option, or an empty statement. */
static bool parse_common(struct lexer *lexer, struct proto_node *node)
{
    if (!lexer_at(lexer, "option") || lexer_second_is(lexer, "="))
        return lexer_accept(lexer, ";");
    lexer_advance(lexer);
    proto_parse_option(lexer, &node->written_options);
    lexer_expect(lexer, ";");
    return true;
}

static int64_t parse_number(struct lexer *lexer, int64_t next)
{
    if (lexer->file->builtin && !lexer_at(lexer, "="))
        return next;
    lexer_expect(lexer, "=");
    return lexer_integer(lexer, "a number");
}

static void parse_ranges(struct lexer *lexer, proto_ranges *ranges, int64_t max)
{
    do {
        struct proto_range range = {.place = lexer->place};
        range.first = range.last = lexer_integer(lexer, "a number");
        if (lexer_accept(lexer, "to"))
            range.last = lexer_accept(lexer, "max") ? max : lexer_integer(lexer, "a number");
        PROTO_PUSH(&lexer->schema->arena, ranges, range);
    } while (lexer_accept(lexer, ","));
}

static const char *parse_plain_string(struct lexer *lexer)
{
    struct proto_place place = lexer->place;
    struct slice text = lexer_string(lexer);
    if (!utf8_valid(text) || strlen((const char *)text.data) != text.size)
        lexer_fail(lexer, place, "this string must be UTF-8, with no NUL");
    return (const char *)text.data;
}

static void parse_reserved(struct lexer *lexer, struct proto_reserved *reserved, int64_t max)
{
    bool bare = lexer->file->syntax == SYNTAX_EDITION_2023;
    if (lexer->kind == (bare ? TOKEN_NAME : TOKEN_STRING)) {
        do {
            const char *name = bare ? lexer_name(lexer, "a name") : parse_plain_string(lexer);
            PROTO_PUSH(&lexer->schema->arena, &reserved->names, name);
        } while (lexer_accept(lexer, ","));
    } else {
        parse_ranges(lexer, &reserved->ranges, max);
    }
    lexer_expect(lexer, ";");
}

static void parse_enum(struct lexer *lexer, struct proto_node *parent)
{
    struct arena *arena = &lexer->schema->arena;
    struct proto_enum *enumeration = declare(lexer, parent, NODE_ENUM);
    PROTO_PUSH(arena, &proto_scope_of(parent)->enums, enumeration);
    lexer_expect(lexer, "{");
    for (int64_t next = 0; lexer_until(lexer, "}");) {
        if (parse_common(lexer, &enumeration->node))
            continue;
        if (!lexer_second_is(lexer, "=") && lexer_accept(lexer, "reserved")) {
            parse_reserved(lexer, &enumeration->reserved, INT32_MAX);
            continue;
        }
        struct proto_constant *constant = declare(lexer, parent, NODE_CONSTANT);
        PROTO_PUSH(arena, &enumeration->constants, constant);
        constant->number = parse_number(lexer, next);
        next = constant->number + 1;
        proto_parse_option_list(lexer, &constant->node.written_options);
        lexer_expect(lexer, ";");
    }
}

static void parse_type(struct lexer *lexer, struct proto_field *field)
{
    for (enum proto_type type = PROTO_DOUBLE; type < PROTO_TYPE_COUNT; type++) {
        if (type != PROTO_MESSAGE && type != PROTO_ENUM &&
            lexer_accept(lexer, PROTO_TYPES[type].name)) {
            field->type = type;
            return;
        }
    }
    field->type_name = lexer_dotted_name(lexer, "a type");
}

static struct proto_message *add_message(struct lexer *lexer, struct proto_node *parent,
                                         const char *name, struct proto_place place)
{
    struct proto_message *message = proto_declare(lexer->schema, parent, NODE_MESSAGE, name, place);
    PROTO_PUSH(&lexer->schema->arena, &proto_scope_of(parent)->messages, message);
    size_t depth = 1;
    for (; parent->kind == NODE_MESSAGE; parent = parent->parent)
        depth++;
    if (depth > PROTO_NESTING_MAX)
        lexer_fail(lexer, place, "messages may be nested %d deep", PROTO_NESTING_MAX);
    return message;
}

/* From "<" to ">". The entry gets its name once its field has one. */
static struct proto_message *parse_entry(struct lexer *lexer, struct proto_node *parent)
{
    struct proto_message *entry = add_message(lexer, parent, "", lexer->place);
    entry->map_entry = true;
    entry->node.options = SLICE_LITERAL("\x38\x01"); /* map_entry = true */
    for (int64_t number = 1; number <= 2; number++) {
        lexer_expect(lexer, number == 1 ? "<" : ",");
        struct proto_field *part = proto_declare(lexer->schema, &entry->node, NODE_FIELD,
                                                 number == 1 ? "key" : "value", lexer->place);
        PROTO_PUSH(&lexer->schema->arena, &entry->fields, part);
        part->number = number;
        part->label = lexer->file->syntax == SYNTAX_PROTO2 ? LABEL_OPTIONAL : LABEL_NONE;
        if (lexer_at(lexer, "group"))
            lexer_unexpected(lexer, "a type");
        parse_type(lexer, part);
    }
    lexer_expect(lexer, ">");
    return entry;
}

/* Two of a field's options are none in a descriptor. */
static void parse_field_options(struct lexer *lexer, struct proto_field *field)
{
    proto_parse_option_list(lexer, &field->node.written_options);
    for (struct proto_value **link = &field->node.written_options; *link;) {
        struct proto_value *option = *link;
        bool is_default = slice_equal(option->name, SLICE_LITERAL("default"));
        if (!is_default && !slice_equal(option->name, SLICE_LITERAL("json_name"))) {
            link = &option->next;
            continue;
        }
        *link = option->next;
        if (is_default ? field->default_value != NULL : field->json_name != NULL)
            lexer_fail(lexer, option->place, "option %s is set twice", option->name.data);
        if (is_default)
            field->default_value = option;
        else if (option->kind == VALUE_STRING && utf8_valid(option->text))
            field->json_name = (const char *)option->text.data;
        else
            lexer_fail(lexer, option->place, "option json_name needs a string of UTF-8");
    }
}

static enum proto_label parse_label(struct lexer *lexer)
{
    for (enum proto_label label = LABEL_OPTIONAL; label <= LABEL_REPEATED; label++) {
        if (lexer_accept(lexer, PROTO_LABELS[label]))
            return label;
    }
    return LABEL_NONE;
}

/* Adds a field to `fields`, which are those of `parent` or its extensions. */
static struct proto_field *parse_field(struct lexer *lexer, struct proto_node *parent,
                                       proto_fields *fields, struct proto_oneof *oneof)
{
    struct arena *arena = &lexer->schema->arena;
    struct proto_place start = lexer->place;
    struct proto_field *field = proto_declare(lexer->schema, parent, NODE_FIELD, "", start);
    int64_t next = fields->count > 0 ? fields->items[fields->count - 1]->number + 1 : 1;
    PROTO_PUSH(arena, fields, field);
    field->oneof = oneof;
    field->label = parse_label(lexer);
    struct proto_message *entry = NULL;
    if (lexer_second_is(lexer, "<") && lexer_accept(lexer, "map")) {
        if (field->label != LABEL_NONE || oneof)
            lexer_fail(lexer, start, "a map takes no label, and cannot be in a oneof");
        field->label = LABEL_REPEATED;
        entry = parse_entry(lexer, parent);
    } else {
        parse_type(lexer, field);
    }
    field->node.place = lexer->place;
    field->node.name = lexer_name(lexer, "a field's name");
    field->number = parse_number(lexer, next);
    parse_field_options(lexer, field);
    if (entry)
        field->type_name = entry->node.name = proto_entry_name(arena, field->node.name);
    if (field->type != PROTO_GROUP) {
        lexer_expect(lexer, ";");
        return field;
    }
    if (!isupper((uint8_t)field->node.name[0]))
        lexer_fail(lexer, field->node.place, "a group's name must start with a capital letter");
    field->type_name = field->node.name;
    field->node.name = proto_lower_name(arena, field->type_name);
    parse_message_body(lexer, add_message(lexer, parent, field->type_name, field->node.place));
    return field;
}

static void parse_oneof(struct lexer *lexer, struct proto_message *message)
{
    struct proto_oneof *oneof = declare(lexer, &message->node, NODE_ONEOF);
    PROTO_PUSH(&lexer->schema->arena, &message->oneofs, oneof);
    lexer_expect(lexer, "{");
    while (lexer_until(lexer, "}")) {
        if (!parse_common(lexer, &oneof->node))
            parse_field(lexer, &message->node, &message->fields, oneof);
    }
}

static void parse_extend(struct lexer *lexer, struct proto_node *parent)
{
    const char *extendee = lexer_dotted_name(lexer, "a message's name");
    lexer_expect(lexer, "{");
    while (lexer_until(lexer, "}")) {
        if (!lexer_accept(lexer, ";"))
            parse_field(lexer, parent, &proto_scope_of(parent)->extensions, NULL)->extendee =
                extendee;
    }
}

/* Takes what both a file and a message may hold. */
static bool parse_scoped(struct lexer *lexer, struct proto_node *parent)
{
    if (lexer_accept(lexer, "message")) {
        struct proto_place place = lexer->place;
        parse_message_body(lexer, add_message(lexer, parent, lexer_name(lexer, "a name"), place));
    } else if (lexer_accept(lexer, "enum")) {
        parse_enum(lexer, parent);
    } else if (lexer_accept(lexer, "extend")) {
        parse_extend(lexer, parent);
    } else {
        return parse_common(lexer, parent);
    }
    return true;
}

static void parse_message_body(struct lexer *lexer, struct proto_message *message)
{
    lexer_expect(lexer, "{");
    while (lexer_until(lexer, "}")) {
        if (lexer_accept(lexer, "oneof")) {
            parse_oneof(lexer, message);
        } else if (lexer_accept(lexer, "reserved")) {
            parse_reserved(lexer, &message->reserved, WIRE_NUMBER_MAX);
        } else if (lexer_accept(lexer, "extensions")) {
            struct proto_value *for_compilers_alone = NULL;
            parse_ranges(lexer, &message->extension_ranges, WIRE_NUMBER_MAX);
            proto_parse_option_list(lexer, &for_compilers_alone);
            lexer_expect(lexer, ";");
        } else if (!parse_scoped(lexer, &message->node)) {
            parse_field(lexer, &message->node, &message->fields, NULL);
        }
    }
}

static void parse_method(struct lexer *lexer, struct proto_service *service)
{
    lexer_expect(lexer, "rpc");
    struct proto_method *method = declare(lexer, &service->node, NODE_METHOD);
    PROTO_PUSH(&lexer->schema->arena, &service->methods, method);
    for (size_t side = 0; side < 2; side++) {
        if (side == 1)
            lexer_expect(lexer, "returns");
        lexer_expect(lexer, "(");
        method->streams[side] = lexer_accept(lexer, "stream");
        method->types[side] = lexer_dotted_name(lexer, "a message's name");
        lexer_expect(lexer, ")");
    }
    if (!lexer_accept(lexer, "{")) {
        lexer_expect(lexer, ";");
        return;
    }
    while (lexer_until(lexer, "}")) {
        if (!parse_common(lexer, &method->node))
            lexer_unexpected(lexer, "an option");
    }
}

static void parse_service(struct lexer *lexer)
{
    struct proto_service *service = declare(lexer, &lexer->file->node, NODE_SERVICE);
    PROTO_PUSH(&lexer->schema->arena, &lexer->file->services, service);
    lexer_expect(lexer, "{");
    while (lexer_until(lexer, "}")) {
        if (!parse_common(lexer, &service->node))
            parse_method(lexer, service);
    }
}

static void parse_syntax(struct lexer *lexer)
{
    bool is_edition = lexer_accept(lexer, "edition");
    if (!is_edition && !lexer_accept(lexer, "syntax"))
        return;
    lexer_expect(lexer, "=");
    struct proto_place place = lexer->place;
    const char *name = parse_plain_string(lexer);
    if (is_edition && strcmp(name, "2023") == 0)
        lexer->file->syntax = SYNTAX_EDITION_2023;
    else if (!is_edition && strcmp(name, "proto3") == 0)
        lexer->file->syntax = SYNTAX_PROTO3;
    else if (is_edition || strcmp(name, "proto2") != 0)
        lexer_fail(lexer, place, "%s \"%s\" is not supported: use proto2, proto3 or edition 2023",
                   is_edition ? "edition" : "syntax", name);
    lexer_expect(lexer, ";");
}

static void parse_import(struct lexer *lexer)
{
    struct proto_import import = {.is_public = lexer_accept(lexer, "public")};
    import.is_weak = !import.is_public && lexer_accept(lexer, "weak");
    import.place = lexer->place;
    import.path = parse_plain_string(lexer);
    PROTO_PUSH(&lexer->schema->arena, &lexer->file->imports, import);
    lexer_expect(lexer, ";");
}

static void parse_package(struct lexer *lexer)
{
    struct proto_node *node = &lexer->file->node;
    if (node->full_name[0] != '\0')
        lexer_fail(lexer, lexer->place, "a file has only one package");
    if (lexer_at(lexer, "."))
        lexer_unexpected(lexer, "a package's name");
    node->place = lexer->place;
    node->full_name = lexer_dotted_name(lexer, "a package's name");
    lexer_expect(lexer, ";");
}

bool proto_parse_text(struct proto_schema *schema, struct proto_file *file, struct slice text,
                      struct error *err)
{
    struct lexer lexer = lexer_of(schema, file, text, err);
    parse_syntax(&lexer);
    while (lexer.kind != TOKEN_END) {
        if (lexer_accept(&lexer, "import"))
            parse_import(&lexer);
        else if (lexer_accept(&lexer, "package"))
            parse_package(&lexer);
        else if (lexer_accept(&lexer, "service"))
            parse_service(&lexer);
        else if (!parse_scoped(&lexer, &file->node))
            lexer_unexpected(&lexer, "a message, enum, service, extend, import, package or option");
    }
    return !lexer.failed;
}
