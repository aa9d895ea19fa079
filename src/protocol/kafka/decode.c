/* Bytes to structs. Recursion is as deep as the tables are, whatever the input. */
#include "protocol/kafka/field.h"

#include <inttypes.h>

struct decoder {
    struct reader *r;
    int16_t version;
    bool flexible;
    struct arena *arena;
    size_t bytes_left;
    struct error *err;
};

static bool read_struct(struct decoder *decoder, const struct kafka_field *fields, uint8_t *to);

static bool allocate(struct decoder *decoder, const struct kafka_field *field, size_t count,
                     uint8_t **out)
{
    if (count > decoder->bytes_left / field->size)
        return FAIL(decoder->err, ERROR_TOO_LARGE, "field %s makes the message too large to decode",
                    field->name);
    decoder->bytes_left -= count * field->size;
    *out = arena_alloc(decoder->arena, count, field->size);
    return true;
}

/* Gives -1 for null. An item takes a byte or more, so no length passes the bytes that are left. */
static bool read_length(struct decoder *decoder, const struct kafka_field *field, bool is_string,
                        int64_t *out)
{
    struct reader *r = decoder->r;
    if (decoder->flexible)
        *out = (int64_t)(reader_varint(r) - 1);
    else
        *out = is_string ? (int16_t)reader_be16(r) : (int32_t)reader_be32(r);

    bool may_be_null = field_nullable(field, decoder->version) && !(field->array && is_string);
    if (r->failed)
        return FAIL(decoder->err, ERROR_INVALID, "it ends inside field %s", field->name);
    if (*out == -1)
        return may_be_null || FAIL(decoder->err, ERROR_INVALID, "field %s is null", field->name);
    if (*out < 0 || (uint64_t)*out > r->left || (is_string && *out > KAFKA_STRING_BYTES_MAX))
        return FAIL(decoder->err, ERROR_INVALID,
                    "field %s has a length of %" PRId64 ", with %zu bytes left", field->name, *out,
                    r->left);
    return true;
}

static bool read_slice(struct decoder *decoder, const struct kafka_field *field, uint8_t *to)
{
    int64_t length;
    if (!read_length(decoder, field, field->type == KAFKA_STRING, &length))
        return false;
    struct slice value = length < 0 ? SLICE_NULL : reader_slice(decoder->r, (size_t)length);
    memcpy(to, &value, sizeof value);
    return true;
}

static bool read_value(struct decoder *decoder, const struct kafka_field *field, uint8_t *to)
{
    struct reader *r = decoder->r;
    switch (field->type) {
    case KAFKA_BOOL:
        *to = reader_byte(r) != 0;
        break;
    case KAFKA_INT8:
        *to = reader_byte(r);
        break;
    case KAFKA_INT16:
        store_le16(to, reader_be16(r));
        break;
    case KAFKA_INT32:
        store_le32(to, reader_be32(r));
        break;
    case KAFKA_INT64:
        store_le64(to, reader_be64(r));
        break;
    case KAFKA_UUID:
        store_le64(to, reader_le64(r));
        store_le64(to + 8, reader_le64(r));
        break;
    case KAFKA_STRING:
    case KAFKA_BYTES:
        return read_slice(decoder, field, to);
    case KAFKA_STRUCT:
        return read_struct(decoder, field->fields, to);
    }
    return !r->failed || FAIL(decoder->err, ERROR_INVALID, "it ends inside field %s", field->name);
}

static bool read_array(struct decoder *decoder, const struct kafka_field *field, uint8_t *to)
{
    int64_t length;
    if (!read_length(decoder, field, false, &length))
        return false;
    if (length < 0)
        return true;
    struct any_array array = {.count = (size_t)length};
    if (!allocate(decoder, field, array.count, &array.items))
        return false;
    memcpy(to, &array, sizeof array);
    for (size_t i = 0; i < array.count; i++) {
        if (!read_value(decoder, field, array.items + i * field->size))
            return false;
    }
    return true;
}

static bool read_field(struct decoder *decoder, const struct kafka_field *field, uint8_t *owner)
{
    uint8_t *to = owner + field->offset;
    if (field->array)
        return read_array(decoder, field, to);
    if (field->type != KAFKA_STRUCT)
        return read_value(decoder, field, to);

    if (field_nullable(field, decoder->version) && (int8_t)reader_byte(decoder->r) < 0)
        return true;
    uint8_t *nested;
    if (!allocate(decoder, field, 1, &nested))
        return false;
    memcpy(to, &nested, sizeof nested);
    return read_struct(decoder, field->fields, nested);
}

static bool read_tagged_fields(struct decoder *decoder, const struct kafka_field *fields,
                               uint8_t *to)
{
    struct reader *outer = decoder->r;
    for (uint64_t left = reader_varint(outer); left > 0 && !outer->failed; left--) {
        uint64_t tag = reader_varint(outer);
        struct reader value = reader_of(reader_slice(outer, reader_varint(outer)));
        const struct kafka_field *field = fields;
        while (field->name &&
               !(field->tagged && field->tag == tag && field_present(field, decoder->version)))
            field++;
        if (field->name == NULL)
            continue;
        decoder->r = &value;
        bool ok = read_field(decoder, field, to);
        decoder->r = outer;
        if (!ok)
            return false;
    }
    return !outer->failed || FAIL(decoder->err, ERROR_INVALID, "it ends inside tagged fields");
}

static bool read_struct(struct decoder *decoder, const struct kafka_field *fields, uint8_t *to)
{
    for (const struct kafka_field *field = fields; field->name; field++) {
        if (field_present(field, decoder->version) && !field->tagged) {
            if (!read_field(decoder, field, to))
                return false;
        } else if (field_is_number(field)) {
            memcpy(to + field->offset, &field->preset, field->size); /* its low bytes */
        }
    }
    return !decoder->flexible || read_tagged_fields(decoder, fields, to);
}

static bool decode(const struct kafka_decoding *how, const struct kafka_message *message,
                   bool header_has_tags, struct reader *r, void **out, struct error *err)
{
    static const struct kafka_field no_fields[] = {{0}};
    struct decoder decoder = {
        .r = r,
        .version = how->version,
        .flexible = how->version >= how->api->flexible_since,
        .arena = how->arena,
        .bytes_left = how->bytes_max,
        .err = err,
    };
    *out = arena_alloc(how->arena, 1, message->size);
    if (decoder.flexible && header_has_tags && !read_tagged_fields(&decoder, no_fields, *out))
        return false;
    return read_struct(&decoder, message->fields, *out);
}

bool kafka_decode_request(const struct kafka_decoding *how, struct reader *r, void **out,
                          struct error *err)
{
    return decode(how, &how->api->request, true, r, out, err);
}

bool kafka_decode_response(const struct kafka_decoding *how, struct reader *r, void **out,
                           struct error *err)
{
    return decode(how, &how->api->response, how->api->key != KAFKA_KEY_API_VERSIONS, r, out, err);
}

struct kafka_header kafka_read_header(struct reader *r)
{
    struct kafka_header header = {0};
    header.key = (int16_t)reader_be16(r);
    header.version = (int16_t)reader_be16(r);
    header.correlation_id = (int32_t)reader_be32(r);
    int16_t length = (int16_t)reader_be16(r);
    if (length != -1)
        header.client_id = reader_slice(r, (size_t)length);
    return header;
}
