#include "log/wal.h"

#include "base/logging.h"
#include "base/random.h"

#include <inttypes.h>

void wal_init(struct wal *wal, struct fs *fs, const char *dir)
{
    *wal = (struct wal){.fs = fs, .dir = mem_copy_text(dir), .next_generation = 1};
    pthread_mutex_init(&wal->lock, NULL);
}

void wal_free(struct wal *wal)
{
    for (size_t i = 0; i < wal->segments.count; i++)
        holder_release(wal->segments.items[i].holder);
    for (size_t i = 0; i < wal->spares.count; i++)
        free(wal->spares.items[i].path);
    VEC_FREE(&wal->segments);
    VEC_FREE(&wal->spares);
    pthread_mutex_destroy(&wal->lock);
    free(wal->dir);
}

char *wal_segment_path(const struct wal *wal, uint64_t generation)
{
    return mem_format("%s/%016" PRIu64 ".wal", wal->dir, generation);
}

bool wal_segment(struct wal *wal, ptrdiff_t place, struct segment *out)
{
    pthread_mutex_lock(&wal->lock);
    size_t index = place < 0 ? wal->segments.count - 1 : (size_t)place;
    bool found = index < wal->segments.count;
    if (found)
        *out = wal->segments.items[index];
    pthread_mutex_unlock(&wal->lock);
    return found;
}

struct wal_usage wal_usage(struct wal *wal)
{
    pthread_mutex_lock(&wal->lock);
    struct wal_usage usage = {
        .segment_count = wal->segments.count,
        .first_generation = wal->next_generation - wal->segments.count,
    };
    for (size_t i = 0; i < wal->segments.count; i++)
        usage.segment_bytes += wal->segments.items[i].preamble.file_size;
    for (size_t i = 0; i < wal->spares.count; i++)
        usage.spare_bytes += wal->spares.items[i].size;
    pthread_mutex_unlock(&wal->lock);
    return usage;
}

static bool open_segment(struct wal *wal, struct segment *out)
{
    return wal_segment(wal, -1, out) && !out->sealed;
}

bool wal_fits(struct wal *wal, size_t frame_bytes)
{
    struct segment segment;
    return open_segment(wal, &segment) &&
           segment.end + frame_bytes + FRAME_HEADER_BYTES <= segment.preamble.file_size;
}

void wal_seal(struct wal *wal)
{
    pthread_mutex_lock(&wal->lock);
    if (wal->segments.count > 0)
        wal->segments.items[wal->segments.count - 1].sealed = true;
    pthread_mutex_unlock(&wal->lock);
}

bool wal_check_unbroken(const struct wal *wal, struct error *err)
{
    if (wal->broken.code == ERROR_NONE)
        return true;
    *err = wal->broken;
    return false;
}

/* The kernel may have dropped the pages that it could not write, and would let a second sync pass.
 * Only a restart finds out what the disk holds. */
static bool break_down(struct wal *wal, struct error *err)
{
    err->code = ERROR_IO;
    error_wrap(err, "the WAL takes no more writes");
    error_hint(err, "check the disk, then restart the server");
    wal->broken = *err;
    return false;
}

static char *new_spare_path(struct wal *wal)
{
    pthread_mutex_lock(&wal->lock);
    uint64_t number = wal->next_spare++;
    pthread_mutex_unlock(&wal->lock);
    return mem_format("%s/%" PRIu64 ".spare", wal->dir, number);
}

/* Takes one of at least `size_min` bytes, if more than `kept` are there. */
static bool take_spare(struct wal *wal, uint64_t size_min, size_t kept, struct spare *out)
{
    bool found = false;
    pthread_mutex_lock(&wal->lock);
    for (size_t i = 0; !found && wal->spares.count > kept && i < wal->spares.count; i++) {
        found = wal->spares.items[i].size >= size_min;
        if (found) {
            *out = wal->spares.items[i];
            VEC_REMOVE(&wal->spares, i, 1);
        }
    }
    pthread_mutex_unlock(&wal->lock);
    return found;
}

static void add_spare(struct wal *wal, struct spare spare)
{
    pthread_mutex_lock(&wal->lock);
    VEC_PUSH(&wal->spares, spare);
    pthread_mutex_unlock(&wal->lock);
}

static bool write_preamble(struct wal *wal, const struct spare *spare, bool is_new,
                           const struct preamble *preamble, struct error *err)
{
    uint8_t bytes[PREAMBLE_BYTES];
    preamble_encode(preamble, bytes);
    struct file *file;
    bool ok = fs_open(wal->fs, spare->path, is_new ? FS_CREATE : FS_WRITE, &file, err) &&
              (!is_new || file_allocate(file, spare->size, err)) &&
              file_write_at(file, 0, slice_of(bytes, sizeof bytes), err) && file_sync(file, err);
    file_close(file);
    return ok;
}

/* A failure may leave the segment under its final name. That does no harm: it is empty, and the
 * next attempt replaces it. */
