#include "format/protobuf/scalar.h"

#include "base/text.h"
#include "base/utf8.h"
#include "format/json/escape.h"
#include "format/json/temporal.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

bool proto_parse_digits(struct slice text, bool any_base, uint64_t *out)
{
    uint64_t base = 10;
    if (any_base && text.size > 1 && text.data[0] == '0') {
        base = (text.data[1] | 0x20) == 'x' ? 16 : 8;
        text = slice_from(text, base == 16 ? 2 : 1);
    }
    *out = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t digit = ESCAPE_HEX[text.data[i]];
        if (digit == 0 || (digit & 15U) >= base || __builtin_mul_overflow(*out, base, out) ||
            __builtin_add_overflow(*out, digit & 15U, out))
            return false;
    }
    return text.size > 0;
}

static bool parse_real(struct slice text, bool json, bool single, double *out)
{
    const char *start = (const char *)text.data;
    const char *magnitude = start + (start[0] == '-');
    if (strcasecmp(magnitude, "inf") == 0 || strcasecmp(magnitude, "infinity") == 0 ||
        strcasecmp(magnitude, "nan") == 0) {
        *out = tolower((uint8_t)magnitude[0]) == 'n' ? NAN : start[0] == '-' ? -INFINITY : INFINITY;
        return true;
    }
    uint64_t whole;
    if (!json && proto_parse_digits(slice_of_text(magnitude), true, &whole)) {
        *out = start[0] == '-' ? -(double)whole : (double)whole;
        return true;
    }
    size_t size = text.size - (!json && text.size > 1 && (text.data[text.size - 1] | 0x20) == 'f');
    char *end;
    *out = single ? strtof(start, &end) : strtod(start, &end);
    return size > 0 && strspn(start, "0123456789+-.eE") == size && end == start + size &&
           (!json || isfinite(*out));
}

/* JSON may spell an integer as 10.0 or 1e3, as far as a double surely holds it. */
static bool parse_integer(const struct proto_type_info *type, struct slice text, bool json,
                          uint64_t *bits)
{
    bool negative = slice_starts_with(text, SLICE_LITERAL("-"));
    uint64_t magnitude;
    double real;
    if (!proto_parse_digits(slice_from(text, negative), !json, &magnitude)) {
        if (!json || !parse_real(text, true, false, &real) || real != trunc(real) ||
            fabs(real) >= 0x1p53)
            return false;
        magnitude = (uint64_t)fabs(real);
    }
    uint64_t most = UINT64_MAX >> (64 - type->integer_bits + type->is_signed);
    if (magnitude > (!negative ? most : type->is_signed ? most + 1 : 0))
        return false;
    *bits = negative ? 0 - magnitude : magnitude;
    if (type->zigzag)
        *bits = zigzag_encode((int64_t)*bits);
    if (type->wire == WIRE_FIXED32)
        *bits = (uint32_t)*bits;
    return true;
}

static bool parse_bits(const struct proto_field *field, struct slice text, bool json,
                       uint64_t *bits)
{
    const char *word = (const char *)text.data;
    if (field->enumeration) {
        const struct proto_constant *constant = proto_find_name(&field->enumeration->names, text);
        if (constant) {
            *bits = (uint64_t)constant->number;
            return true;
        }
    }
    if (PROTO_TYPES[field->type].integer_bits > 0)
        return parse_integer(&PROTO_TYPES[field->type], text, json, bits);
    if (field->type == PROTO_BOOL) {
        *bits = strcasecmp(word, "true") == 0;
        return *bits || strcasecmp(word, "false") == 0;
    }
    double real;
    if (!parse_real(text, json, field->type == PROTO_FLOAT, &real))
        return false;
    float single = (float)real;
    *bits = field->type == PROTO_FLOAT ? load_le32(&single) : load_le64(&real);
    return true;
}

static bool parse_bytes(const struct proto_field *field, const struct proto_value *value, bool json,
                        struct buf *out)
{
    if (json && field->type == PROTO_BYTES)
        return value->kind == VALUE_STRING && text_parse_base64(value->text, out);
    buf_put_slice(out, value->text);
    return json ||
           (value->kind == VALUE_STRING && (field->type == PROTO_BYTES || utf8_valid(value->text)));
}

