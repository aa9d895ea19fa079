/* Drives any schema language as the registry and a table would. Each line of input is a request in
 * JSON, and gets one line in answer, which is {"error": message, "hint": ...} for a failure.
 * tests/harness/typed.py shows the requests. Bytes are in base64. */
#include "base/jansson.h"
#include "base/text.h"
#include "format/parquet/writer.h"
#include "schema/languages.h"

#include <stdio.h>

struct call {
    const json_t *request;
    json_t *answer;
    struct writer_schema *schema;
    const struct language *language;
    struct message_path message;
    struct arena arena;
    struct buf input;
    struct buf output;
    struct error err;
};

static struct slice text_of(const json_t *string)
{
    return slice_of(json_string_value(string), json_string_length(string));
}

/* Follows the bytes with padding that no decoder may rely on. */
static struct slice bytes_of(struct call *call, const json_t *string)
{
    call->input.size = 0;
    bool ok = text_parse_base64(text_of(string), &call->input);
    ASSERT(ok);
    memset(buf_reserve(&call->input, BUF_PADDING), 0xa5, BUF_PADDING);
    return buf_slice(&call->input);
}

static json_t *json_of_bytes(struct slice bytes)
{
    if (bytes.data == NULL)
        return json_null();
    struct buf text = {0};
    text_put_base64(&text, bytes);
    json_t *string = json_string(buf_text(&text));
    buf_free(&text);
    return string;
}

static json_t *json_of_error(const struct error *err)
{
    return json_pack("{ssss}", "error", err->message, "hint", err->hint);
}

static bool parse(struct call *call, const json_t *schema, struct writer_schema **out)
{
    const json_t *listed = json_object_get(schema, "references");
    size_t count = json_array_size(listed);
    struct schema_reference *references = arena_alloc(&call->arena, count, sizeof *references);
    for (size_t i = 0; i < count; i++) {
        references[i].name = json_string_value(json_array_get(json_array_get(listed, i), 0));
        references[i].text = text_of(json_array_get(json_array_get(listed, i), 1));
    }
    struct schema_source source = {.text = text_of(json_object_get(schema, "text")),
                                   .references = references,
                                   .reference_count = count};
    const char *name = json_string_value(json_object_get(schema, "language"));
    if (!language_find(name, &source.language))
        return FAIL(&call->err, ERROR_INVALID, "there is no language %s", name);
    return writer_schema_parse(&source, out, &call->err);
}

static bool find_message(struct call *call)
{
    const json_t *message = json_object_get(call->request, "message");
    if (json_is_string(message))
        return call->language->find_message(call->schema, json_string_value(message),
                                            &call->message, &call->err);
    call->message.count = MIN(json_array_size(message), MESSAGE_PATH_MAX);
    for (size_t i = 0; i < call->message.count; i++)
        call->message.indexes[i] = (int32_t)json_integer_value(json_array_get(message, i));
    return true;
}

static bool do_print(struct call *call)
{
    json_int_t form = json_integer_value(json_object_get(call->request, "form"));
    call->language->print(call->schema, (enum schema_form)form, &call->output);
    jansson_set(call->answer, "text", json_of_bytes(buf_slice(&call->output)));
    return true;
}

static bool do_compare(struct call *call)
{
    struct writer_schema *writer;
    if (!parse(call, json_object_get(call->request, "writer"), &writer))
        return false;
    incompatibilities found = {0};
    call->language->compare(call->schema, writer, &found);
    json_t *list = json_array();
    for (size_t i = 0; i < found.count; i++) {
        jansson_append(list, json_string(found.items[i]));
        free(found.items[i]);
    }
    jansson_set(call->answer, "incompatibilities", list);
    VEC_FREE(&found);
    writer_schema_free(writer);
    return true;
}