static bool start_segment(struct wal *wal, const struct spare *spare, bool is_new,
                          struct error *err)
{
    struct segment previous = {0};
    wal_segment(wal, -1, &previous);
    struct preamble preamble = {
        .kind = PREAMBLE_SEGMENT,
        .identity = wal->identity,
        .number = wal->next_generation,
        .file_size = spare->size,
        .previous_end = previous.end,
    };
    random_secure(&preamble.salt, sizeof preamble.salt);
    char *path = wal_segment_path(wal, preamble.number);
    struct file *file;
    if (!write_preamble(wal, spare, is_new, &preamble, err) ||
        !fs_rename(wal->fs, spare->path, path, err) ||
        !(fs_sync_folder(wal->fs, wal->dir, err) || break_down(wal, err)) ||
        !fs_open(wal->fs, path, FS_WRITE, &file, err)) {
        free(path);
        return false;
    }
    struct holder *holder = holder_new(preamble.number, path, file);
    pthread_mutex_lock(&wal->lock);
    VEC_PUSH(&wal->segments, (struct segment){holder, preamble, PREAMBLE_BYTES, false});
    wal->next_generation++;
    pthread_mutex_unlock(&wal->lock);
    return true;
}

bool wal_rotate(struct wal *wal, size_t frame_bytes, uint64_t wanted_bytes, uint64_t disk_bytes_max,
                struct error *err)
{
    if (!wal_check_unbroken(wal, err))
        return false;
    wal_seal(wal);
    uint64_t size_min = PREAMBLE_BYTES + frame_bytes + FRAME_HEADER_BYTES;
    struct spare spare;
    bool is_new = !take_spare(wal, size_min, 0, &spare);
    if (is_new && size_min > disk_bytes_max)
        return FAIL(err, ERROR_NO_SPACE, "the disk of \"%s\" is full", wal->dir);
    if (is_new) /* half, so that the new file does not itself leave the disk too full to write */
        spare = (struct spare){new_spare_path(wal),
                               MAX(size_min, MIN(wanted_bytes, disk_bytes_max / 2))};
    bool ok = start_segment(wal, &spare, is_new, err);
    struct error leftover;
    if (!ok && !fs_remove(wal->fs, spare.path, &leftover))
        logging_error(&leftover, "a spare WAL segment stays until the next start");
    free(spare.path);
    return ok;
}

void wal_mark_end(struct wal *wal)
{
    struct segment segment;
    if (wal->broken.code != ERROR_NONE || !open_segment(wal, &segment))
        return;
    uint8_t bytes[FRAME_HEADER_BYTES];
    frame_header_encode(&(struct frame_header){0}, &segment.preamble, segment.end, bytes);
    struct error err;
    if (!file_write_at(segment.holder->file, segment.end, slice_of(bytes, sizeof bytes), &err))
        return; /* recovery does not need it, and the next commit reports the disk's trouble */
}

bool wal_commit(struct wal *wal, struct buf *bytes, size_t contents_size, struct frame *out,
                struct error *err)
{
    if (!wal_check_unbroken(wal, err))
        return false;
    struct segment segment;
    bool is_open = open_segment(wal, &segment);
    ASSERT(is_open && contents_size > 0);
    struct frame_header header = frame_describe(buf_slice(bytes), contents_size);
    frame_header_encode(&header, &segment.preamble, segment.end, bytes->data);
    if (!file_write_at(segment.holder->file, segment.end, buf_slice(bytes), err)) {
        wal_mark_end(wal);
        return false;
    }
    if (!file_sync(segment.holder->file, err))
        return break_down(wal, err);
    pthread_mutex_lock(&wal->lock);
    wal->segments.items[wal->segments.count - 1].end += bytes->size;
    pthread_mutex_unlock(&wal->lock);
    *out = (struct frame){segment.holder, segment.end, header, bytes->data};
    return true;
}

/* A segment that somebody still reads is removed, since an open file outlives its name. Nothing
 * here is synced: a name that a crash brings back is older than the checkpoint, and so ignored. */
static bool retire_oldest(struct wal *wal, const struct segment *segment, bool wants_spare,
                          struct error *err)
{
    struct holder *holder = segment->holder;
    if (wants_spare && !holder_in_use(holder)) {
        struct spare spare = {new_spare_path(wal), segment->preamble.file_size};
        if (!fs_rename(wal->fs, holder->name, spare.path, err)) {
            free(spare.path);
            return false;
        }
        add_spare(wal, spare);
    } else if (!fs_remove(wal->fs, holder->name, err)) {
        return false;
    }
    pthread_mutex_lock(&wal->lock);
    VEC_REMOVE(&wal->segments, 0, 1);
    pthread_mutex_unlock(&wal->lock);
    holder_release(holder);
    return true;
}

static bool trim_spares(struct wal *wal, size_t spares_max, struct error *err)
{
    for (struct spare spare; take_spare(wal, 0, spares_max, &spare);) {
        if (!fs_remove(wal->fs, spare.path, err)) {
            add_spare(wal, spare);
            return false;
        }
        free(spare.path);
    }
    return true;
}

bool wal_retire(struct wal *wal, uint64_t generation, size_t spares_max, struct error *err)
{
    bool ok = trim_spares(wal, spares_max, err);
    struct segment oldest;
    while (ok && wal_segment(wal, 0, &oldest) && oldest.preamble.number < generation) {
        ASSERT(oldest.sealed);
        ok = retire_oldest(wal, &oldest, spares_max > 0, err) && trim_spares(wal, spares_max, err);
    }
    return ok;
}
