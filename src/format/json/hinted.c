/* Spellings, which layouts store:
 *
 *   decimal    the least number of decimals, plus DECIMAL_QUOTED
 *   uuid       UUID_UPPER and UUID_BARE
 *   temporal   see temporal.c; or EPOCH_NUMBER: milliseconds, or nanoseconds for those types */
#include "format/json/hinted.h"

#include "format/json/escape.h"
#include "format/json/temporal.h"

#define UUID_UPPER 1U
#define UUID_BARE 2U                                          /* no hyphens */
#define UUID_HYPHENS (1U << 4 | 1U << 6 | 1U << 8 | 1U << 10) /* the bytes that follow one */
#define EPOCH_NUMBER (1U << 24)

static bool is_timestamp(enum type type)
{
    return type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMPTZ || type_is_nanos(type);
}

/* Fails if a digit other than 0 falls outside the precision or the scale. */
static bool unscaled_of(const struct field *field, const struct number *number, uint128 *out)
{
    struct slice digits = slice_part(number->text, number->negative,
                                     number->text.size - number->negative - number->exponent_size);
    /* The power of ten of each digit in turn, in the unscaled value. */
    int64_t power =
        (int64_t)digits.size - (number->decimals > 0) - 1 + number->decimal.exponent + field->scale;
    uint128 value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        if (digits.data[i] == '.')
            continue;
        unsigned digit = digits.data[i] & 15U;
        if (digit != 0 && (power < 0 || power >= field->precision))
            return false;
        if (power-- >= 0)
            value = value * 10 + digit;
    }
    for (; value != 0 && power >= 0; power--)
        value *= 10;
    *out = value;
    return true;
}

static bool read_decimal(const struct field *field, const struct number *number, uint32_t quoted,
                         struct hinted *out)
{
    uint128 value;
    if (!unscaled_of(field, number, &value))
        return false;
    out->odd = number->exponent_size > 0 || number->decimals > NUMBER_DECIMALS_MAX ||
               (number->negative && value == 0);
    uint32_t decimals = out->spelling & NUMBER_DECIMALS_MAX;
    if (!number_has_decimals(number, decimals))
        decimals = number_has_decimals(number, 0) ? 0 : number->decimals;
    out->spelling = decimals | quoted;
    value = number->negative ? 0 - value : value;
    memcpy(out->value, &value, sizeof value);
    return true;
}

static uint8_t *put_decimal(uint8_t *to, const struct field *field, const uint8_t *bytes,
                            uint32_t spelling)
{
    uint128 value;
    memcpy(&value, bytes, sizeof value);
    if (value >> 127) {
        *to++ = '-';
        value = 0 - value;
    }
    uint8_t backwards[DECIMAL_PRECISION_MAX + 2];
    memset(backwards, '0', sizeof backwards);
    size_t count = 0;
    for (; value > UINT64_MAX; value /= 10)
        backwards[count++] = (uint8_t)('0' + value % 10);
    for (uint64_t rest = (uint64_t)value; rest > 0; rest /= 10)
        backwards[count++] = (uint8_t)('0' + rest % 10);
    size_t scale = MIN(field->scale, DECIMAL_PRECISION_MAX);
    for (size_t i = MAX(count, scale + 1); i > scale; i--)
        *to++ = backwards[i - 1];
    size_t needed = scale;
    while (needed > 0 && backwards[scale - needed] == '0')
        needed--;
    size_t decimals = MAX(needed, spelling & NUMBER_DECIMALS_MAX);
    if (decimals > 0)
        *to++ = '.';
    for (size_t i = 1; i <= decimals; i++)
        *to++ = i <= scale ? backwards[scale - i] : '0';
    return to;
}

