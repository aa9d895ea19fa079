/* Structs to bytes. */
#include "protocol/kafka/field.h"

/* Shorter bytes cost less to copy than to hand to the kernel as a part of their own. */
#define SPLICE_BYTES_MIN (2 * KIB)

struct encoder {
    struct buf *out;
    struct kafka_frame *frame; /* NULL inside a tagged field, whose size must be known */
    int16_t version;
    bool flexible;
    const char *too_long; /* the name of such a string */
};

static void write_struct(struct encoder *encoder, const struct kafka_field *fields,
                         const uint8_t *from);

static void write_length(struct encoder *encoder, bool is_null, size_t length, bool is_string)
{
    int64_t value = is_null ? -1 : (int64_t)length;
    if (encoder->flexible)
        buf_put_varint(encoder->out, (uint64_t)(value + 1));
    else if (is_string)
        buf_put_be16(encoder->out, (uint16_t)value);
    else
        buf_put_be32(encoder->out, (uint32_t)value);
}

static void write_slice(struct encoder *encoder, const struct kafka_field *field,
                        const uint8_t *from)
{
    struct slice value;
    memcpy(&value, from, sizeof value);
    bool is_string = field->type == KAFKA_STRING;
    bool is_null = value.data == NULL && !field->array && field_nullable(field, encoder->version);
    if (is_string && value.size > KAFKA_STRING_BYTES_MAX)
        encoder->too_long = field->name;
    write_length(encoder, is_null, value.size, is_string);
    if (!is_string && encoder->frame && value.size >= SPLICE_BYTES_MIN)
        VEC_PUSH(&encoder->frame->splices, (struct kafka_splice){encoder->out->size, value});
    else
        buf_put_slice(encoder->out, value);
}

static void write_value(struct encoder *encoder, const struct kafka_field *field,
                        const uint8_t *from)
{
    switch (field->type) {
    case KAFKA_BOOL:
    case KAFKA_INT8:
    case KAFKA_UUID:
        buf_put(encoder->out, from, field->size);
        break;
    case KAFKA_INT16:
        buf_put_be16(encoder->out, load_le16(from));
        break;
    case KAFKA_INT32:
        buf_put_be32(encoder->out, load_le32(from));
        break;
    case KAFKA_INT64:
        buf_put_be64(encoder->out, load_le64(from));
        break;
    case KAFKA_STRING:
    case KAFKA_BYTES:
        write_slice(encoder, field, from);
        break;
    case KAFKA_STRUCT:
        write_struct(encoder, field->fields, from);
        break;
    }
}

static void write_field(struct encoder *encoder, const struct kafka_field *field,
                        const uint8_t *owner)
{
    const uint8_t *from = owner + field->offset;
    bool nullable = field_nullable(field, encoder->version);
    if (field->array) {
        struct any_array array;
        memcpy(&array, from, sizeof array);
        write_length(encoder, nullable && array.items == NULL, array.count, false);
        for (size_t i = 0; array.items && i < array.count; i++)
            write_value(encoder, field, array.items + i * field->size);
    } else if (field->type == KAFKA_STRUCT) {
        const uint8_t *nested;
        memcpy(&nested, from, sizeof nested);
        ASSERT(nested || nullable);
        if (nullable)
            buf_put_byte(encoder->out, nested ? 1 : 0xff);
        if (nested)
            write_struct(encoder, field->fields, nested);
    } else {
        write_value(encoder, field, from);
    }
}

/* A tagged field is left out while it has its default: the preset, or else all zeros. */
static bool tag_needed(const struct encoder *encoder, const struct kafka_field *field,
                       const uint8_t *owner)
{
    static const uint8_t zeros[sizeof(struct uuid)] = {0};
    if (!field->tagged || !field_present(field, encoder->version))
        return false;
    const uint8_t *from = owner + field->offset;
    if (field_is_number(field))
        return memcmp(from, &field->preset, field->size) != 0;
    bool is_uuid = field->type == KAFKA_UUID && !field->array;
    return memcmp(from, zeros, is_uuid ? sizeof(struct uuid) : sizeof(void *)) != 0;
}

