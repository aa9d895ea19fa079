/* Options: names such as (a.b).c, and values up to whole messages in the text format. */
#include "format/protobuf/parse.h"

/* A message and the list that it is in count as two. */
#define VALUE_DEPTH_MAX (2 * PAYLOAD_DEPTH_MAX)

static struct proto_value *parse_value(struct lexer *lexer, size_t depth);

static struct slice parse_member_name(struct lexer *lexer)
{
    struct arena *arena = &lexer->schema->arena;
    if (!lexer_accept(lexer, "["))
        return slice_of_text(lexer_name(lexer, "a field's name"));
    const char *name = lexer_dotted_name(lexer, "an extension's name");
    if (lexer_accept(lexer, "/"))
        name = arena_format(arena, "%s/%s", name, lexer_dotted_name(lexer, "a type's name"));
    lexer_expect(lexer, "]");
    return slice_of_text(arena_format(arena, "[%s]", name));
}

static void parse_members(struct lexer *lexer, struct proto_value *object, const char *closer,
                          size_t depth)
{
    for (struct proto_value **tail = &object->first; lexer_until(lexer, closer);) {
        struct slice name = parse_member_name(lexer);
        if (!lexer_at(lexer, "{") && !lexer_at(lexer, "<") && !lexer_at(lexer, "["))
            lexer_expect(lexer, ":"); /* which those three do not need */
        *tail = parse_value(lexer, depth + 1);
        (*tail)->name = name;
        tail = &(*tail)->next;
        if (!lexer_accept(lexer, ","))
            lexer_accept(lexer, ";");
    }
}

static void parse_elements(struct lexer *lexer, struct proto_value *list, size_t depth)
{
    for (struct proto_value **tail = &list->first; lexer_until(lexer, "]"); tail = &(*tail)->next) {
        if (tail != &list->first)
            lexer_expect(lexer, ",");
        *tail = parse_value(lexer, depth + 1);
    }
}

static struct slice parse_word(struct lexer *lexer)
{
    const char *sign = lexer_accept(lexer, "-") ? "-" : "";
    if (lexer->kind != TOKEN_NAME && lexer->kind != TOKEN_NUMBER)
        lexer_unexpected(lexer, "a value");
    char *word = arena_format(&lexer->schema->arena, "%s%.*s", sign, SLICE_PRINT(lexer->token));
    lexer_advance(lexer);
    return slice_of_text(word);
}

static struct proto_value *parse_value(struct lexer *lexer, size_t depth)
{
    struct proto_value *value = proto_value_new(&lexer->schema->arena, VALUE_OBJECT, SLICE_NULL);
    if (depth > VALUE_DEPTH_MAX)
        lexer_fail(lexer, lexer->place, "this option's value is nested too deeply");
    if (lexer_accept(lexer, "{")) {
        parse_members(lexer, value, "}", depth);
    } else if (lexer_accept(lexer, "<")) {
        parse_members(lexer, value, ">", depth);
    } else if (lexer_accept(lexer, "[")) {
        value->kind = VALUE_LIST;
        parse_elements(lexer, value, depth);
    } else {
        value->kind = lexer->kind == TOKEN_STRING ? VALUE_STRING : VALUE_WORD;
        value->text = value->kind == VALUE_STRING ? lexer_string(lexer) : parse_word(lexer);
    }
    return value;
}

/* The rest of an option, from one part of its name on. */
static struct proto_value *parse_part(struct lexer *lexer, size_t depth)
{
    struct arena *arena = &lexer->schema->arena;
    struct proto_place place = lexer->place;
    const char *name;
    if (depth > PROTO_NESTING_MAX)
        lexer_fail(lexer, place, "this option's name has too many parts");
    if (lexer_accept(lexer, "(")) {
        name = arena_format(arena, "(%s)", lexer_dotted_name(lexer, "an option's name"));
        lexer_expect(lexer, ")");
    } else {
        name = lexer_name(lexer, "an option's name");
    }
    struct proto_value *value;
    if (lexer_accept(lexer, ".")) {
        value = proto_value_new(arena, VALUE_OBJECT, SLICE_NULL);
        value->dotted = true;
        value->first = parse_part(lexer, depth + 1);
    } else {
        lexer_expect(lexer, "=");
        value = parse_value(lexer, depth);
    }
    value->name = slice_of_text(name);
    value->place = place;
    return value;
}

void proto_parse_option(struct lexer *lexer, struct proto_value **options)
{
    struct proto_value *option = parse_part(lexer, 0);
    option->next = *options;
    *options = option;
}

void proto_parse_option_list(struct lexer *lexer, struct proto_value **options)
{
    if (!lexer_accept(lexer, "["))
        return;
    do
        proto_parse_option(lexer, options);
    while (lexer_accept(lexer, ","));
    lexer_expect(lexer, "]");
}
