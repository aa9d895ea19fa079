#include "format/protobuf/protobuf.h"

#include "base/text.h"
#include "format/protobuf/codec.h"
#include "format/protobuf/compare.h"
#include "format/protobuf/descriptor.h"
#include "format/protobuf/json.h"
#include "format/protobuf/link.h"
#include "format/protobuf/print.h"
#include "format/protobuf/tidy.h"

static const struct proto_schema *schema_of(const struct writer_schema *base)
{
    return (const struct proto_schema *)base;
}

static void free_schema(struct writer_schema *base)
{
    struct proto_schema *schema = (struct proto_schema *)base;
    map_free(&schema->symbols);
    arena_free(&schema->arena);
    free(schema);
}

static bool parse(const struct schema_source *source, struct writer_schema **out, struct error *err)
{
    struct proto_schema *schema = mem_zeroed(1, sizeof *schema);
    schema->base.language = &PROTOBUF_LANGUAGE;
    schema->accepted = source->accepted;
    if (!proto_link(schema, source, err)) {
        free_schema(&schema->base);
        return false;
    }
    *out = &schema->base;
    return true;
}

static void print(const struct writer_schema *base, enum schema_form form, struct buf *out)
{
    if (form != SCHEMA_SERIALIZED) {
        proto_print(schema_of(base), form == SCHEMA_NORMALIZED, out);
        return;
    }
    struct buf descriptor = {0};
    proto_put_descriptor(schema_of(base)->main, &descriptor);
    text_put_base64(out, buf_slice(&descriptor));
    buf_free(&descriptor);
}

static void compare(const struct writer_schema *reader, const struct writer_schema *writer,
                    incompatibilities *out)
{
    proto_compare(schema_of(reader), schema_of(writer), out);
}

static void path_of(struct proto_node *node, struct message_path *out)
{
    out->count = 0;
    if (node->kind == NODE_FILE)
        return;
    path_of(node->parent, out);
    int32_t index = 0;
    while (&proto_scope_of(node->parent)->messages.items[index]->node != node)
        index++;
    out->indexes[out->count++] = index;
}

static bool find_message(const struct writer_schema *base, const char *name,
                         struct message_path *out, struct error *err)
{
    _Static_assert(PROTO_NESTING_MAX <= MESSAGE_PATH_MAX, "every message has a path");
    const proto_nodes *nodes = &schema_of(base)->main->nodes;
    struct proto_node *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        struct proto_node *node = nodes->items[i];
        if (node->kind != NODE_MESSAGE || ((struct proto_message *)node)->map_entry)
            continue;
        bool is_full = strcmp(node->full_name, name + (name[0] == '.')) == 0;
        if (is_full || strcmp(node->name, name) == 0) {
            found = node;
            count = is_full ? 1 : count + 1;
        }
        if (is_full)
            break;
    }
    if (count != 1)
        return FAIL(err, ERROR_NOT_FOUND, "the schema has %s named \"%s\"",
                    count == 0 ? "no message" : "several messages", name);
    path_of(found, out);
    return true;
}

/* Indexes count the entries of maps, as in a descriptor. Some clients count only the messages that
 * a text spells out, which shows when an index leads to an entry. */
static const struct proto_message *message_in(const struct proto_scope *scope, int32_t index)
{
    if (index < 0 || (size_t)index >= scope->messages.count)
        return NULL;
    if (!scope->messages.items[index]->map_entry)
        return scope->messages.items[index];
    for (size_t i = 0; i < scope->messages.count; i++) {
        if (!scope->messages.items[i]->map_entry && index-- == 0)
            return scope->messages.items[i];
    }
    return NULL;
}

static const struct proto_message *message_at(const struct writer_schema *base,
                                              const struct message_path *path, struct error *err)
{
    const struct proto_scope *scope = &schema_of(base)->main->scope;
    const struct proto_message *message = NULL;
    size_t count = path ? path->count : 0;
    for (size_t i = 0; i < MAX(count, 1); i++) {
        int32_t index = count > 0 ? path->indexes[i] : 0;
        const struct proto_message *inner = message_in(scope, index);
        if (inner == NULL) {
            error_set(err, ERROR_NOT_FOUND, "%s has no message with index %d",
                      message ? message->node.full_name : "the schema", index);
            return NULL;
        }
        message = inner;
        scope = &inner->scope;
    }
    return message;
}

static bool outline(const struct writer_schema *base, const struct message_path *path,
                    struct arena *arena, struct outline **out, struct error *err)
{
    const struct proto_message *message = message_at(base, path, err);
    return message && plan_new(message, arena, out);
}

static struct codec *codec_open(const struct writer_schema *base, const struct message_path *path,
                                struct column *const *targets)
{
    struct error err;
    const struct proto_message *message = message_at(base, path, &err);
    ASSERT(message);
    struct proto_codec *codec = mem_zeroed(1, sizeof *codec);
    struct outline *root;
    codec->base.language = &PROTOBUF_LANGUAGE;
    codec->plan = plan_new(message, &codec->arena, &root);
    codec->root = targets[0];
    codec->leaf_count = field_leaf_count(codec->root->field);
    plan_bind(codec->plan, targets);
    return &codec->base;
}

static void codec_close(struct codec *base)
{
    struct proto_codec *codec = (struct proto_codec *)base;
    struct buf *buffers[] = {&codec->layout, &codec->tidy, &codec->script, &codec->text,
                             &codec->rebuilt};
    for (size_t i = 0; i < ARRAY_COUNT(buffers); i++)
        buf_free(buffers[i]);
    VEC_FREE(&codec->notes);
    VEC_FREE(&codec->keys);
    arena_free(&codec->arena);
    free(codec);
}

static bool to_json(const struct writer_schema *base, const struct message_path *path,
                    struct slice payload, struct buf *out, struct error *err)
{
    const struct proto_message *message = message_at(base, path, err);
    return message && proto_to_json(message, NULL, payload, 0, out, err);
}

/* Reading the result back is what finds a required field that is missing. */
static bool from_json(const struct writer_schema *base, const struct message_path *path,
                      struct slice json, struct buf *out, struct error *err)
{
    const struct proto_message *message = message_at(base, path, err);
    struct buf records = {0};
    struct buf again = {0};
    bool ok = message && proto_from_json(message, NULL, json, &records, err) &&
              proto_to_json(message, NULL, buf_slice(&records), 0, &again, err) &&
              proto_tidy(message, buf_slice(&records), TIDY_NUMBERED, 0, out, err);
    buf_free(&records);
    buf_free(&again);
    return ok;
}

const struct language PROTOBUF_LANGUAGE = {
    .name = "PROTOBUF",
    .encoder_version = 1,
    .parse = parse,
    .free = free_schema,
    .print = print,
    .compare = compare,
    .find_message = find_message,
    .outline = outline,
    .codec_open = codec_open,
    .codec_close = codec_close,
    .decode = proto_decode,
    .encode = proto_encode,
    .to_json = to_json,
    .from_json = from_json,
};