static void write_tagged_fields(struct encoder *encoder, const struct kafka_field *fields,
                                const uint8_t *from)
{
    size_t count = 0;
    for (const struct kafka_field *field = fields; field->name; field++)
        count += tag_needed(encoder, field, from);
    buf_put_varint(encoder->out, count);

    for (const struct kafka_field *field = fields; count > 0 && field->name; field++) {
        if (!tag_needed(encoder, field, from))
            continue;
        struct buf value = {0};
        struct encoder inner = *encoder;
        inner.out = &value;
        inner.frame = NULL;
        write_field(&inner, field, from);
        encoder->too_long = inner.too_long;
        buf_put_varint(encoder->out, field->tag);
        buf_put_varint(encoder->out, value.size);
        buf_put_slice(encoder->out, buf_slice(&value));
        buf_free(&value);
    }
}

static void write_struct(struct encoder *encoder, const struct kafka_field *fields,
                         const uint8_t *from)
{
    for (const struct kafka_field *field = fields; field->name; field++) {
        if (field_present(field, encoder->version) && !field->tagged)
            write_field(encoder, field, from);
    }
    if (encoder->flexible)
        write_tagged_fields(encoder, fields, from);
}

/* `out` has room for the size, and the header up to its tags. */
static bool finish_frame(const struct kafka_api *api, int16_t version,
                         const struct kafka_message *message, bool header_has_tags,
                         const void *body, struct kafka_frame *out, struct error *err)
{
    struct encoder encoder = {&out->bytes, out, version, version >= api->flexible_since, NULL};
    if (encoder.flexible && header_has_tags)
        buf_put_varint(&out->bytes, 0);
    write_struct(&encoder, message->fields, body);
    if (encoder.too_long)
        return FAIL(err, ERROR_TOO_LARGE, "field %s of %s is longer than %d bytes",
                    encoder.too_long, api->name, KAFKA_STRING_BYTES_MAX);

    size_t size = out->bytes.size - sizeof(uint32_t);
    for (size_t i = 0; i < out->splices.count; i++)
        size += out->splices.items[i].bytes.size;
    if (size > INT32_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "a %s message of %zu bytes fits no frame", api->name,
                    size);
    store_be32(out->bytes.data, (uint32_t)size);
    return true;
}

bool kafka_encode_request(const struct kafka_api *api, struct kafka_header header, const void *body,
                          struct kafka_frame *out, struct error *err)
{
    ASSERT(header.client_id.size <= KAFKA_STRING_BYTES_MAX);
    buf_put_be32(&out->bytes, 0);
    buf_put_be16(&out->bytes, (uint16_t)api->key);
    buf_put_be16(&out->bytes, (uint16_t)header.version);
    buf_put_be32(&out->bytes, (uint32_t)header.correlation_id);
    buf_put_be16(&out->bytes, (uint16_t)header.client_id.size);
    buf_put_slice(&out->bytes, header.client_id);
    return finish_frame(api, header.version, &api->request, true, body, out, err);
}

bool kafka_encode_response(const struct kafka_api *api, struct kafka_header header,
                           const void *body, struct kafka_frame *out, struct error *err)
{
    buf_put_be32(&out->bytes, 0);
    buf_put_be32(&out->bytes, (uint32_t)header.correlation_id);
    return finish_frame(api, header.version, &api->response, api->key != KAFKA_KEY_API_VERSIONS,
                        body, out, err);
}

struct slice *kafka_frame_parts(const struct kafka_frame *frame, struct arena *arena, size_t *count)
{
    struct slice *parts = arena_alloc(arena, frame->splices.count * 2 + 1, sizeof *parts);
    struct slice bytes = buf_slice(&frame->bytes);
    size_t position = 0;
    *count = 0;
    for (size_t i = 0; i < frame->splices.count; i++) {
        struct kafka_splice splice = frame->splices.items[i];
        parts[(*count)++] = slice_part(bytes, position, splice.position - position);
        parts[(*count)++] = splice.bytes;
        position = splice.position;
    }
    parts[(*count)++] = slice_from(bytes, position);
    return parts;
}

void kafka_frame_free(struct kafka_frame *frame)
{
    buf_free(&frame->bytes);
    VEC_FREE(&frame->splices);
}
