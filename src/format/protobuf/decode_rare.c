#include "format/protobuf/codec.h"
#include "format/protobuf/decimal.h"
#include "format/protobuf/json.h"
#include "format/typed/free_form.h"

#define KEYS_COMPARED_IN_PAIRS 16
#define PATCH_BYTES_FREE 64

bool proto_fail_too_large(struct proto_codec *codec)
{
    return FAIL(codec->err, ERROR_TOO_LARGE, "a record may fill %d cells, and grow to %zu bytes",
                PAYLOAD_CELLS_MAX, PROTO_ROW_BYTES_MAX);
}

void proto_add_note(struct proto_codec *codec, uint64_t ordinal)
{
    codec->exact &= codec->layout.size + codec->script.size <= PROTO_LAYOUT_BYTES_MAX;
    if (codec->exact) {
        buf_put_varint(&codec->layout, ordinal);
        buf_put_varint(&codec->layout, codec->script.size);
        buf_put_slice(&codec->layout, buf_slice(&codec->script));
    }
    codec->script.size = 0;
}

void proto_note_message(struct proto_codec *codec, const struct plan *plan, uint64_t ordinal,
                        struct slice message)
{
    const struct step *previous = NULL;
    struct wire_record record;
    for (struct slice before = message; codec->exact && wire_next(&message, &record);
         before = message) {
        const struct step *step = plan_find(plan, wire_tag(record.number, record.type));
        if (step == NULL) {
            buf_put_byte(&codec->script, SCRIPT_UNKNOWN);
            buf_put_varint(&codec->script, before.size - message.size);
            buf_put(&codec->script, before.data, before.size - message.size);
        } else if (step != previous) {
            bool packed = record.type != step->field->wire;
            buf_put_varint(&codec->script, SCRIPT_FIRST_FIELD + 2 * step->field->index +
                                               (packed != step->field->packed));
        }
        previous = step;
    }
    proto_add_note(codec, ordinal);
}

/* Whether the rebuilt bytes are the message, at least after a few patches. */
static bool note_patches(struct proto_codec *codec, uint64_t ordinal, struct slice message)
{
    const uint8_t *rebuilt = codec->rebuilt.data;
    if (codec->rebuilt.size != message.size)
        return false;
    for (size_t done = 0, start = 0; start < message.size; start++) {
        size_t end = start;
        while (end < message.size && rebuilt[end] != message.data[end])
            end++;
        if (end == start)
            continue;
        buf_put_varint(&codec->script, start - done);
        buf_put_varint(&codec->script, end - start);
        buf_put(&codec->script, message.data + start, end - start);
        done = start = end;
    }
    bool few = codec->script.size <= PATCH_BYTES_FREE + message.size / 4;
    if (few)
        proto_add_note(codec, ordinal);
    codec->script.size = 0;
    return few;
}

bool proto_append_json(struct proto_codec *codec, const struct plan *plan, const struct step *step,
                       struct slice bytes)
{
    const struct proto_field *only = step->shape == SHAPE_TEXT ? step->field : NULL;
    const struct proto_message *message =
        step->shape == SHAPE_TEXT ? plan->message : step->field->message;
    struct column *column = step->value.column;
    codec->text.size = codec->rebuilt.size = 0;
    if (!proto_to_json(message, only, bytes, plan->depth + !only, &codec->text, codec->err))
        return false;
    if ((codec->spelled += codec->text.size) > PROTO_ROW_BYTES_MAX)
        return proto_fail_too_large(codec);
    struct slice json = buf_slice(&codec->text);
    if (!free_form_put(column, json))
        json = free_form_get(column, column->length - 1, &codec->text);
    struct error ignored;
    uint64_t ordinal = only ? 0 : codec->ordinal++;
    bool same = codec->exact && json.data &&
                proto_from_json(message, only, json, &codec->rebuilt, &ignored) &&
                (slice_equal(buf_slice(&codec->rebuilt), bytes) ||
                 (!only && note_patches(codec, ordinal, bytes)));
    codec->exact &= same;
    return true;
}

bool proto_append_decimal(struct proto_codec *codec, const struct step *step, struct slice message)
{
    int128 value;
    uint64_t ordinal = codec->ordinal++;
    if (!proto_decimal_read(message, step->precision, step->scale, &value, &codec->script,
                            &codec->exact, codec->err))
        return false;
    if (codec->script.size > 0)
        proto_add_note(codec, ordinal);
    column_append_fixed(step->value.column, &value);
    return true;
}

static struct slice key_at(const struct column *keys, size_t slot)
{
    if (keys->field->type == TYPE_BOOLEAN)
        return column_boolean(keys, slot) ? SLICE_LITERAL("1") : SLICE_LITERAL("0");
    return keys->width > 0 ? slice_of(column_fixed(keys, slot), keys->width)
                           : column_slice(keys, slot);
}

static int compare_keys(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

bool proto_has_repeated_key(struct proto_codec *codec, const struct column *keys, size_t start)
{
    codec->keys.count = 0;
    for (size_t slot = start; slot < keys->length; slot++)
        VEC_PUSH(&codec->keys, key_at(keys, slot));
    bool sorted = codec->keys.count > KEYS_COMPARED_IN_PAIRS;
    if (sorted)
        VEC_SORT(&codec->keys, compare_keys);
    for (size_t i = 1; i < codec->keys.count; i++) {
        for (size_t j = sorted ? i - 1 : 0; j < i; j++) {
            if (slice_equal(codec->keys.items[i], codec->keys.items[j]))
                return true;
        }
    }
    return false;
}
