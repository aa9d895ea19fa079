#include "base/text.h"
#include "base/utf8.h"
#include "format/avro/decimal.h"
#include "format/avro/from_json.h"
#include "format/avro/moment.h"
#include "format/avro/uuid_text.h"
#include "format/json/escape.h"
#include "format/json/number.h"
#include "format/json/walk.h"

#include <math.h>
#include <stdio.h>

#define SHOWN_BYTES_MAX 60
#define LONG_DIGITS_MAX 19

/* A value that is no object, array or null. */
struct scalar {
    struct slice text;
    bool quoted;
};

bool importer_refuse(struct importer *importer, const uint8_t *at, const char *wanted)
{
    if (*at == '{' || *at == '[')
        return fault_set(&importer->fault, ERROR_INVALID, "expected %s, not %s", wanted,
                         *at == '{' ? "an object" : "an array");
    struct slice token = slice_of(at, (size_t)(walk_value(at) - at));
    struct slice shown = utf8_truncate(token, SHOWN_BYTES_MAX);
    return fault_set(&importer->fault, ERROR_INVALID, "expected %s, not %.*s%s", wanted,
                     SLICE_PRINT(shown), shown.size < token.size ? "..." : "");
}

struct slice importer_text(struct importer *importer, const uint8_t *at)
{
    importer->text.size = 0;
    if (*at == '"')
        escape_read_string(at, &importer->text);
    else
        buf_put(&importer->text, at, (size_t)(walk_value(at) - at));
    importer->budget -= MIN(importer->budget, importer->text.size / 16);
    buf_text(&importer->text);
    return buf_slice(&importer->text);
}

static bool is_word(struct slice text, const char *word)
{
    return slice_equal(text, slice_of_text(word));
}

/* Takes 1e3 and 5.0 too, unless branches are being told apart. */
static bool read_integer(struct slice text, bool strict, int64_t *out)
{
    if (text_parse_integer(text, out))
        return true;
    struct decimal whole;
    if (strict || !decimal_read(text, LONG_DIGITS_MAX, 0, &whole) || whole.size > sizeof *out)
        return false;
    uint64_t value = whole.bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < whole.size; i++)
        value = value << 8 | whole.bytes[i];
    *out = (int64_t)value;
    return true;
}

static bool put_integer(struct importer *importer, const struct avro_type *type,
                        struct scalar scalar)
{
    int64_t value;
    bool ok =
        (type->annotation && scalar.quoted && moment_read(scalar.text, type->annotation, &value)) ||
        ((!scalar.quoted || !importer->strict) &&
         read_integer(scalar.text, importer->strict, &value));
    if (!ok || (type->kind == AVRO_INT && value != (int32_t)value))
        return false;
    buf_put_zigzag(importer->out->buf, value);
    return true;
}

/* Among branches, a float is for a number that it gives back, and neither is for an integer. */
static bool read_real(struct scalar scalar, bool single, bool strict, double *out)
{
    bool negative = is_word(scalar.text, "-Infinity");
    if (negative || is_word(scalar.text, "Infinity") || is_word(scalar.text, "NaN")) {
        *out = negative ? -INFINITY : scalar.text.data[0] == 'I' ? INFINITY : NAN;
        return true;
    }
    struct number number;
    struct number_real real;
    if (!number_read(scalar.text.data, &number) || number.text.size != scalar.text.size ||
        !number_to_real(&number, single, &real))
        return false;
    *out = real.value;
    return !strict || (!scalar.quoted && !number_is_integer(&number) && (!single || real.shortest));
}

static bool put_real(struct importer *importer, bool single, struct scalar scalar)
{
    double value;
    if (!read_real(scalar, single, importer->strict, &value))
        return false;
    if (single)
        buf_put(importer->out->buf, &(float){(float)value}, sizeof(float));
    else
        buf_put(importer->out->buf, &value, sizeof value);
    return true;
}

