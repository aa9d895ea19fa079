#include "format/json/vector.h"

#include "base/utf8.h"

static enum vector_text mark_portable(struct slice text, uint8_t *marks)
{
    uint64_t all = 0;
    for (size_t at = 0; at <= text.size; at += 8) {
        uint64_t word = load_le64(text.data + at);
        all |= word;
        marks[at / 8] = (uint8_t)(vector_word_marks(word) * 0x0002040810204081ULL >> 56);
    }
    if ((all & 0x8080808080808080ULL) == 0)
        return TEXT_ASCII;
    return utf8_valid(text) ? TEXT_UTF8 : TEXT_INVALID;
}

static size_t copy_until_portable(uint8_t *to, struct slice text, const struct vector_set *stops)
{
    size_t at = 0;
    for (; at < text.size && !vector_set_has(stops, text.data[at]); at++)
        to[at] = text.data[at];
    return at;
}

const struct vector_loops *vector_portable(void)
{
    static const struct vector_loops loops = {mark_portable, copy_until_portable};
    return &loops;
}

#ifdef __x86_64__

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 static inline __m256i load(const uint8_t *from)
{
    return _mm256_loadu_si256((const void *)from);
}

AVX2 static inline __m256i equals(__m256i bytes, uint8_t value)
{
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)value));
}

AVX2 static inline __m256i at_least(__m256i bytes, uint8_t value)
{
    return _mm256_cmpeq_epi8(_mm256_max_epu8(bytes, _mm256_set1_epi8((char)value)), bytes);
}

AVX2 static inline uint32_t bits_of(__m256i flags)
{
    return (uint32_t)_mm256_movemask_epi8(flags);
}

/* Continuation bytes must be just where leading bytes call for them, and four leading bytes also
 * restrict the byte after them. */
AVX2 static bool is_utf8(struct slice text)
{
    uint64_t called_for = 0;
    uint32_t wrong = 0;
    for (size_t at = 0; at <= text.size; at += VECTOR_BYTES, called_for >>= VECTOR_BYTES) {
        __m256i bytes = load(text.data + at);
        if ((bits_of(bytes) | called_for) == 0)
            continue;
        uint32_t leads = bits_of(at_least(bytes, 0xc2));
        uint32_t continues = bits_of(bytes) & ~bits_of(at_least(bytes, 0xc0));
        called_for |= (uint64_t)leads << 1 | (uint64_t)bits_of(at_least(bytes, 0xe0)) << 2 |
                      (uint64_t)bits_of(at_least(bytes, 0xf0)) << 3;
        wrong |= (continues ^ (uint32_t)called_for) | (bits_of(bytes) ^ leads ^ continues);

        __m256i next = load(text.data + at + 1);
        __m256i from_90 = at_least(next, 0x90);
        __m256i from_a0 = at_least(next, 0xa0);
        __m256i overlong = (equals(bytes, 0xe0) & ~from_a0) | (equals(bytes, 0xf0) & ~from_90);
        __m256i surrogate = equals(bytes, 0xed) & from_a0;
        __m256i too_high = (equals(bytes, 0xf4) & from_90) | at_least(bytes, 0xf5);
        wrong |= bits_of(overlong | surrogate | too_high);
    }
    return wrong == 0;
}

AVX2 static enum vector_text mark_avx2(struct slice text, uint8_t *marks)
{
    __m256i all = _mm256_setzero_si256();
    for (size_t at = 0; at <= text.size; at += VECTOR_BYTES) {
        __m256i bytes = load(text.data + at);
        all |= bytes;
        __m256i marked = equals(bytes, '"') | equals(bytes, '\\') |
                         equals(bytes & _mm256_set1_epi8((char)0xe0), 0);
        store_le32(marks + at / 8, bits_of(marked));
    }
    if (bits_of(all) == 0)
        return TEXT_ASCII;
    return is_utf8(text) ? TEXT_UTF8 : TEXT_INVALID;
}

AVX2 static size_t copy_until_avx2(uint8_t *to, struct slice text, const struct vector_set *stops)
{
    __m256i rows = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)stops->rows));
    __m256i columns = _mm256_set1_epi64x((int64_t)0x8040201008040201ULL);
    uint32_t above_ascii = 0U - stops->above_ascii;
    for (size_t at = 0;; at += VECTOR_BYTES) {
        __m256i bytes = load(text.data + at);
        _mm256_storeu_si256((void *)(to + at), bytes);
        __m256i column =
            _mm256_shuffle_epi8(columns, _mm256_srli_epi16(bytes, 4) & _mm256_set1_epi8(7));
        __m256i found = _mm256_cmpeq_epi8(_mm256_shuffle_epi8(rows, bytes) & column, column);
        uint64_t stopped = bits_of(found) | (bits_of(bytes) & above_ascii);
        if (stopped != 0 || at + VECTOR_BYTES >= text.size) {
            at += (size_t)__builtin_ctzll(stopped | 1ULL << VECTOR_BYTES);
            return MIN(at, text.size);
        }
    }
}

const struct vector_loops *vector_best(void)
{
    static const struct vector_loops loops = {mark_avx2, copy_until_avx2};
    return __builtin_cpu_supports("avx2") ? &loops : vector_portable();
}

#else

const struct vector_loops *vector_best(void)
{
    return vector_portable();
}

#endif