static json_t *json_of_outline(const struct outline *node)
{
    static const char *const MEANINGS[] = {NULL,       "json",     "timestamp_ns", "timestamptz_ns",
                                           "geometry", "geography"};
    char type[FIELD_TYPE_TEXT_BYTES];
    field_format_type(&(struct field){.type = node->type,
                                      .precision = node->precision,
                                      .scale = node->scale,
                                      .length = node->length},
                      type);
    json_t *aliases = json_array();
    for (size_t i = 0; i < node->alias_count; i++)
        jansson_append(aliases, json_string(node->aliases[i]));
    json_t *children = json_array();
    for (const struct outline *child = node->first_child; child; child = child->next)
        jansson_append(children, json_of_outline(child));
    return json_pack("{ss?ssss?sbsososo}", "name", node->name, "type", type, "meaning",
                     MEANINGS[node->meaning], "required", node->required, "aliases", aliases,
                     "default", json_of_bytes(node->default_value), "children", children);
}

static bool do_outline(struct call *call)
{
    struct outline *outline;
    if (!call->language->outline(call->schema, &call->message, &call->arena, &outline, &call->err))
        return false;
    jansson_set(call->answer, "outline", json_of_outline(outline));
    return true;
}

/* A node's column has the id of its number. An `evolved` table has every leaf as wide as it may be,
 * and in each struct a column that the schema lacks; so has a struct that would be empty. */
static struct field *field_of(const struct outline *node, const char *name, bool evolved)
{
    struct field *field = field_new((int32_t)node->number, name, node->type);
    field->precision = evolved && node->precision ? DECIMAL_PRECISION_MAX : node->precision;
    field->scale = node->scale;
    field->length = node->length;
    if (evolved && (node->type == TYPE_INT || node->type == TYPE_FLOAT))
        field->type = node->type == TYPE_INT ? TYPE_LONG : TYPE_DOUBLE;
    if (node->type == TYPE_STRUCT && (evolved || node->first_child == NULL)) {
        int32_t id = (int32_t)(node->root->node_count + node->number);
        field_add_child(field, field_new(id, "_extra", TYPE_BOOLEAN));
    }
    for (const struct outline *child = node->first_child; child; child = child->next) {
        bool is_key = node->type == TYPE_MAP && child->next;
        const char *part = node->type == TYPE_LIST ? "element" : is_key ? "key" : "value";
        struct field *added = field_of(child, child->name ? child->name : part, evolved && !is_key);
        field_add_child(field, added)->required = is_key;
    }
    return field;
}

static void bind(struct column *column, struct column **targets, size_t count)
{
    if ((size_t)column->field->id < count)
        targets[column->field->id] = column;
    for (size_t i = 0; i < column->field->child_count; i++)
        bind(&column->children[i], targets, count);
}

static void write_parquet(struct call *call, const struct column *root)
{
    size_t count = root->field->child_count;
    const struct column **columns = arena_alloc(&call->arena, count, sizeof *columns);
    for (size_t i = 0; i < count; i++)
        columns[i] = &root->children[i];
    call->output.size = 0;
    struct parquet_writer *writer = parquet_writer_open(root->field, NULL, &call->output);
    parquet_write(writer, columns, root->length);
    parquet_writer_finish(writer, NULL, 0);
    parquet_writer_close(writer);
    jansson_set(call->answer, "parquet", json_of_bytes(buf_slice(&call->output)));
}

