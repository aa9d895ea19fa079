#include "format/parquet/dictionary.h"

#include "format/parquet/bits.h"

#include <stdlib.h>

#define SLOTS_MIN 64
#define HEAD_BYTES 16
#define TAG_MASK 0xffff0000U
#define FULL (-1)

/* The first bytes of a value, padded with zeros: all of it for most that repeat. */
struct head {
    uint64_t low;
    uint64_t high;
};

/* Of a byte array. A number needs none, since `plain` is an array of them. */
struct entry {
    struct head head;
    uint32_t size;
    uint32_t offset; /* in `plain` */
    uint32_t hash;
    uint32_t page; /* the last that used it */
};

static inline uint64_t mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint32_t hash_number(uint64_t seed, uint64_t number)
{
    return (uint32_t)(mix(number ^ seed, 0x9e3779b97f4a7c15ULL) * 0xbf58476d1ce4e5b9ULL >> 32);
}

static inline struct head head_of(struct slice value)
{
    static const uint64_t masks[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    const uint8_t *mask = (const uint8_t *)masks + HEAD_BYTES - MIN(value.size, HEAD_BYTES);
    return (struct head){load_le64(value.data) & load_le64(mask),
                         load_le64(value.data + 8) & load_le64(mask + 8)};
}

static inline uint32_t hash_array(uint64_t seed, struct head head, struct slice value)
{
    uint64_t other_seed = seed * 0x9e3779b97f4a7c15ULL;
    uint64_t hash = mix(head.low ^ seed, head.high ^ other_seed) + value.size;
    for (size_t at = HEAD_BYTES; at < value.size; at += HEAD_BYTES) {
        const uint8_t *part = value.data + MIN(at, value.size - HEAD_BYTES);
        hash = mix(load_le64(part) ^ seed, load_le64(part + 8) ^ other_seed ^ hash);
    }
    return (uint32_t)(hash * 0xbf58476d1ce4e5b9ULL >> 32);
}

static inline bool entry_is(const struct parquet_dictionary *dictionary, const struct entry *entry,
                            struct head head, struct slice value)
{
    if ((entry->head.low ^ head.low) | (entry->head.high ^ head.high) | (entry->size ^ value.size))
        return false;
    return value.size <= HEAD_BYTES ||
           memcmp(dictionary->plain.data + entry->offset, value.data, value.size) == 0;
}

static inline struct entry *entries_of(const struct parquet_dictionary *dictionary)
{
    return (void *)dictionary->entries.data;
}

SPECIALIZED uint64_t number_at(const uint8_t *numbers, size_t index, size_t width)
{
    return width == 4 ? load_le32(numbers + index * 4) : load_le64(numbers + index * 8);
}

static void place(struct parquet_dictionary *dictionary, uint32_t hash, size_t index)
{
    size_t mask = dictionary->slot_count - 1;
    size_t at = hash & mask;
    while (dictionary->slots[at] != 0)
        at = (at + 1) & mask;
    dictionary->slots[at] = (hash & TAG_MASK) | (uint32_t)(index + 1);
}

/* `width` is that of the numbers, or 0 for byte arrays. */
static void grow(struct parquet_dictionary *dictionary, uint64_t seed, size_t width)
{
    free(dictionary->slots);
    /* Each collision is a mispredicted branch, so a table is kept sparse while that is cheap. */
    dictionary->slot_count =
        MAX(SLOTS_MIN, dictionary->slot_count * (dictionary->slot_count < 16 * KIB ? 4 : 2));
    dictionary->slots = mem_zeroed(dictionary->slot_count, sizeof *dictionary->slots);
    for (size_t i = 0; i < dictionary->count; i++) {
        uint32_t hash = width > 0 ? hash_number(seed, number_at(dictionary->plain.data, i, width))
                                  : entries_of(dictionary)[i].hash;
        place(dictionary, hash, i);
    }
}

/* Returns the number of the new entry, or FULL. */
static int insert(struct parquet_dictionary *dictionary, uint64_t seed, uint32_t hash,
                  enum parquet_physical physical, struct slice value)
{
    if (dictionary->count == PARQUET_DICTIONARY_ENTRIES_MAX ||
        dictionary->plain.size + value.size > PARQUET_DICTIONARY_BYTES_MAX)
        return FULL;
    bool is_array = physical >= PARQUET_BYTE_ARRAY;
    if (physical == PARQUET_BYTE_ARRAY)
        buf_put_le32(&dictionary->plain, (uint32_t)value.size);
    if (is_array) {
        struct entry entry = {head_of(value), (uint32_t)value.size,
                              (uint32_t)dictionary->plain.size, hash, 0};
        buf_put(&dictionary->entries, &entry, sizeof entry);
    }
    buf_put_slice(&dictionary->plain, value);
    place(dictionary, hash, dictionary->count++);
    if (dictionary->count * 4 > dictionary->slot_count)
        grow(dictionary, seed, is_array ? 0 : value.size);
    return (int)dictionary->count - 1;
}

SPECIALIZED int find_number(struct parquet_dictionary *dictionary, uint64_t seed,
                            const uint8_t *value, size_t width)
{
    uint64_t number = number_at(value, 0, width);
    uint32_t hash = hash_number(seed, number);
    for (size_t at = hash;; at++) {
        uint32_t slot = dictionary->slots[at & (dictionary->slot_count - 1)];
        if (UNLIKELY(slot == 0))
            return insert(dictionary, seed, hash, PARQUET_INT64, slice_of(value, width));
        size_t index = (slot & ~TAG_MASK) - 1;
        if (LIKELY(number_at(dictionary->plain.data, index, width) == number))
            return (int)index;
    }
}

SPECIALIZED bool add_numbers(struct parquet_dictionary *dictionary, uint64_t seed,
                             const struct parquet_values *values, size_t width, uint16_t *indexes)
{
    for (size_t i = 0; i < values->count; i++) {
        int index = find_number(dictionary, seed, values->data + i * width, width);
        if (UNLIKELY(index == FULL))
            return false;
        indexes[i] = (uint16_t)index;
    }
    return true;
}

static inline int find_array(struct parquet_dictionary *dictionary, uint64_t seed,
                             enum parquet_physical physical, struct slice value)
{
    struct head head = head_of(value);
    uint32_t hash = hash_array(seed, head, value);
    for (size_t at = hash;; at++) {
        uint32_t slot = dictionary->slots[at & (dictionary->slot_count - 1)];
        if (UNLIKELY(slot == 0))
            return insert(dictionary, seed, hash, physical, value);
        size_t index = (slot & ~TAG_MASK) - 1;
        if (LIKELY(((slot ^ hash) & TAG_MASK) == 0 &&
                   entry_is(dictionary, &entries_of(dictionary)[index], head, value)))
            return (int)index;
    }
}

/* With `in_runs`, a value is first compared with the one before, which spares it the hash. */
SPECIALIZED bool add_arrays(struct parquet_dictionary *dictionary, uint64_t seed,
                            enum parquet_physical physical, struct parquet_values values,
                            bool in_runs, struct parquet_lookup *lookup)
{
    uint32_t page = ++dictionary->page;
    size_t first_count = 0;
    for (size_t i = 0; i < values.count; i++) {
        struct slice value = parquet_value(&values, i);
        if (in_runs && i > 0 && slice_equal(value, parquet_value(&values, i - 1))) {
            lookup->indexes[i] = lookup->indexes[i - 1];
            continue;
        }
        int index = find_array(dictionary, seed, physical, value);
        if (UNLIKELY(index == FULL))
            return false;
        struct entry *entry = &entries_of(dictionary)[index];
        lookup->indexes[i] = (uint16_t)index;
        lookup->firsts[first_count] = (uint32_t)i;
        first_count += entry->page != page;
        entry->page = page;
    }
    lookup->first_count = first_count;
    return true;
}

/* Judges by a few neighbours across the page. */
static bool comes_in_runs(const struct parquet_values *values)
{
    enum {
        SAMPLES = 16
    };
    size_t repeats = 0;
    for (size_t i = 0; i < SAMPLES && values->count > 1; i++) {
        size_t at = i * (values->count - 1) / SAMPLES;
        repeats += slice_equal(parquet_value(values, at), parquet_value(values, at + 1));
    }
    return repeats >= SAMPLES * 3 / 4;
}

bool parquet_dictionary_add(struct parquet_dictionary *dictionary, uint64_t seed,
                            enum parquet_physical physical, const struct parquet_values *values,
                            struct parquet_lookup *lookup)
{
    if (dictionary->slots == NULL) {
        ASSERT(dictionary->count == 0);
        grow(dictionary, seed, 0);
    }
    if (physical < PARQUET_BYTE_ARRAY)
        return values->width == 4 ? add_numbers(dictionary, seed, values, 4, lookup->indexes)
                                  : add_numbers(dictionary, seed, values, 8, lookup->indexes);
    return comes_in_runs(values) ? add_arrays(dictionary, seed, physical, *values, true, lookup)
                                 : add_arrays(dictionary, seed, physical, *values, false, lookup);
}

void parquet_dictionary_seal(struct parquet_dictionary *dictionary, size_t count, size_t bytes)
{
    free(dictionary->slots);
    buf_free(&dictionary->entries);
    *dictionary = (struct parquet_dictionary){.plain = dictionary->plain, .count = count};
    dictionary->plain.size = bytes;
    if (count == 0)
        buf_free(&dictionary->plain);
}

size_t parquet_dictionary_memory(const struct parquet_dictionary *dictionary)
{
    return dictionary->plain.capacity + dictionary->entries.capacity +
           dictionary->slot_count * sizeof *dictionary->slots;
}

void parquet_dictionary_free(struct parquet_dictionary *dictionary)
{
    parquet_dictionary_seal(dictionary, 0, 0);
}
