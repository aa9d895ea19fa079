/* A spelling's bits:
 *
 *   0-3   digits of the fraction, or NO_SECONDS or NO_TIME
 *   4-5   what parts date and time, as an index into SEPARATORS
 *   6-8   enum zone
 *   9     the offset has a minus sign
 *   10-   the offset in minutes */
#include "format/json/temporal.h"

#include "format/json/real.h"

#define MICROS_PER_SECOND INT64_C(1000000)
#define MICROS_PER_MINUTE (60 * MICROS_PER_SECOND)
#define MINUTES_PER_DAY 1440
#define MICROS_PER_DAY (MINUTES_PER_DAY * MICROS_PER_MINUTE)
#define DAY_MIN INT64_C(-719528)                 /* 0000-01-01 */
#define DAY_MAX INT64_C(2932896)                 /* 9999-12-31 */
#define DAYS_PER_ERA 146097                      /* 400 years */
#define DAYS_BEFORE_1970 (719468 + DAYS_PER_ERA) /* since 1 March of the year -400 */

enum {
    FRACTION_DIGITS_MAX = 9,
    NO_SECONDS,
    NO_TIME
};
enum zone {
    ZONE_NONE,
    ZONE_UPPER_Z,
    ZONE_LOWER_Z,
    ZONE_HOURS,
    ZONE_COMPACT,
    ZONE_COLON
};
static const char SEPARATORS[4] = "T t";

struct form {
    unsigned fraction;
    unsigned separator;
    enum zone zone;
    bool west;
    unsigned minutes;
    unsigned nanos; /* past the microsecond; part of the value, and not of the spelling */
};

/* Failure sticks. */
struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static bool take(struct cursor *c, char byte)
{
    bool found = c->at < c->end && *c->at == (uint8_t)byte;
    c->at += found;
    return found;
}

static void expect(struct cursor *c, char byte)
{
    c->failed |= !take(c, byte);
}

static bool at_digit(const struct cursor *c)
{
    return c->at < c->end && *c->at >= '0' && *c->at <= '9';
}

static inline unsigned take_pair(struct cursor *c, unsigned limit)
{
    if (c->end - c->at < 2) {
        c->failed = true;
        return 0;
    }
    unsigned tens = c->at[0] - (unsigned)'0';
    unsigned ones = c->at[1] - (unsigned)'0';
    c->at += 2;
    c->failed |= tens > 9 || ones > 9 || tens * 10 + ones >= limit;
    return (tens * 10 + ones) % 128;
}

/* Years are counted from March, which puts the leap day last. */
static int64_t read_date(struct cursor *c)
{
    static const uint8_t lengths[] = {0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    unsigned year = take_pair(c, 100) * 100;
    year += take_pair(c, 100);
    expect(c, '-');
    unsigned month = take_pair(c, 13);
    expect(c, '-');
    unsigned day = take_pair(c, 32);
    bool leap_month = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    c->failed = c->failed || day == 0 || day > lengths[month] + (unsigned)leap_month;
    unsigned years = year + 400 - (month <= 2);
    unsigned in_year = (153 * ((month + 9) % 12) + 2) / 5 + day;
    return (int64_t)(years * 365 + years / 4 - years / 100 + years / 400 + in_year) - 1 -
           DAYS_BEFORE_1970;
}

static int64_t read_time(struct cursor *c, struct form *form)
{
    int64_t minutes = (int64_t)take_pair(c, 24) * 60;
    expect(c, ':');
    minutes += take_pair(c, 60);
    if (!take(c, ':')) {
        form->fraction = NO_SECONDS;
        return minutes * MICROS_PER_MINUTE;
    }
    int64_t seconds = minutes * 60 + take_pair(c, 60);
    uint64_t nanos = 0;
    if (take(c, '.')) {
        for (; form->fraction < FRACTION_DIGITS_MAX && at_digit(c); form->fraction++)
            nanos = nanos * 10 + (*c->at++ & 15U);
        nanos *= REAL_TENS[FRACTION_DIGITS_MAX - form->fraction];
        c->failed |= form->fraction == 0;
        form->nanos = (unsigned)(nanos % 1000);
    }
    return seconds * MICROS_PER_SECOND + (int64_t)(nanos / 1000);
}

static void read_zone(struct cursor *c, struct form *form)
{
    form->zone = take(c, 'Z') ? ZONE_UPPER_Z : take(c, 'z') ? ZONE_LOWER_Z : ZONE_NONE;
    if (form->zone != ZONE_NONE || c->at == c->end)
        return;
    form->west = take(c, '-');
    if (!form->west)
        expect(c, '+');
    form->minutes = take_pair(c, 24) * 60;
    form->zone = c->at == c->end ? ZONE_HOURS : take(c, ':') ? ZONE_COLON : ZONE_COMPACT;
    if (form->zone != ZONE_HOURS)
        form->minutes += take_pair(c, 60);
}

static int64_t offset_of(const struct form *form)
{
    return (form->west ? -MICROS_PER_MINUTE : MICROS_PER_MINUTE) * form->minutes;
}

static int64_t read_timestamp(struct cursor *c, struct form *form)
{
    int64_t micros = read_date(c) * MICROS_PER_DAY;
    if (c->at == c->end) {
        form->fraction = NO_TIME;
        return micros;
    }
    while (SEPARATORS[form->separator] && !take(c, SEPARATORS[form->separator]))
        form->separator++;
    c->failed |= SEPARATORS[form->separator] == 0;
    micros += read_time(c, form);
    read_zone(c, form);
    return micros - offset_of(form);
}

bool temporal_read(enum type type, struct slice text, int64_t *value, uint32_t *spelling)
{
    struct cursor c = {text.data, text.data + text.size, false};
    struct form form = {0};
    if (type == TYPE_DATE)
        *value = read_date(&c);
    else
        *value = type == TYPE_TIME ? read_time(&c, &form) : read_timestamp(&c, &form);
    *spelling = form.fraction | form.separator << 4 | form.zone << 6 | (unsigned)form.west << 9 |
                form.minutes << 10;
    __int128 nanos = (__int128)*value * 1000 + form.nanos;
    if (type_is_nanos(type))
        *value = (int64_t)nanos;
    return !c.failed && c.at == c.end && (type_is_nanos(type) ? *value == nanos : form.nanos == 0);
}

bool temporal_in_range(int64_t milliseconds)
{
    int64_t per_day = MICROS_PER_DAY / 1000;
    return milliseconds >= DAY_MIN * per_day && milliseconds < (DAY_MAX + 1) * per_day;
}

static uint8_t *put_pair(uint8_t *to, unsigned value)
{
    to[0] = (uint8_t)('0' + value / 10);
    to[1] = (uint8_t)('0' + value % 10);
    return to + 2;
}

static uint8_t *put_after(uint8_t *to, char mark, unsigned value)
{
    *to = (uint8_t)mark;
    return put_pair(to + 1, value);
}

static uint8_t *put_date(uint8_t *to, int64_t days)
{
    if (days < DAY_MIN || days > DAY_MAX)
        return NULL;
    unsigned era = (unsigned)(days + DAYS_BEFORE_1970) / DAYS_PER_ERA;
    unsigned in_era = (unsigned)(days + DAYS_BEFORE_1970) % DAYS_PER_ERA;
    unsigned years = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146096) / 365;
    unsigned in_year = in_era - (years * 365 + years / 4 - years / 100);
    unsigned months = (5 * in_year + 2) / 153;
    unsigned year = era * 400 + years + (months >= 10) - 400;
    to = put_pair(put_pair(to, year / 100), year % 100);
    to = put_after(to, '-', (months + 2) % 12 + 1);
    return put_after(to, '-', in_year - (153 * months + 2) / 5 + 1);
}

