/* White space. A record has one gap for each kind of place, and a gap that ends a line is followed
 * by one step of indentation for each level. */
#pragma once

#include "base/buf.h"

#define GAP_BYTES_MAX 7
#define INDENT_WIDTH_MAX 16

/* Stored in layouts. An array's kinds follow in the order of an object's. */
enum gap_kind {
    GAP_AFTER_COLON,
    GAP_OBJECT_OPEN,
    GAP_OBJECT_COMMA, /* after it: there is none before */
    GAP_OBJECT_CLOSE,
    GAP_OBJECT_EMPTY,
    GAP_ARRAY_OPEN,
    GAP_ARRAY_COMMA,
    GAP_ARRAY_CLOSE,
    GAP_ARRAY_EMPTY,
    GAP_BEFORE_COLON,
    GAP_LEADING,
    GAP_TRAILING,
    GAP_KINDS,
};

/* How many containers are around a place. Arrays count only if they indent their elements. */
struct spacing_depth {
    uint16_t all;
    uint16_t objects;
};

/* A gap is its bytes in a word, the first one lowest. */
struct spacing {
    uint64_t gaps[GAP_KINDS];
    uint8_t indent_byte; /* 0 while unknown */
    uint8_t indent_width;
};

/* What a record has shown so far. spacing_begin() starts it. */
struct spacing_notes {
    uint32_t simple; /* SPACING_NONE() and SPACING_ONE() bits */
    uint32_t other;  /* a bit for each kind whose gap is in `spacing` */
    bool irregular;
    struct spacing spacing;
};

#define SPACING_NONE(kind) (1U << (kind))
#define SPACING_ONE(kind) (1U << 16 << (kind))

static inline void spacing_begin(struct spacing_notes *notes)
{
    notes->simple = 0;
    notes->other = 0;
    notes->irregular = false;
    notes->spacing.indent_byte = 0;
    notes->spacing.indent_width = 0;
}

/* Notes the gap at `at`, and returns its end. */
const uint8_t *spacing_read(struct spacing_notes *notes, const uint8_t *at, enum gap_kind kind,
                            struct spacing_depth depth);

/* Whether the record has a gap after its colons, as Python's have. */
static inline bool spacing_is_loose(const struct spacing_notes *notes)
{
    return notes->simple & SPACING_ONE(GAP_AFTER_COLON);
}

/* Appends the spacing's stored form. Fails if the gaps of a kind differ. */
MUST_USE bool spacing_store(struct spacing_notes *notes, struct buf *out);
MUST_USE bool spacing_load(struct slice stored, struct spacing *out);

static inline size_t spacing_gap_size(uint64_t gap)
{
    return gap ? 8 - (size_t)__builtin_clzll(gap) / 8 : 0;
}

static inline bool spacing_ends_line(uint64_t gap)
{
    return gap && gap >> (8 * spacing_gap_size(gap) - 8) == '\n';
}