bool proto_scalar_parse(const struct proto_field *field, const struct proto_value *value, bool json,
                        uint64_t *bits, struct buf *bytes, struct error *err)
{
    static const char *const KINDS[] = {"null", "", "a string", "an object", "a list"};
    bool has_text = value->kind == VALUE_WORD || value->kind == VALUE_STRING;
    *bits = 0;
    if (has_text && (field->wire == WIRE_BYTES ? parse_bytes(field, value, json, bytes)
                                               : (json || value->kind == VALUE_WORD) &&
                                                     parse_bits(field, value->text, json, bits)))
        return true;
    const char *type = field->enumeration ? field->type_name : PROTO_TYPES[field->type].name;
    const char *form = json && field->type == PROTO_BYTES ? " in base64" : "";
    if (!has_text || !utf8_valid(value->text))
        return FAIL(err, ERROR_INVALID, "expected %s%s, but found %s%s", type, form,
                    KINDS[value->kind], has_text ? " that is not UTF-8" : "");
    const char *quote = value->kind == VALUE_STRING ? "\"" : "";
    struct slice shown = utf8_truncate(value->text, 60);
    return FAIL(err, ERROR_INVALID, "expected %s%s, but found %s%.*s%s", type, form, quote,
                SLICE_PRINT(shown), quote);
}

/* With as many digits as protoc gives it. */
static void put_real(double value, bool single, struct buf *out)
{
    char text[32];
    snprintf(text, sizeof text, "%.*g", single ? 6 : 15, value);
    if ((single ? strtof(text, NULL) : strtod(text, NULL)) != value)
        snprintf(text, sizeof text, "%.*g", single ? 9 : 17, value);
    buf_put_text(out, isnan(value) ? "nan" : text);
}

void proto_scalar_put_text(const struct proto_field *field, uint64_t bits, struct buf *out)
{
    const struct proto_type_info *type = &PROTO_TYPES[field->type];
    const struct proto_constant *constant =
        field->enumeration ? proto_find_constant(field->enumeration, (int32_t)bits) : NULL;
    if (constant)
        buf_put(out, constant->node.name, constant->name_size);
    else if (field->type == PROTO_BOOL)
        buf_put_text(out, bits ? "true" : "false");
    else if (type->integer_bits == 0)
        put_real(proto_scalar_real(field->type, bits), field->type == PROTO_FLOAT, out);
    else if (!type->is_signed)
        buf_printf(out, "%" PRIu64, bits);
    else
        buf_printf(out, "%" PRId64,
                   type->zigzag               ? zigzag_decode(bits)
                   : type->integer_bits == 32 ? (int32_t)bits
                                              : (int64_t)bits);
}

/* Copies `text` without its fraction of a second, which goes to `*nanos`. */
static bool split_fraction(struct slice text, char rest[TEMPORAL_BYTES_MAX], int32_t *nanos)
{
    size_t size = 0;
    int32_t weight = 0;
    *nanos = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '.' && weight == 0) {
            for (weight = NANOS_PER_SECOND; i + 1 < text.size && isdigit(text.data[i + 1]); i++) {
                if ((weight /= 10) == 0)
                    return false;
                *nanos += (text.data[i + 1] - '0') * weight;
            }
        } else if (size + 1 < TEMPORAL_BYTES_MAX && text.data[i] != '.' && text.data[i] != 0) {
            rest[size++] = (char)text.data[i];
        } else {
            return false;
        }
    }
    rest[size] = '\0';
    return size > 0 && weight != NANOS_PER_SECOND;
}

bool proto_time_parse(enum proto_special kind, struct slice text, struct proto_time *out)
{
    char whole[TEMPORAL_BYTES_MAX];
    if (!split_fraction(text, whole, &out->nanos))
        return false;
    size_t size = strlen(whole);
    if (kind == SPECIAL_DURATION) {
        out->nanos = whole[0] == '-' ? -out->nanos : out->nanos;
        return text.data[text.size - 1] == 's' &&
               text_parse_integer(slice_of(whole, size - 1), &out->seconds);
    }
    int64_t micros;
    uint32_t spelling;
    if (!temporal_read(TYPE_TIMESTAMPTZ, slice_of(whole, size), &micros, &spelling))
        return false;
    out->seconds = micros / 1000000;
    return true;
}

void proto_time_put_text(enum proto_special kind, struct proto_time time, struct buf *out)
{
    if (kind == SPECIAL_DURATION) {
        buf_printf(out, "%s%" PRId64, time.seconds < 0 || time.nanos < 0 ? "-" : "",
                   time.seconds < 0 ? -time.seconds : time.seconds);
    } else {
        struct tm parts;
        gmtime_r(&(time_t){time.seconds}, &parts);
        buf_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d", parts.tm_year + 1900, parts.tm_mon + 1,
                   parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
    }
    int fraction = abs(time.nanos);
    int digits = 9;
    for (; digits > 0 && fraction % 1000 == 0; digits -= 3)
        fraction /= 1000;
    if (digits > 0)
        buf_printf(out, ".%0*d", digits, fraction);
    buf_put_byte(out, kind == SPECIAL_DURATION ? 's' : 'Z');
}

void proto_time_put_records(struct proto_time time, struct buf *out)
{
    if (time.seconds != 0)
        wire_put_number(out, 1, WIRE_VARINT, (uint64_t)time.seconds);
    if (time.nanos != 0)
        wire_put_number(out, 2, WIRE_VARINT, (uint64_t)(int64_t)time.nanos);
}
