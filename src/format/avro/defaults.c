#include "format/avro/defaults.h"

#include "base/utf8.h"

#define SHOWN_BYTES_MAX 60

struct filler {
    struct buf *out;
    size_t budget;
    size_t depth;
    bool checking; /* as Java does; the output is not wanted */
};

static bool put_value(struct filler *filler, const struct avro_type *type, const json_t *value);

bool avro_default_real(const json_t *value, double *out)
{
    if (!json_is_string(value)) {
        *out = json_number_value(value);
        return json_is_number(value);
    }
    const char *text = json_string_value(value);
    char *end;
    *out = strtod(text, &end);
    return end != text && *end == 0;
}

static bool spend(struct filler *filler, size_t amount)
{
    filler->budget -= MIN(filler->budget, amount);
    return filler->budget > 0 && filler->out->size <= AVRO_ROW_BYTES_MAX;
}

/* Each character stands for one byte. */
static bool put_bytes(struct filler *filler, const struct avro_type *type, struct slice text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += (text.data[i] & 0xc0) != 0x80;
    if (type->kind == AVRO_BYTES)
        buf_put_zigzag(filler->out, (int64_t)count);
    else if (count != type->size)
        return false;
    while (text.size > 0) {
        uint32_t code_point;
        text = slice_from(text, utf8_decode(text, &code_point));
        if (code_point > UINT8_MAX)
            return false;
        buf_put_byte(filler->out, (uint8_t)code_point);
    }
    return true;
}

static bool put_text(struct filler *filler, const struct avro_type *type, struct slice text)
{
    if (text.data == NULL || filler->checking)
        return text.data != NULL;
    if (!spend(filler, text.size / 64))
        return false;
    if (type->kind == AVRO_STRING) {
        buf_put_sized(filler->out, text);
        return true;
    }
    if (type->kind != AVRO_ENUM)
        return put_bytes(filler, type, text);
    const struct avro_member *symbol = avro_member_find(type, text);
    if (symbol)
        buf_put_zigzag(filler->out, symbol - type->members);
    return symbol != NULL;
}

static bool put_real(struct filler *filler, const struct avro_type *type, const json_t *value)
{
    double real;
    if ((json_is_string(value) && filler->depth > 1) || !avro_default_real(value, &real))
        return false;
    if (type->kind == AVRO_FLOAT)
        buf_put(filler->out, &(float){(float)real}, sizeof(float));
    else
        buf_put(filler->out, &real, sizeof real);
    return true;
}

static bool put_record(struct filler *filler, const struct avro_type *type, const json_t *value)
{
    bool ok = json_is_object(value);
    for (size_t i = 0; ok && i < type->member_count; i++) {
        const struct avro_member *field = &type->members[i];
        const json_t *given = json_object_get(value, (const char *)field->name.data);
        bool is_real = field->type->kind == AVRO_FLOAT || field->type->kind == AVRO_DOUBLE;
        size_t depth = filler->depth;
        if (given == NULL && is_real)
            filler->depth = 0; /* a field's own default may be a string */
        ok = spend(filler, field->name.size / 64) &&
             put_value(filler, field->type, given ? given : field->default_value);
        filler->depth = depth;
    }
    return ok;
}

static bool put_items(struct filler *filler, const struct avro_type *type, const json_t *value)
{
    bool is_map = type->kind == AVRO_MAP;
    if (is_map ? !json_is_object(value) : !json_is_array(value))
        return false;
    size_t count = is_map ? json_object_size(value) : json_array_size(value);
    if (count > 0)
        buf_put_zigzag(filler->out, (int64_t)count);
    void *entry = json_object_iter((json_t *)value);
    for (size_t i = 0; i < count; i++) {
        if (is_map && !put_text(filler, &(struct avro_type){.kind = AVRO_STRING},
                                slice_of_text(json_object_iter_key(entry))))
            return false;
        if (!put_value(filler, type->item,
                       is_map ? json_object_iter_value(entry) : json_array_get(value, i)))
            return false;
        entry = json_object_iter_next((json_t *)value, entry);
    }
    buf_put_byte(filler->out, 0);
    return true;
}

static bool put_union(struct filler *filler, const struct avro_type *type, const json_t *value)
{
    size_t start = filler->out->size;
    for (size_t i = 0; i < type->member_count && filler->budget > 0; i++) {
        buf_put_zigzag(filler->out, (int64_t)i);
        if (put_value(filler, type->members[i].type, value))
            return true;
        filler->out->size = start;
    }
    return false;
}

static bool put_kind(struct filler *filler, const struct avro_type *type, const json_t *value)
{
    json_int_t integer = json_integer_value(value);
    switch (type->kind) {
    case AVRO_NULL:
        return json_is_null(value);
    case AVRO_BOOLEAN:
        buf_put_byte(filler->out, json_is_true(value));
        return json_is_boolean(value);
    case AVRO_INT:
    case AVRO_LONG:
        buf_put_zigzag(filler->out, integer);
        return json_is_integer(value) && (type->kind == AVRO_LONG || integer == (int32_t)integer);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return put_real(filler, type, value);
    case AVRO_RECORD:
        return put_record(filler, type, value);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return put_items(filler, type, value);
    case AVRO_UNION:
        return put_union(filler, type, value);
    default:
        return put_text(filler, type, avro_text_of(value));
    }
}

static bool put_value(struct filler *filler, const struct avro_type *type, const json_t *value)
{
    if (!spend(filler, 1) || value == NULL || filler->depth >= AVRO_TYPE_DEPTH_MAX)
        return false;
    filler->depth++;
    bool ok = put_kind(filler, type, value);
    filler->depth--;
    return ok;
}

static bool fill(const struct avro_member *field, bool checking, size_t *budget, struct buf *out)
{
    struct filler filler = {.out = out, .budget = *budget, .checking = checking};
    size_t start = out->size;
    bool ok = put_value(&filler, field->type, field->default_value);
    *budget = filler.budget;
    if (!ok)
        out->size = start;
    return ok;
}

bool avro_default_put(const struct avro_member *field, size_t *budget, struct buf *out)
{
    return fill(field, false, budget, out);
}

bool avro_default_check(const struct avro_member *field, size_t *budget, struct error *err)
{
    struct buf scratch = {0};
    bool ok = fill(field, true, budget, &scratch);
    if (!ok && *budget == 0) {
        error_set(err, ERROR_INVALID, "a schema's defaults may hold %d values in all",
                  AVRO_DEFAULT_VALUES_MAX);
    } else if (!ok) {
        jansson_put(&scratch, json_deep_copy(field->default_value));
        struct slice shown = utf8_truncate(buf_slice(&scratch), SHOWN_BYTES_MAX);
        error_set(err, ERROR_INVALID, "the default %.*s%s is not of the type %s",
                  SLICE_PRINT(shown), shown.size < scratch.size ? "..." : "",
                  field->type->full_name);
        if (json_is_null(field->default_value))
            error_hint(err, "a field that may be null has a type such as [\"null\", \"string\"]");
    }
    buf_free(&scratch);
    return ok;
}
