#include "format/json/duplicates.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/random.h"
#include "format/json/walk.h"

void duplicates_note(struct duplicates *duplicates, size_t object, struct slice key)
{
    VEC_PUSH(&duplicates->hashes, hash_bytes(object, key) | 1);
}

bool duplicates_found(struct duplicates *duplicates)
{
    size_t count = duplicates->hashes.count;
    if (count < 2)
        return false;
    int shift = __builtin_clzll(count) - 1;
    size_t size = (size_t)1 << (64 - shift);
    if (size > duplicates->table_size) {
        duplicates->table = mem_resize(duplicates->table, size, sizeof(uint64_t));
        duplicates->table_size = size;
        random_secure(&duplicates->multiplier, sizeof duplicates->multiplier);
    }
    uint64_t *table = memset(duplicates->table, 0, size * sizeof(uint64_t));
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = duplicates->hashes.items[i];
        size_t slot = hash * (duplicates->multiplier | 1) >> shift;
        for (; table[slot] != 0; slot = (slot + 1) & (size - 1)) {
            if (table[slot] == hash)
                return true;
        }
        table[slot] = hash;
    }
    return false;
}

void duplicates_free(struct duplicates *duplicates)
{
    VEC_FREE(&duplicates->hashes);
    free(duplicates->table);
}

/* Up to the next member, which there is. */
static void erase_member(uint8_t *member, struct buf *scratch)
{
    const uint8_t *next = walk_value(walk_key(member, scratch));
    walk_next(&next);
    memset(member, ' ', (size_t)(next - member));
}

static const uint8_t *erase_within(uint8_t *record, const uint8_t *at, struct buf *key)
{
    uint8_t first = *at;
    if (first != '{' && first != '[')
        return walk_value(at);
    struct map members = {0};
    for (at++; walk_next(&at); at = erase_within(record, at, key)) {
        if (first == '[')
            continue;
        uint8_t *member = record + (at - record);
        key->size = 0;
        at = walk_key(at, key);
        uint8_t *earlier = map_get(&members, buf_slice(key));
        map_put(&members, buf_slice(key), member);
        if (earlier)
            erase_member(earlier, key);
    }
    map_free(&members);
    return at;
}

void duplicates_erase(uint8_t *record)
{
    struct buf key = {0};
    erase_within(record, walk_space(record), &key);
    buf_free(&key);
}
