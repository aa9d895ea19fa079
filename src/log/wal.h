/* The WAL's files: segments named GENERATION.wal, with no gap between generations, and up to
 * WAL_SPARES_MAX used ones, named NUMBER.spare, that wait to be used again. frame.h has the format.
 *
 * A segment is allocated in full, given its preamble and synced under a spare's name, and is then
 * renamed. So a segment's preamble is never torn. It takes one frame for each group commit, and a
 * frame is written only once the one before it is synced. So a bad frame that a good one follows is
 * damage, while a bad last frame is a commit that never finished. To keep the last commit from
 * looking like that, an empty frame is put after it, unsynced, for the next commit to overwrite.
 *
 * One thread at a time writes, and one at a time retires. The others may call what only reports. */
#pragma once

#include "log/frame.h"
#include "meta/log_checkpoint.h"

#include <pthread.h>

#define WAL_SPARES_MAX 2

struct segment {
    struct holder *holder;
    struct preamble preamble;
    uint64_t end; /* of its synced frames */
    bool sealed;  /* it takes no more */
};

struct spare {
    char *path;
    uint64_t size;
};

struct wal {
    struct fs *fs;
    char *dir;
    uint64_t identity;
    struct error broken; /* the writer's: the failed sync after which nothing is written */

    pthread_mutex_t lock; /* guards the rest, and is never held over I/O */
    VEC(struct segment) segments;
    VEC(struct spare) spares;
    uint64_t next_generation;
    uint64_t next_spare;
};

void wal_init(struct wal *wal, struct fs *fs, const char *dir);
void wal_free(struct wal *wal);

ALLOCATES char *wal_segment_path(const struct wal *wal, uint64_t generation);

typedef bool wal_visitor(void *context, const struct frame *frame, struct error *err);

/* Opens the segments that `marks` need, visits their frames, syncs the last, and then removes all
 * other files of the WAL. Needs no free space. */
MUST_USE bool wal_replay(struct wal *wal, const struct log_marks *marks, wal_visitor *visit,
                         void *context, struct error *err);

/* ---- The writer's ---- */

/* Fails for ever once a sync has failed, as do the calls that write. */
MUST_USE bool wal_check_unbroken(const struct wal *wal, struct error *err);

/* Whether the open segment has room for a frame. */
bool wal_fits(struct wal *wal, size_t frame_bytes);

/* Seals the open segment, if any, and opens the next: a spare that is large enough, or else a new
 * file of `wanted_bytes`. ERROR_NO_SPACE, or a smaller file, if that passes `disk_bytes_max`. */
MUST_USE bool wal_rotate(struct wal *wal, size_t frame_bytes, uint64_t wanted_bytes,
                         uint64_t disk_bytes_max, struct error *err);

/* Completes the header of a frame that fits, writes it, and syncs. */
MUST_USE bool wal_commit(struct wal *wal, struct buf *bytes, size_t contents_size,
                         struct frame *out, struct error *err);

/* Puts the empty frame after the last commit. */
void wal_mark_end(struct wal *wal);
void wal_seal(struct wal *wal);

/* ---- Retiring ---- */

/* Recycles or removes the segments before `generation`, which are sealed, hold nothing hot, and are
 * not needed by the saved checkpoint. Keeps no more than `spares_max` spares. */
MUST_USE bool wal_retire(struct wal *wal, uint64_t generation, size_t spares_max,
                         struct error *err);

/* ---- Reporting ---- */

/* Copies the segment at `place`, counting from the oldest, or from the newest if it is -1. False if
 * there is none. The holder is valid until it is retired. */
bool wal_segment(struct wal *wal, ptrdiff_t place, struct segment *out);

struct wal_usage {
    size_t segment_count;
    uint64_t segment_bytes;
    uint64_t spare_bytes;
    uint64_t first_generation; /* of the oldest segment, or else of the next one */
};

struct wal_usage wal_usage(struct wal *wal);
