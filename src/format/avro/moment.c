#include "format/avro/moment.h"

#include "format/json/real.h"
#include "format/json/temporal.h"

/* The spelling with no fraction and no zone. */
#define SECONDS_ONLY 0

static enum type text_type(const struct avro_annotation *annotation)
{
    return annotation->column == TYPE_LONG ? TYPE_TIMESTAMP : annotation->column;
}

bool moment_put(struct buf *out, const struct avro_annotation *annotation, int64_t value)
{
    int64_t per_second = (int64_t)REAL_TENS[annotation->decimals];
    int64_t fraction = (value % per_second + per_second) % per_second;
    int64_t whole = value / per_second - (value % per_second < 0);
    if (annotation->decimals > 0 && __builtin_mul_overflow(whole, 1000000, &whole))
        return false;
    uint8_t text[TEMPORAL_BYTES_MAX];
    const uint8_t *end = temporal_put(text, text_type(annotation), whole, SECONDS_ONLY);
    if (end == NULL)
        return false;
    buf_put_byte(out, '"');
    buf_put(out, text, (size_t)(end - text));
    if (annotation->decimals > 0)
        buf_printf(out, ".%0*lld", (int)annotation->decimals, (long long)fraction);
    bool in_utc =
        annotation->column == TYPE_TIMESTAMPTZ || annotation->meaning == MEANING_TIMESTAMPTZ_NS;
    buf_put_text(out, in_utc ? "Z\"" : "\"");
    return true;
}

/* Sets the digits past the microseconds to 0, and returns what they were worth. */
static int64_t take_nanoseconds(char *text)
{
    char *point = strchr(text, '.');
    size_t digits = point ? strspn(point + 1, "0123456789") : 0;
    int64_t nanoseconds = 0;
    for (size_t place = 7; place <= MIN(digits, 9); place++) {
        nanoseconds += (point[place] - '0') * (int64_t)REAL_TENS[9 - place];
        point[place] = '0';
    }
    return nanoseconds;
}

bool moment_read(struct slice text, const struct avro_annotation *annotation, int64_t *out)
{
    char copy[TEMPORAL_BYTES_MAX + 1] = {0};
    if (text.size > TEMPORAL_BYTES_MAX)
        return false;
    memcpy(copy, text.data, text.size);
    int64_t nanoseconds = annotation->decimals == 9 ? take_nanoseconds(copy) : 0;
    int64_t value;
    uint32_t spelling;
    if (!temporal_read(text_type(annotation), slice_of(copy, text.size), &value, &spelling))
        return false;
    if (annotation->decimals == 9) {
        __extension__ __int128 wide = (__int128)value * 1000 + nanoseconds;
        *out = (int64_t)wide;
        return *out == wide;
    }
    *out = annotation->decimals == 3 ? value / 1000 : value;
    return annotation->decimals != 3 || value % 1000 == 0;
}