/* Decodes every payload before it finishes the columns and encodes any, as a table does. */
static void convert(struct call *call, struct codec *codec, struct column *root)
{
    const json_t *payloads = json_object_get(call->request, "payloads");
    size_t count = json_array_size(payloads);
    struct codec_row *rows = arena_alloc(&call->arena, count, sizeof *rows);
    json_t *answers = json_array();
    for (size_t i = 0; i < count; i++) {
        struct codec_row *row = &rows[i];
        size_t length = root->length;
        if (!call->language->decode(codec, bytes_of(call, json_array_get(payloads, i)), row,
                                    &call->err)) {
            column_truncate(root, length);
            jansson_append(answers, json_of_error(&call->err));
            continue;
        }
        ASSERT(root->length == length + 1);
        row->layout = arena_copy(&call->arena, row->layout);
        row->rescued = arena_copy(&call->arena, row->rescued);
        jansson_append(answers,
                       json_pack("{sbsososI}", "exact", row->exact, "layout",
                                 json_of_bytes(row->layout), "rescued", json_of_bytes(row->rescued),
                                 "bytes", (json_int_t)row->bytes));
    }
    column_finish(root);
    for (size_t i = 0, slot = 0; i < count; i++) {
        json_t *answer = json_array_get(answers, i);
        if (json_object_get(answer, "error"))
            continue;
        call->output.size = 0;
        if (rows[i].exact && call->language->encode(codec, slot, rows[i].layout, rows[i].rescued,
                                                    &call->output, &call->err))
            jansson_set(answer, "replayed", json_of_bytes(buf_slice(&call->output)));
        else if (rows[i].exact)
            jansson_set(answer, "replay_error", json_string(call->err.message));
        slot++;
    }
    jansson_set(call->answer, "rows", answers);
}

static bool do_decode(struct call *call)
{
    struct outline *outline;
    if (!call->language->outline(call->schema, &call->message, &call->arena, &outline, &call->err))
        return false;
    struct field *field =
        field_of(outline, "table", json_is_true(json_object_get(call->request, "evolved")));
    field->required = true;
    struct column root;
    column_init(&root, field);
    struct column **targets = mem_zeroed(outline->node_count, sizeof *targets);
    bind(&root, targets, outline->node_count);
    struct codec *codec = call->language->codec_open(call->schema, &call->message, targets);
    free(targets);
    convert(call, codec, &root);
    call->language->codec_close(codec);
    write_parquet(call, &root);
    jansson_set(call->answer, "outline", json_of_outline(outline));
    column_free(&root);
    field_free(field);
    return true;
}

static bool translate(struct call *call, bool to_json)
{
    const json_t *inputs = json_object_get(call->request, "inputs");
    json_t *outputs = json_array();
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        call->output.size = 0;
        buf_put_byte(&call->output, 0); /* what is there already must stay */
        bool ok = (to_json ? call->language->to_json : call->language->from_json)(
            call->schema, &call->message, bytes_of(call, json_array_get(inputs, i)), &call->output,
            &call->err);
        ASSERT(ok ? call->output.size >= 1 : call->output.size == 1);
        jansson_append(outputs, ok ? json_of_bytes(slice_from(buf_slice(&call->output), 1))
                                   : json_of_error(&call->err));
    }
    jansson_set(call->answer, "outputs", outputs);
    return true;
}

static bool do_to_json(struct call *call)
{
    return translate(call, true);
}

static bool do_from_json(struct call *call)
{
    return translate(call, false);
}

static const struct {
    const char *name;
    bool (*run)(struct call *call);
} ACTIONS[] = {
    {"print", do_print},   {"compare", do_compare}, {"outline", do_outline},
    {"decode", do_decode}, {"to_json", do_to_json}, {"from_json", do_from_json},
};

static bool run(struct call *call)
{
    if (!parse(call, json_object_get(call->request, "schema"), &call->schema))
        return false;
    call->language = call->schema->language;
    const char *action = json_string_value(json_object_get(call->request, "do"));
    for (size_t i = 0; i < ARRAY_COUNT(ACTIONS); i++) {
        if (strcmp(action, ACTIONS[i].name) == 0)
            return find_message(call) && ACTIONS[i].run(call);
    }
    return FAIL(&call->err, ERROR_INVALID, "there is no action %s", action);
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        json_t *request = json_loads(line, JSON_ALLOW_NUL, NULL);
        ASSERT(request);
        struct call call = {.request = request, .answer = json_object()};
        if (!run(&call)) {
            json_decref(call.answer);
            call.answer = json_of_error(&call.err);
        }
        call.output.size = 0;
        jansson_put(&call.output, call.answer);
        puts(buf_text(&call.output));
        fflush(stdout);
        writer_schema_free(call.schema);
        arena_free(&call.arena);
        buf_free(&call.input);
        buf_free(&call.output);
        json_decref(request);
    }
    free(line);
    return 0;
}
