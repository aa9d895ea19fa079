#include "format/parquet/bounds.h"

#include "base/utf8.h"
#include "format/parquet/bits.h"

#define FLOAT_INFINITY 0x7f800000LL
#define DOUBLE_INFINITY 0x7ff0000000000000LL

static bool is_float(enum parquet_physical physical)
{
    return physical == PARQUET_FLOAT || physical == PARQUET_DOUBLE;
}

/* Turns a float's bits, sign extended, into a number that sorts as it does, and back. */
static inline int64_t float_order(int64_t bits, size_t width)
{
    return bits ^ (bits >> 63 & (width == 4 ? INT32_MAX : INT64_MAX));
}

SPECIALIZED int64_t number_at(const uint8_t *data, size_t index, size_t width, bool floating)
{
    int64_t bits =
        width == 4 ? (int32_t)load_le32(data + index * 4) : (int64_t)load_le64(data + index * 8);
    return floating ? float_order(bits, width) : bits;
}

static struct parquet_range range_between(int64_t least, int64_t greatest)
{
    return (struct parquet_range){
        .found = least <= greatest, .lower.number = least, .upper.number = greatest};
}

/* From both ends at once, so that each comparison does not wait for the last. */
SPECIALIZED struct parquet_range scan(const struct parquet_values *values, size_t width,
                                      bool floating)
{
    int64_t least[2] = {INT64_MAX, INT64_MAX};
    int64_t greatest[2] = {INT64_MIN, INT64_MIN};
    for (size_t i = 0; i < (values->count + 1) / 2; i++) {
        int64_t front = number_at(values->data, i, width, floating);
        int64_t back = number_at(values->data, values->count - 1 - i, width, floating);
        least[0] = MIN(least[0], front);
        least[1] = MIN(least[1], back);
        greatest[0] = MAX(greatest[0], front);
        greatest[1] = MAX(greatest[1], back);
    }
    return range_between(MIN(least[0], least[1]), MAX(greatest[0], greatest[1]));
}

static bool is_nan(int64_t number, size_t width)
{
    int64_t infinity = width == 4 ? FLOAT_INFINITY : DOUBLE_INFINITY;
    return number > infinity || number < ~infinity;
}

static struct parquet_range range_of_floats(const struct parquet_values *values)
{
    size_t width = values->width;
    struct parquet_range range = width == 4 ? scan(values, 4, true) : scan(values, 8, true);
    if (!is_nan(range.lower.number, width) && !is_nan(range.upper.number, width))
        return range;
    range = (struct parquet_range){0};
    for (size_t i = 0; i < values->count; i++) {
        int64_t number = number_at(values->data, i, width, true);
        struct parquet_range one = is_nan(number, width) ? (struct parquet_range){.nan_count = 1}
                                                         : range_between(number, number);
        parquet_range_merge(&range, &one);
    }
    return range;
}

struct parquet_range parquet_range_of_numbers(enum parquet_physical physical,
                                              const struct parquet_values *values)
{
    if (physical == PARQUET_BOOLEAN) {
        size_t set = bits_count(values->data, values->count);
        return range_between(set == values->count, set > 0);
    }
    if (is_float(physical))
        return range_of_floats(values);
    return values->width == 4 ? scan(values, 4, false) : scan(values, 8, false);
}

/* The first eight bytes as a number, which settles most comparisons. */
static inline uint64_t start_of(struct slice value)
{
    static const uint64_t masks[2] = {UINT64_MAX, 0};
    return load_be64(value.data) & load_be64((const uint8_t *)masks + 8 - MIN(value.size, 8));
}

/* Looks no further than a bound can show. `flip` is the sign bit for signed values, or 0. */
static inline bool sorts_before(struct slice a, struct slice b, uint64_t flip)
{
    size_t common = MIN(MIN(a.size, b.size), PARQUET_BOUND_BYTES_MAX + 1);
    for (size_t at = 0; at < common; at += 8, flip = 0) {
        uint64_t left = load_be64(a.data + at) ^ flip;
        uint64_t right = load_be64(b.data + at) ^ flip;
        if (left != right) {
            if (at + (size_t)__builtin_clzll(left ^ right) / 8 < common)
                return left < right;
            break;
        }
    }
    return a.size < b.size;
}

static struct parquet_bound bound_from_start(enum type type, struct slice value)
{
    struct slice kept = type == TYPE_STRING
                            ? utf8_truncate(value, PARQUET_BOUND_BYTES_MAX)
                            : slice_part(value, 0, MIN(value.size, PARQUET_BOUND_BYTES_MAX));
    struct parquet_bound bound = {.shortened = kept.size < value.size, .size = (uint8_t)kept.size};
    memcpy(bound.bytes, kept.data, kept.size);
    if (type == TYPE_DECIMAL)
        bound.number = -(bound.bytes[0] >> 7);
    return bound;
}

static bool raise_binary(struct parquet_bound *bound)
{
    while (bound->size > 0 && bound->bytes[bound->size - 1] == UINT8_MAX)
        bound->size--;
    if (bound->size > 0)
        bound->bytes[bound->size - 1]++;
    return bound->size > 0;
}

