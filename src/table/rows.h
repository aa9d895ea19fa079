/* Records into rows, and rows back into the very same records. One thread at a time. */
#pragma once

#include "column/column.h"
#include "format/batch/record.h"
#include "table/version.h"

enum mark {
    MARK_APPEND_TIME = 1, /* the broker gave it its timestamp */
    MARK_ABORTED = 2,
    MARK_MARKER = 4, /* it ends a transaction */
    MARK_GONE = 8,   /* the topic no longer has it, but the table keeps its row */
};

/* A record with one of these is no row, and is kept with its producer. */
#define MARKS_NOT_ROW (MARK_ABORTED | MARK_MARKER)

/* What a record's batch, or its later fate, says of it. Zeroed for nearly all. */
struct marks {
    uint8_t flags;
    int16_t producer_epoch;
    int64_t producer_id;
};

/* A record, and where it lies in its topic. */
struct placed_record {
    int32_t partition;
    int64_t sequence;
    struct marks marks;
    struct record record;
};

static inline bool record_is_row(const struct placed_record *placed)
{
    return !(placed->marks.flags & MARKS_NOT_ROW);
}

/* Compaction keeps these only for a while. Like a key's null value, a marker outlives what it ends.
 */
static inline bool record_is_tombstone(const struct placed_record *placed)
{
    return placed->marks.flags & MARK_MARKER ||
           (record_is_row(placed) && placed->record.key.data && placed->record.value.data == NULL);
}

/* Returns whether to go on. The record's bytes last until it returns, and lie in a `struct buf`. */
typedef bool record_visitor(void *context, const struct placed_record *placed);

/* Adds all that promise "exact" covers to a checksum, which starts at 0. */
uint64_t record_checksum(uint64_t so_far, const struct placed_record *placed);

struct rows {
    struct version *version;
    bool replayable;         /* with the hidden columns */
    struct field *root;      /* of a file of these rows */
    struct column **columns; /* one for each child of `root` */
    size_t count;
    size_t bytes; /* that the added rows take, about */

    struct column value;
    struct column own[OWN_COUNT];
    struct field *own_fields[OWN_COUNT];
    struct json_decoder *decoder;
    struct json_encoder *encoder;
    struct buf scratch;
};

/* `rows` must not move afterwards. */
void rows_init(struct rows *rows, struct version *version, bool replayable);
void rows_free(struct rows *rows);
void rows_clear(struct rows *rows);

/* Adds a row, whatever the record holds. False if the record has outgrown the version: part of it
 * was rescued that a later version would have a column for. */
bool rows_add(struct rows *rows, const struct placed_record *placed);

/* Completes the columns: after rows_add(), or after the caller has read `count` rows into each. */
void rows_finish(struct rows *rows, size_t count);

/* Appends a row's key, headers and value to `bytes`, in that order. The record's slices give their
 * sizes and whether they are null; rows_locate() makes them point at the bytes. */
MUST_USE bool rows_restore(struct rows *rows, size_t row, struct buf *bytes,
                           struct placed_record *out, struct error *err);

/* Points the record at its bytes, which start at `at`. Returns where they end. */
const uint8_t *rows_locate(struct record *record, const uint8_t *at);
