/* A payload as JSON. Tables store this text, so what it is for a value never changes. */
#include "base/text.h"
#include "format/avro/json.h"
#include "format/avro/moment.h"
#include "format/avro/uuid_text.h"
#include "format/json/number.h"
#include "format/json/scan.h"

#include <math.h>

static void put_integer(struct buf *out, int64_t value)
{
    uint8_t *start = buf_reserve(out, NUMBER_ROOM);
    out->size += (size_t)(number_put_long(start, value) - start);
}

static bool put_real(struct input *in, bool single, struct buf *out)
{
    struct slice bytes;
    if (!input_take(in, single ? sizeof(float) : sizeof(double), &bytes))
        return false;
    float narrow = 0;
    double value = 0;
    memcpy(single ? (void *)&narrow : (void *)&value, bytes.data, bytes.size);
    value = single ? narrow : value;
    if (!isfinite(value)) {
        buf_put_text(out, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return true;
    }
    buf_put_text(out, signbit(value) ? "-" : "");
    struct real_decimal digits = single ? real_shortest_float(narrow) : real_shortest(value);
    uint8_t *start = buf_reserve(out, NUMBER_ROOM);
    out->size += (size_t)(number_put_real(start, digits, DIALECT_PYTHON) - start);
    return true;
}

static bool put_string(struct input *in, struct slice *text, struct buf *out)
{
    if (!input_bytes(in, text) || !input_check_text(in, *text))
        return false;
    json_put_string(out, *text);
    return true;
}

/* A decimal that is too wide for a column is quoted, since readers would round it as a number. */
static bool put_decimal(struct input *in, const struct avro_type *type, struct buf *out)
{
    bool is_number = type->precision > 0 && type->precision <= DECIMAL_PRECISION_MAX;
    buf_put_text(out, is_number ? "" : "\"");
    bool ok = input_decimal_text(in, type, out);
    buf_put_text(out, is_number ? "" : "\"");
    return ok;
}

static bool put_bytes(struct input *in, const struct avro_type *type, struct buf *out)
{
    if (type->logical == LOGICAL_DECIMAL || type->logical == LOGICAL_BIG_DECIMAL)
        return put_decimal(in, type, out);
    struct slice bytes;
    if (!input_content(in, type, &bytes))
        return false;
    if (type->logical == LOGICAL_DURATION) {
        buf_printf(out, "{\"months\":%u,\"days\":%u,\"milliseconds\":%u}", load_le32(bytes.data),
                   load_le32(bytes.data + 4), load_le32(bytes.data + 8));
        return true;
    }
    buf_put_byte(out, '"');
    if (type->logical == LOGICAL_UUID)
        uuid_text_put(out, bytes.data, 0);
    else
        text_put_base64(out, bytes);
    buf_put_byte(out, '"');
    return true;
}

static bool put_record(struct input *in, const struct avro_type *type, size_t depth,
                       struct buf *out)
{
    buf_put_byte(out, '{');
    for (size_t i = 0; i < type->member_count; i++) {
        const struct avro_member *field = &type->members[i];
        buf_put_text(out, i > 0 ? "," : "");
        json_put_string(out, field->name);
        buf_put_byte(out, ':');
        if (!avro_json_put(in, field->type, depth, out))
            return fault_in_field(&in->fault, field->name);
    }
    buf_put_byte(out, '}');
    return true;
}

static bool put_key(struct input *in, struct buf *out)
{
    struct slice key;
    if (!put_string(in, &key, out))
        return false;
    VEC_PUSH(&in->keys, key);
    buf_put_byte(out, ':');
    return true;
}

static bool put_items(struct input *in, const struct avro_type *type, size_t depth, struct buf *out)
{
    bool is_map = type->kind == AVRO_MAP;
    size_t first_key = in->keys.count;
    struct blocks blocks = {0};
    buf_put_byte(out, is_map ? '{' : '[');
    do {
        if (!input_block(in, &blocks) ||
            (blocks.count > PAYLOAD_CELLS_MAX && !input_count_cells(in, blocks.count, 1)))
            return false;
        for (size_t i = blocks.total; i < blocks.total + blocks.count; i++) {
            buf_put_text(out, i > 0 ? "," : "");
            if ((is_map && !put_key(in, out)) || !avro_json_put(in, type->item, depth, out))
                return fault_in_item(&in->fault, i);
        }
    } while (blocks.count > 0);
    buf_put_byte(out, is_map ? '}' : ']');
    return input_end_keys(in, first_key, true);
}

static bool put_union(struct input *in, const struct avro_type *type, size_t depth, struct buf *out)
{
    const uint8_t *start = in->at;
    size_t index;
    if (!input_index(in, type, &index))
        return false;
    const struct avro_type *branch = type->members[index].type;
    if (branch->kind != AVRO_NULL && avro_value_branch_count(type) > 1)
        input_note(in, start, index);
    return avro_json_put(in, branch, depth, out);
}

static bool put_scalar(struct input *in, const struct avro_type *type, struct buf *out)
{
    bool truth;
    int64_t integer;
    size_t index;
    struct slice text;
    switch (type->kind) {
    case AVRO_NULL:
        buf_put_text(out, "null");
        return true;
    case AVRO_BOOLEAN:
        if (!input_boolean(in, &truth))
            return false;
        buf_put_text(out, truth ? "true" : "false");
        return true;
    case AVRO_INT:
    case AVRO_LONG:
        if (!input_integer(in, type->kind, &integer))
            return false;
        if (type->annotation == NULL || !moment_put(out, type->annotation, integer))
            put_integer(out, integer);
        return true;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return put_real(in, type->kind == AVRO_FLOAT, out);
    case AVRO_STRING:
        return put_string(in, &text, out);
    case AVRO_ENUM:
        if (!input_index(in, type, &index))
            return false;
        json_put_string(out, type->members[index].name);
        return true;
    default:
        return put_bytes(in, type, out);
    }
}

bool avro_json_put(struct input *in, const struct avro_type *type, size_t depth, struct buf *out)
{
    if (type->kind == AVRO_UNION)
        return put_union(in, type, depth, out);
    if (depth > PAYLOAD_DEPTH_MAX)
        return input_too_deep(in);
    if (out->size > AVRO_ROW_BYTES_MAX)
        return fault_set(&in->fault, ERROR_TOO_LARGE, "a payload may take %zu MiB as JSON",
                         AVRO_ROW_BYTES_MAX / MIB);
    if (!input_count_cells(in, 1, 1))
        return false;
    if (type->kind == AVRO_RECORD)
        return put_record(in, type, depth + 1, out);
    return type->item ? put_items(in, type, depth + 1, out) : put_scalar(in, type, out);
}

bool avro_to_json(const struct writer_schema *schema, const struct message_path *message,
                  struct slice payload, struct buf *out, struct error *err)
{
    struct buf padded = {0};
    struct buf text = {0};
    buf_reserve(&padded, payload.size);
    buf_put_slice(&padded, payload);
    struct input in = {0};
    input_start(&in, buf_slice(&padded));
    bool ok = (avro_json_put(&in, avro_schema_of(schema)->root, 0, &text) && input_finished(&in)) ||
              fault_report(&in.fault, err);
    if (ok)
        buf_put_slice(out, buf_slice(&text));
    input_free(&in);
    buf_free(&text);
    buf_free(&padded);
    return ok;
}