/* Ends the text with the successor of its last character that has one which fits. */
static bool raise_text(struct parquet_bound *bound)
{
    while (bound->size > 0) {
        struct slice text = slice_of(bound->bytes, bound->size);
        size_t start = utf8_truncate(text, text.size - 1).size;
        bound->size = (uint8_t)start;
        uint32_t code_point;
        if (utf8_decode(slice_from(text, start), &code_point) == 0 || code_point == 0x10ffff)
            continue;
        uint8_t next[UTF8_BYTES_MAX];
        size_t size = utf8_encode(code_point == 0xd7ff ? 0xe000 : code_point + 1, next);
        if (start + size <= PARQUET_BOUND_BYTES_MAX) {
            memcpy(bound->bytes + start, next, size);
            bound->size = (uint8_t)(start + size);
            return true;
        }
    }
    return false;
}

struct parquet_range parquet_range_of_bytes(enum type type, const struct parquet_values *values,
                                            const uint32_t *positions, size_t count)
{
    uint64_t flip = type == TYPE_DECIMAL ? 1ULL << 63 : 0;
    struct slice least = parquet_value(values, positions ? positions[0] : 0);
    struct slice greatest = least;
    uint64_t least_start = start_of(least) ^ flip;
    uint64_t greatest_start = least_start;
    for (size_t i = 1; i < count; i++) {
        struct slice value = parquet_value(values, positions ? positions[i] : i);
        uint64_t start = start_of(value) ^ flip;
        if (UNLIKELY(start <= least_start) && sorts_before(value, least, flip)) {
            least = value;
            least_start = start;
        } else if (UNLIKELY(start >= greatest_start) && sorts_before(greatest, value, flip)) {
            greatest = value;
            greatest_start = start;
        }
    }
    struct parquet_range range = {.found = true,
                                  .lower = bound_from_start(type, least),
                                  .upper = bound_from_start(type, greatest)};
    if (range.upper.shortened)
        range.open_ended = !(type == TYPE_STRING ? raise_text : raise_binary)(&range.upper);
    return range;
}

int parquet_bound_compare(const struct parquet_bound *a, const struct parquet_bound *b)
{
    if (a->number != b->number)
        return COMPARE(a->number, b->number);
    return slice_compare(slice_of(a->bytes, a->size), slice_of(b->bytes, b->size));
}

void parquet_range_merge(struct parquet_range *range, const struct parquet_range *part)
{
    range->nan_count += part->nan_count;
    range->open_ended |= part->open_ended;
    if (!part->found)
        return;
    if (!range->found || parquet_bound_compare(&part->lower, &range->lower) < 0)
        range->lower = part->lower;
    if (!range->found || parquet_bound_compare(&part->upper, &range->upper) > 0)
        range->upper = part->upper;
    range->found = true;
}

bool parquet_range_is_portable(enum type type, const struct parquet_range *range)
{
    /* Java orders UUIDs as signed numbers, and would skip rows that lie between such bounds. */
    if (type == TYPE_UUID && range->lower.bytes[0] >> 7 != range->upper.bytes[0] >> 7)
        return false;
    /* A shortened fixed is no value of its type. */
    return range->found && !(type == TYPE_FIXED && range->lower.shortened);
}

bool parquet_box_is_bound(enum type type, const struct wkb_box *box)
{
    return box->found && !box->unknown &&
           (type == TYPE_GEOMETRY || (!box->has_edges && wkb_box_is_on_earth(box)));
}

static struct slice put_bound(struct parquet_storage storage, const struct parquet_bound *bound,
                              uint8_t *to)
{
    if (storage.physical >= PARQUET_BYTE_ARRAY)
        return slice_of(memcpy(to, bound->bytes, bound->size), bound->size);
    int64_t bits =
        is_float(storage.physical) ? float_order(bound->number, storage.width) : bound->number;
    store_le64(to, (uint64_t)bits);
    return slice_of(to, MAX(storage.width, 1));
}

struct slice parquet_bound_plain(struct parquet_storage storage, const struct parquet_range *range,
                                 enum parquet_side side, uint8_t to[PARQUET_BOUND_BYTES_MAX])
{
    struct parquet_bound bound = side == PARQUET_LOWER ? range->lower : range->upper;
    /* A range that ends at either zero must take in both: -1 stands for -0.0, and 0 for +0.0. */
    if (is_float(storage.physical) && (bound.number == -1 || bound.number == 0))
        bound.number = side == PARQUET_LOWER ? -1 : 0;
    return put_bound(storage, &bound, to);
}

struct slice parquet_bound_iceberg(const struct field *field, const struct parquet_bound *bound,
                                   uint8_t to[PARQUET_BOUND_BYTES_MAX])
{
    struct parquet_storage storage = parquet_storage_of(field);
    struct slice value = put_bound(storage, bound, to);
    if (field->type != TYPE_DECIMAL)
        return value;
    /* Big-endian, without the leading bytes that only repeat the sign. */
    if (storage.physical != PARQUET_FIXED_ARRAY) {
        store_be64(to, (uint64_t)bound->number);
        value.size = 8;
    }
    while (value.size > 1 && value.data[0] == (value.data[1] >> 7 ? UINT8_MAX : 0))
        value = slice_from(value, 1);
    return value;
}
