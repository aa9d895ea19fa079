/* The JSON decoder and encoder are given a view of the table: the outline's nodes alone, in its
 * order, with its numbers as ids and the columns' types. So a layout depends on the writer's schema
 * and not on the table, whatever other columns that has or gains.
 *
 * Where the outline has the one field "value", they see the payload as {"value":PAYLOAD}. */
#include "format/json_schema/codec.h"

#include "format/json/decoder.h"
#include "format/json/encoder.h"
#include "format/json_schema/parts.h"
#include "format/json_schema/validator.h"

#define WRAPPER "{\"value\":"

struct json_codec {
    struct codec base;
    const struct json_schema *schema;
    struct column *root;
    struct schema view;
    struct json_binding *bindings;
    struct json_decoder *decoder; /* each is opened when it is first needed */
    struct json_encoder *encoder;
    struct validator validator;
    struct buf wrapped;
};

static struct field *view_of(struct json_codec *c, const struct outline *node,
                             struct column *const *targets)
{
    const struct column *column = targets[node->number];
    struct field *field =
        field_new((int32_t)node->number, node->name ? node->name : "", column->field->type);
    field->precision = column->field->precision;
    field->scale = column->field->scale;
    field->declared = true;
    c->bindings[node->number].is_text = node->meaning == MEANING_JSON && field->type == TYPE_STRING;
    for (const struct outline *child = node->first_child; child; child = child->next) {
        c->bindings[child->number].column = (uint32_t)(targets[child->number] - column->children);
        field_add_child(field, view_of(c, child, targets));
    }
    return field;
}

struct codec *json_codec_open(const struct writer_schema *schema,
                              const struct message_path *message, struct column *const *targets)
{
    struct json_codec *c = mem_zeroed(1, sizeof *c);
    c->base.language = schema->language;
    c->schema = json_schema_of(schema);
    c->root = targets[0];
    const struct outline *outline = c->schema->parts->root;
    c->bindings = mem_zeroed(outline->node_count, sizeof *c->bindings);
    c->view.root = view_of(c, outline, targets);
    return &c->base;
}

void json_codec_close(struct codec *codec)
{
    struct json_codec *c = (struct json_codec *)codec;
    if (c == NULL)
        return;
    json_decoder_close(c->decoder);
    json_encoder_close(c->encoder);
    field_free(c->view.root);
    free(c->bindings);
    validator_free(&c->validator);
    buf_free(&c->wrapped);
    free(c);
}

static bool is_wrapped(const struct json_codec *c)
{
    return c->schema->parts->payload != c->schema->parts->root;
}

static struct slice wrap(struct json_codec *c, struct slice payload, bool spaced)
{
    c->wrapped.size = 0;
    buf_put_text(&c->wrapped, spaced ? WRAPPER " " : WRAPPER);
    buf_put_slice(&c->wrapped, payload);
    buf_put_byte(&c->wrapped, '}');
    return buf_slice(&c->wrapped);
}

static bool validate(struct json_codec *c, struct slice payload, struct error *err)
{
    return validator_read(&c->validator, payload, err) &&
           validator_check(&c->validator, c->schema, err);
}

static bool decode_text(struct json_codec *c, struct slice text, struct codec_row *out)
{
    if (c->decoder == NULL) {
        c->decoder = json_decoder_open(&c->view);
        json_decoder_bind(c->decoder, c->bindings);
    }
    struct json_row row;
    json_decode(c->decoder, text, c->root, &row);
    *out = (struct codec_row){row.exact, row.layout, row.rescued, row.bytes};
    return row.decoded;
}

static bool fail_too_large(struct error *err)
{
    return FAIL(err, ERROR_TOO_LARGE,
                "it has more than %zu cells, or more than %zu MiB that fit no column",
                JSON_CELLS_MAX, JSON_RESCUED_BYTES_MAX / MIB);
}

/* A layout has one spacing for all colons, so the wrapper's must be like the payload's. */
static bool has_spaced_colons(const struct instances *instances)
{
    for (size_t i = 0; i < instances->all.count; i++) {
        const struct instance *object = &instances->all.items[i];
        if (object->kind == INSTANCE_OBJECT && object->size > 0)
            return object[2].token[-1] == ' ';
    }
    return false;
}

static bool decode_wrapped(struct json_codec *c, struct slice payload, struct codec_row *out,
                           struct error *err)
{
    if (!instances_check(payload, err) || !validate(c, payload, err))
        return false;
    if (!decode_text(c, wrap(c, payload, has_spaced_colons(&c->validator.instances)), out))
        return fail_too_large(err);
    if (payload.data[0] == ' ') { /* it would pass for the wrapper's */
        out->exact = false;
        out->layout = SLICE_NULL;
    }
    return true;
}

bool json_codec_decode(struct codec *codec, struct slice payload, struct codec_row *out,
                       struct error *err)
{
    struct json_codec *c = (struct json_codec *)codec;
    if (is_wrapped(c))
        return decode_wrapped(c, payload, out, err);
    /* The decoder goes first, since it checks the syntax fastest. */
    if (decode_text(c, payload, out))
        return validate(c, payload, err);
    if (!instances_check(payload, err) || !validate(c, payload, err))
        return false;
    /* A schema with properties may still allow what is no object, such as null. */
    enum instance_kind kind = c->validator.instances.all.items[0].kind;
    out->rescued = kind == INSTANCE_NULL ? SLICE_NULL : wrap(c, payload, false);
    out->bytes += payload.size;
    return kind != INSTANCE_OBJECT || fail_too_large(err);
}

bool json_codec_encode(struct codec *codec, size_t row, struct slice layout, struct slice rescued,
                       struct buf *out, struct error *err)
{
    struct json_codec *c = (struct json_codec *)codec;
    if (c->encoder == NULL) {
        c->encoder = json_encoder_open(&c->view);
        json_encoder_bind(c->encoder, c->bindings);
    }
    if (!is_wrapped(c))
        return json_encode(c->encoder, c->root, row, layout, rescued, out, err);
    c->wrapped.size = 0;
    if (!json_encode(c->encoder, c->root, row, layout, rescued, &c->wrapped, err))
        return false;
    struct slice text = buf_slice(&c->wrapped);
    if (!slice_starts_with(text, SLICE_LITERAL(WRAPPER)) || text.size <= sizeof WRAPPER)
        return FAIL(err, ERROR_CORRUPT, "the JSON layout of row %zu has no value", row);
    size_t start = strlen(WRAPPER) + (text.data[strlen(WRAPPER)] == ' ');
    buf_put_slice(out, slice_part(text, start, text.size - start - 1));
    return true;
}