static uint8_t *put_time(uint8_t *to, int64_t micros, const struct form *form)
{
    unsigned fraction = form->fraction;
    if (micros < 0 || micros >= MICROS_PER_DAY || fraction > NO_SECONDS)
        return NULL;
    unsigned seconds = (unsigned)(micros / MICROS_PER_SECOND);
    to = put_after(put_pair(to, seconds / 3600), ':', seconds / 60 % 60);
    if (fraction == NO_SECONDS)
        return to;
    to = put_after(to, ':', seconds % 60);
    if (fraction == 0)
        return to;
    unsigned rest = (unsigned)(micros % MICROS_PER_SECOND);
    uint8_t *nanos =
        put_pair(put_pair(put_after(to, '.', rest / 10000), rest / 100 % 100), rest % 100);
    put_after(nanos, (char)('0' + form->nanos / 100), form->nanos % 100);
    return to + 1 + fraction;
}

static uint8_t *put_zone(uint8_t *to, const struct form *form)
{
    if (form->zone < ZONE_HOURS) {
        *to = form->zone == ZONE_UPPER_Z ? 'Z' : 'z';
        return to + (form->zone != ZONE_NONE);
    }
    to = put_after(to, form->west ? '-' : '+', form->minutes / 60);
    if (form->zone == ZONE_COLON)
        *to++ = ':';
    return form->zone == ZONE_HOURS ? to : put_pair(to, form->minutes % 60);
}

uint8_t *temporal_put(uint8_t *to, enum type type, int64_t value, uint32_t spelling)
{
    struct form form = {spelling & 15,     spelling >> 4 & 3, spelling >> 6 & 7,
                        spelling >> 9 & 1, spelling >> 10,    0};
    if (type_is_nanos(type)) {
        form.nanos = (unsigned)((value % 1000 + 1000) % 1000);
        value = value / 1000 - (value % 1000 < 0);
    }
    if (type == TYPE_DATE)
        return put_date(to, value);
    if (type == TYPE_TIME)
        return put_time(to, value, &form);
    int64_t since_min;
    if (form.minutes >= MINUTES_PER_DAY || form.zone > ZONE_COLON ||
        __builtin_add_overflow(value, offset_of(&form) - DAY_MIN * MICROS_PER_DAY, &since_min) ||
        since_min < 0)
        return NULL;
    to = put_date(to, since_min / MICROS_PER_DAY + DAY_MIN);
    if (to == NULL || form.fraction == NO_TIME)
        return to;
    *to = (uint8_t)SEPARATORS[form.separator];
    to = put_time(to + 1, since_min % MICROS_PER_DAY, &form);
    return to ? put_zone(to, &form) : NULL;
}
