#include "format/protobuf/json.h"

#include "base/text.h"
#include "format/json/number.h"
#include "format/json/scan.h"
#include "format/protobuf/build.h"
#include "format/protobuf/scalar.h"
#include "format/protobuf/tidy.h"

#include <math.h>

struct writing {
    struct buf *out;
    size_t start;
    size_t cells;
    struct buf present; /* for each open message, a byte for each of its `always` fields */
    struct proto_trail trail;
    struct error *err;
};

static bool put_message(struct writing *w, const struct proto_message *message, struct slice bytes);

static void put_real(struct buf *out, double value, bool single)
{
    if (!isfinite(value)) {
        buf_put_text(out, isnan(value) ? "\"NaN\"" : value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
    } else if (value == 0) {
        buf_put_text(out, signbit(value) ? "-0.0" : "0");
    } else {
        if (value < 0)
            buf_put_byte(out, '-');
        struct real_decimal digits =
            single ? real_shortest_float((float)value) : real_shortest(value);
        uint8_t *end = number_put_real(buf_reserve(out, NUMBER_ROOM), digits, DIALECT_JAVASCRIPT);
        out->size = (size_t)(end - out->data);
    }
}

static void put_scalar(struct buf *out, const struct proto_field *field,
                       const struct wire_record *record, bool is_key)
{
    if (field->type == PROTO_STRING) {
        json_put_string(out, record->bytes.data ? record->bytes : SLICE_LITERAL(""));
        return;
    }
    bool quoted = is_key || field->type == PROTO_BYTES || field->type == PROTO_ENUM;
    if (quoted)
        buf_put_byte(out, '"');
    if (field->type == PROTO_BYTES)
        text_put_base64(out, record->bytes);
    else if (field->type == PROTO_FLOAT || field->type == PROTO_DOUBLE)
        put_real(out, proto_scalar_real(field->type, record->bits), field->type == PROTO_FLOAT);
    else
        proto_scalar_put_text(field, record->bits, out);
    if (quoted)
        buf_put_byte(out, '"');
}

static bool count_cell(struct writing *w)
{
    return (++w->cells <= PAYLOAD_CELLS_MAX && w->out->size - w->start <= PROTO_ROW_BYTES_MAX) ||
           FAIL(w->err, ERROR_TOO_LARGE, "as JSON, a record may have %d values and %zu bytes",
                PAYLOAD_CELLS_MAX, PROTO_ROW_BYTES_MAX);
}

static bool put_value(struct writing *w, const struct proto_field *field,
                      const struct wire_record *record)
{
    if (!count_cell(w))
        return false;
    if (proto_is_map(field)) {
        struct slice rest = record->bytes;
        struct wire_record part;
        wire_take(&rest, &part);
        put_scalar(w->out, field->message->numbered.items[0], &part, true);
        buf_put_byte(w->out, ':');
        wire_take(&rest, &part);
        return put_value(w, field->message->numbered.items[1], &part);
    }
    if (field->message)
        return put_message(w, field->message, record->bytes);
    put_scalar(w->out, field, record, false);
    return true;
}

/* The value of the reader's field, which is the default if it has no records. */
static bool put_field(struct writing *w, struct tidy_reader *reader)
{
    const struct proto_field *field = reader->field;
    struct wire_record record;
    if (!field->repeated)
        return put_value(w, field,
                         tidy_next_value(reader, &record) ? &record : &(struct wire_record){0});
    buf_put_byte(w->out, proto_is_map(field) ? '{' : '[');
    for (size_t i = 0; tidy_next_value(reader, &record); i++) {
        if (i > 0)
            buf_put_byte(w->out, ',');
        if (!put_value(w, field, &record)) {
            proto_trail_add_index(&w->trail, i);
            return false;
        }
    }
    buf_put_byte(w->out, proto_is_map(field) ? '}' : ']');
    return count_cell(w);
}

static bool put_member(struct writing *w, struct tidy_reader *reader)
{
    const struct proto_field *field = reader->field;
    buf_put_text(w->out, w->out->data[w->out->size - 1] == '{' ? "\"" : ",\"");
    buf_put_text(w->out, field->key);
    buf_put_text(w->out, "\":");
    bool ok = field->required && reader->rest.size == 0
                  ? FAIL(w->err, ERROR_INVALID, "it is required, but missing")
                  : put_field(w, reader);
    if (!ok)
        proto_trail_add(&w->trail, field->key);
    return ok;
}

/* Fields that are absent but have a value go where their numbers put them. */
static bool put_object(struct writing *w, const struct proto_message *message, struct slice bytes)
{
    size_t base = w->present.size;
    buf_put_zeros(&w->present, message->always.count);
    struct tidy_reader reader = {.message = message, .rest = bytes};
    for (struct tidy_reader ahead = reader; tidy_next_field(&ahead);) {
        if (proto_is_always(ahead.field))
            w->present.data[base + ahead.field->always_index] = true;
    }
    buf_put_byte(w->out, '{');
    size_t next = 0;
    for (bool more = true; more;) {
        more = tidy_next_field(&reader);
        for (; next < (more ? reader.field->always_index : message->always.count); next++) {
            struct tidy_reader absent = {.message = message, .field = message->always.items[next]};
            if (!w->present.data[base + next] && !put_member(w, &absent))
                return false;
        }
        if (more && !put_member(w, &reader))
            return false;
    }
    buf_put_byte(w->out, '}');
    w->present.size = base;
    return true;
}

static bool put_time(struct writing *w, enum proto_special kind, struct slice bytes)
{
    struct proto_time time = {0};
    for (struct wire_record record; wire_next(&bytes, &record);) {
        if (record.type == WIRE_VARINT && record.number == 1)
            time.seconds = (int64_t)record.bits;
        if (record.type == WIRE_VARINT && record.number == 2)
            time.nanos = (int32_t)record.bits;
    }
    const char *problem = proto_time_problem(kind, time);
    if (problem)
        return FAIL(w->err, ERROR_INVALID, "%s", problem);
    buf_put_byte(w->out, '"');
    proto_time_put_text(kind, time, w->out);
    buf_put_byte(w->out, '"');
    return true;
}

static bool put_message(struct writing *w, const struct proto_message *message, struct slice bytes)
{
    struct tidy_reader reader = {.message = message, .rest = bytes};
    switch (message->special) {
    case SPECIAL_TIMESTAMP:
    case SPECIAL_DURATION:
        return put_time(w, message->special, bytes);
    case SPECIAL_WRAPPER:
    case SPECIAL_STRUCT:
    case SPECIAL_LIST:
        reader.field = message->numbered.items[0];
        return put_field(w, &reader);
    case SPECIAL_VALUE:
        if (tidy_next_field(&reader) && !reader.field->enumeration)
            return put_field(w, &reader);
        buf_put_text(w->out, "null");
        return true;
    default:
        return put_object(w, message, bytes);
    }
}

bool proto_to_json(const struct proto_message *message, const struct proto_field *only,
                   struct slice payload, size_t depth, struct buf *out, struct error *err)
{
    struct buf tidy = {0};
    struct writing w = {.out = out, .start = out->size, .err = err};
    real_prepare();
    bool ok = proto_tidy(message, payload, TIDY_AS_WRITTEN, depth, &tidy, err);
    struct tidy_reader reader = {.message = message, .rest = buf_slice(&tidy), .field = only};
    ok = ok && (only ? put_field(&w, &reader) : put_message(&w, message, reader.rest));
    if (!ok) {
        out->size = w.start;
        proto_trail_wrap(&w.trail, err);
    }
    buf_free(&tidy);
    buf_free(&w.present);
    return ok;
}

bool proto_from_json(const struct proto_message *message, const struct proto_field *only,
                     struct slice json, struct buf *out, struct error *err)
{
    struct arena arena = {0};
    struct proto_value *value;
    size_t before = out->size;
    bool ok = proto_value_of_json(json, &arena, &value, err) &&
              (only ? proto_build_field(only, value, true, out, err)
                    : proto_build_message(message, value, out, err));
    arena_free(&arena);
    if (!ok)
        out->size = before;
    return ok;
}