static bool put_string(struct importer *importer, const struct avro_type *type,
                       struct scalar scalar)
{
    uint8_t bytes[16];
    int spelling;
    if (type->logical == LOGICAL_UUID && !importer->replaying &&
        !uuid_text_read(scalar.text, bytes, &spelling))
        return false;
    buf_put_sized(importer->out->buf, scalar.text);
    return scalar.quoted || !importer->strict;
}

static bool put_bytes(struct importer *importer, const struct avro_type *type, struct scalar scalar)
{
    if (type->logical == LOGICAL_DECIMAL || type->logical == LOGICAL_BIG_DECIMAL) {
        bool usually_quoted = type->precision == 0 || type->precision > DECIMAL_PRECISION_MAX;
        return (!importer->strict || scalar.quoted == usually_quoted) &&
               output_decimal_text(importer->out, type, scalar.text);
    }
    int spelling;
    if (type->logical == LOGICAL_UUID)
        return uuid_text_read(scalar.text, buf_extend(importer->out->buf, 16), &spelling);
    importer->bytes.size = 0;
    if (!scalar.quoted || !text_parse_base64(scalar.text, &importer->bytes))
        return false;
    if (type->kind == AVRO_BYTES)
        buf_put_zigzag(importer->out->buf, (int64_t)importer->bytes.size);
    buf_put_slice(importer->out->buf, buf_slice(&importer->bytes));
    return type->kind == AVRO_BYTES || importer->bytes.size == type->size;
}

static bool put_kind(struct importer *importer, const struct avro_type *type, struct scalar scalar)
{
    const struct avro_member *symbol;
    switch (type->kind) {
    case AVRO_BOOLEAN:
        buf_put_byte(importer->out->buf, is_word(scalar.text, "true"));
        return (is_word(scalar.text, "true") || is_word(scalar.text, "false")) &&
               (!scalar.quoted || !importer->strict);
    case AVRO_INT:
    case AVRO_LONG:
        return put_integer(importer, type, scalar);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return put_real(importer, type->kind == AVRO_FLOAT, scalar);
    case AVRO_STRING:
        return put_string(importer, type, scalar);
    case AVRO_ENUM:
        symbol = avro_member_find(type, scalar.text);
        if (symbol)
            buf_put_zigzag(importer->out->buf, symbol - type->members);
        return symbol && (scalar.quoted || !importer->strict);
    case AVRO_BYTES:
    case AVRO_FIXED:
        return put_bytes(importer, type, scalar);
    default:
        return false;
    }
}

static bool refuse(struct importer *importer, const struct avro_type *type, const uint8_t *at)
{
    char wanted[128];
    if (type->precision > 0)
        snprintf(wanted, sizeof wanted, "a decimal(%u, %u)", type->precision, type->scale);
    else if (type->annotation && type->logical != LOGICAL_WKB)
        snprintf(wanted, sizeof wanted, "a %s", type->annotation->name);
    else if (type->kind == AVRO_ENUM)
        snprintf(wanted, sizeof wanted, "a symbol of %s", type->full_name);
    else if (type->kind == AVRO_FIXED)
        snprintf(wanted, sizeof wanted, "%u bytes in base64", type->size);
    else if (type->kind == AVRO_BYTES)
        snprintf(wanted, sizeof wanted, "bytes in base64");
    else
        snprintf(wanted, sizeof wanted, "%s%s",
                 type->kind == AVRO_NULL  ? ""
                 : type->kind == AVRO_INT ? "an "
                                          : "a ",
                 type->name);
    return importer_refuse(importer, at, wanted);
}

bool importer_put_scalar(struct importer *importer, const struct avro_type *type, const uint8_t *at)
{
    if (*at == '{' || *at == '[' || *at == 'n')
        return (*at == 'n' && type->kind == AVRO_NULL) || refuse(importer, type, at);
    struct scalar scalar = {.text = importer_text(importer, at), .quoted = *at == '"'};
    return put_kind(importer, type, scalar) || refuse(importer, type, at);
}
