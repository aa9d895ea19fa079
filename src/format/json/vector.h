/* The loops over every byte of a text, in a portable form and in AVX2, with equal results. */
#pragma once

#include "base/slice.h"

#define VECTOR_BYTES 32

enum vector_text {
    TEXT_ASCII,
    TEXT_UTF8,
    TEXT_INVALID,
};

/* A set of bytes that has all or none of those above ASCII. */
struct vector_set {
    uint8_t rows[16]; /* bit `byte >> 4` of row `byte & 15` */
    bool above_ascii;
};

struct vector_loops {
    /* Sets a bit in `marks` for each quote, backslash and control character. The text must be
     * followed by 2 * VECTOR_BYTES zeros, and the first of those is marked too. */
    enum vector_text (*mark)(struct slice text, uint8_t *marks);

    /* Copies `text` up to its first byte in `stops`, and returns how much that is. May read and
     * write VECTOR_BYTES past the end. */
    size_t (*copy_until)(uint8_t *to, struct slice text, const struct vector_set *stops);
};

const struct vector_loops *vector_portable(void);

/* The fastest that this processor runs. */
const struct vector_loops *vector_best(void);

static inline bool vector_set_has(const struct vector_set *set, uint8_t byte)
{
    return byte >= 0x80 ? set->above_ascii : set->rows[byte & 15] >> (byte >> 4) & 1;
}

/* The top bit of each byte of `word` that is a quote, a backslash or a control character. */
static inline uint64_t vector_word_marks(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101ULL;
    uint64_t low = word & 0x7f * ones;
    uint64_t printable = low + 0x60 * ones;
    uint64_t no_quote = (low ^ '"' * ones) + 0x7f * ones;
    uint64_t no_backslash = (low ^ '\\' * ones) + 0x7f * ones;
    return ~((printable & no_quote & no_backslash) | word) & 0x80 * ones;
}