static bool read_uuid(struct slice text, struct hinted *out)
{
    if (text.size != 32 && text.size != 36)
        return false;
    unsigned hyphens = text.size == 36 ? UUID_HYPHENS : 0;
    unsigned kinds = 0;
    bool valid = true;
    const uint8_t *at = text.data;
    for (size_t i = 0; i < 16; i++, at += 2) {
        if (hyphens >> i & 1)
            valid &= *at++ == '-';
        unsigned high = ESCAPE_HEX[at[0]];
        unsigned low = ESCAPE_HEX[at[1]];
        valid &= (high != 0) & (low != 0);
        kinds |= high | low;
        out->value[i] = (uint8_t)(high << 4 | (low & 15));
    }
    out->odd = (kinds & HEX_UPPER) && (kinds & HEX_LOWER);
    out->spelling = (kinds & HEX_UPPER ? UUID_UPPER : 0) | (hyphens ? 0 : UUID_BARE);
    return valid;
}

static uint8_t *put_uuid(uint8_t *to, const uint8_t *value, uint32_t spelling)
{
    const char *hex = escape_hex_digits(spelling & UUID_UPPER);
    unsigned hyphens = spelling & UUID_BARE ? 0 : UUID_HYPHENS;
    for (size_t i = 0; i < 16; i++) {
        *to = '-';
        to += hyphens >> i & 1;
        *to++ = (uint8_t)hex[value[i] >> 4];
        *to++ = (uint8_t)hex[value[i] & 15];
    }
    return to;
}

bool hinted_read_string(const struct field *field, struct slice text, struct hinted *out)
{
    out->odd = false;
    if (field->type == TYPE_UUID)
        return read_uuid(text, out);
    if (field->type == TYPE_DECIMAL) {
        struct number number;
        return number_read(text.data, &number) && number.text.size == text.size &&
               read_decimal(field, &number, DECIMAL_QUOTED, out);
    }
    int64_t value;
    if ((field->type != TYPE_DATE && field->type != TYPE_TIME && !is_timestamp(field->type)) ||
        !temporal_read(field->type, text, &value, &out->spelling))
        return false;
    store_le64(out->value, (uint64_t)value);
    return true;
}

bool hinted_read_number(const struct field *field, const struct number *number, struct hinted *out)
{
    if (field->type == TYPE_DECIMAL)
        return read_decimal(field, number, 0, out);
    int64_t value;
    if (!number_to_long(number, &value))
        return false;
    if (type_is_nanos(field->type)) {
        out->spelling = EPOCH_NUMBER;
    } else if (is_timestamp(field->type) && temporal_in_range(value)) {
        value *= 1000;
        out->spelling = EPOCH_NUMBER;
    } else if (field->type != TYPE_LONG && (field->type != TYPE_INT || value != (int32_t)value)) {
        return false;
    }
    out->odd = number->negative && value == 0;
    store_le64(out->value, (uint64_t)value);
    return true;
}

uint8_t *hinted_put(uint8_t *to, const struct field *field, const uint8_t *value, uint32_t spelling)
{
    enum type type = field->type;
    if (type == TYPE_INT)
        return number_put_long(to, (int32_t)load_le32(value));
    if (type == TYPE_DECIMAL && (spelling & DECIMAL_QUOTED) == 0)
        return put_decimal(to, field, value, spelling);
    if (is_timestamp(type) && spelling == EPOCH_NUMBER)
        return number_put_long(to, (int64_t)load_le64(value) / (type_is_nanos(type) ? 1 : 1000));
    *to++ = '"';
    if (type == TYPE_DECIMAL)
        to = put_decimal(to, field, value, spelling);
    else if (type == TYPE_UUID)
        to = put_uuid(to, value, spelling);
    else if (type == TYPE_DATE)
        to = temporal_put(to, type, (int32_t)load_le32(value), spelling);
    else if (type == TYPE_TIME || is_timestamp(type))
        to = temporal_put(to, type, (int64_t)load_le64(value), spelling);
    else
        return NULL;
    if (to)
        *to++ = '"';
    return to;
}
