/* Reads the WAL back after a stop or a crash. wal.h says how a torn tail differs from damage. */
#include "base/text.h"
#include "log/wal.h"

#include <inttypes.h>

#define READ_AHEAD_BYTES (256 * KIB)

/* Reads a segment in large pieces, however small its frames are. */
struct scanner {
    struct segment *segment;
    struct buf bytes;
    uint64_t start; /* of `bytes`, in the file */
};

static const uint8_t *scan(struct scanner *scanner, uint64_t position, size_t size,
                           struct error *err)
{
    if (position < scanner->start || position + size > scanner->start + scanner->bytes.size) {
        const struct segment *segment = scanner->segment;
        size_t wanted = MAX(size, MIN(READ_AHEAD_BYTES, segment->preamble.file_size - position));
        scanner->bytes.size = 0;
        scanner->start = position;
        uint8_t *to = buf_extend(&scanner->bytes, wanted);
        if (!file_read_at(segment->holder->file, position, to, wanted, err))
            return NULL;
    }
    return scanner->bytes.data + (position - scanner->start);
}

/* Leaves `out->bytes` NULL unless a whole frame, and not the empty one, lies at the segment's end.
 */
static bool read_frame(struct scanner *scanner, struct frame *out, struct error *err)
{
    const struct segment *segment = scanner->segment;
    *out = (struct frame){.holder = segment->holder, .position = segment->end};
    struct frame_header *header = &out->header;
    const uint8_t *bytes = scan(scanner, segment->end, FRAME_HEADER_BYTES, err);
    if (bytes == NULL)
        return false;
    if (!frame_header_decode(bytes, &segment->preamble, segment->end, header) ||
        header->contents_size == 0)
        return true;
    bytes = scan(scanner, segment->end, frame_size(header), err);
    if (bytes == NULL)
        return false;
    struct slice contents = slice_of(bytes + FRAME_HEADER_BYTES, header->contents_size);
    struct slice body = slice_of(contents.data + contents.size, header->body_size);
    if (frame_part_intact(contents, header->contents_checksum) &&
        frame_part_intact(body, header->body_checksum))
        out->bytes = bytes;
    return true;
}

static bool fail_damaged(const struct segment *segment, struct error *err)
{
    return FAIL(err, ERROR_CORRUPT, "the commit at byte %" PRIu64 " is damaged", segment->end);
}

static bool holds_header(struct slice piece, uint64_t position, const struct preamble *preamble)
{
    uint8_t salt[sizeof preamble->salt];
    store_le64(salt, preamble->salt);
    for (size_t at = 0; at + FRAME_HEADER_BYTES <= piece.size; at++) {
        const uint8_t *found = memmem(piece.data + at, piece.size - at, salt, sizeof salt);
        if (found == NULL)
            return false;
        at = (size_t)(found - piece.data);
        struct frame_header header;
        if (at + FRAME_HEADER_BYTES <= piece.size &&
            frame_header_decode(found, preamble, position + at, &header))
            return true;
    }
    return false;
}

static bool check_nothing_follows(struct scanner *scanner, struct error *err)
{
    const struct segment *segment = scanner->segment;
    uint64_t file_size = segment->preamble.file_size;
    for (uint64_t position = segment->end + 1; position + FRAME_HEADER_BYTES <= file_size;) {
        size_t size = MIN(READ_AHEAD_BYTES, file_size - position);
        const uint8_t *bytes = scan(scanner, position, size, err);
        if (bytes == NULL)
            return false;
        if (holds_header(slice_of(bytes, size), position, &segment->preamble))
            return fail_damaged(segment, err);
        position += size - (FRAME_HEADER_BYTES - 1);
    }
    return true;
}

/* The last frame may be only in the kernel's cache. If its sync failed, the kernel even takes it
 * for written, so it is written again. A full copy-on-write disk refuses that, yet must start. */
static bool sync_tail(struct scanner *scanner, uint64_t last_frame, struct error *err)
{
    struct file *file = scanner->segment->holder->file;
    size_t size = scanner->segment->end - last_frame;
    const uint8_t *bytes = scan(scanner, last_frame, MAX(size, 1), err);
    return bytes != NULL &&
           (file_write_at(file, last_frame, slice_of(bytes, size), err) ||
            err->code == ERROR_NO_SPACE) &&
           file_sync(file, err);
}

struct replay {
    struct wal *wal;
    const struct log_marks *marks;
    wal_visitor *visit;
    void *context;
};

static bool replay_segment(const struct replay *replay, size_t place, struct error *err)
{
    struct segment *segment = &replay->wal->segments.items[place];
    bool is_last = place + 1 == replay->wal->segments.count;
    struct scanner scanner = {.segment = segment};
    uint64_t end_max = is_last ? UINT64_MAX : segment[1].preamble.previous_end;
    uint64_t last_frame = segment->end;
    bool ok = true;
    while (ok && segment->end < end_max) {
        struct frame frame;
        ok = read_frame(&scanner, &frame, err);
        if (!ok || frame.bytes == NULL)
            break;
        ok = replay->visit(replay->context, &frame, err);
        last_frame = segment->end;
        segment->end += frame_size(&frame.header);
    }
    struct wal_position saved = replay->marks->saved;
    if (ok && ((!is_last && segment->end != end_max) ||
               (saved.generation == segment->preamble.number && segment->end < saved.byte)))
        ok = fail_damaged(segment, err);
    if (ok && is_last)
        ok = check_nothing_follows(&scanner, err) && sync_tail(&scanner, last_frame, err);
    segment->sealed = !is_last;
    buf_free(&scanner.bytes);
    if (!ok)
        error_wrap(err, "WAL segment \"%s\"", segment->holder->name);
    return ok;
}

static bool open_next_segment(struct wal *wal, struct error *err)
{
    char *path = wal_segment_path(wal, wal->next_generation);
    struct preamble preamble = {
        .kind = PREAMBLE_SEGMENT, .identity = wal->identity, .number = wal->next_generation};
    struct file *file;
    uint8_t bytes[PREAMBLE_BYTES];
    bool ok =
        fs_open(wal->fs, path, FS_WRITE, &file, err) && file_size(file, &preamble.file_size, err) &&
        file_read_at(file, 0, bytes, sizeof bytes, err) && preamble_decode(bytes, &preamble, err);
    if (!ok && err->code == ERROR_NOT_FOUND)
        error_set(err, ERROR_CORRUPT, "it is missing");
    if (!ok)
        error_wrap(err, "WAL segment \"%s\"", path);
    struct holder *holder = holder_new(wal->next_generation++, path, file);
    VEC_PUSH(&wal->segments, (struct segment){holder, preamble, PREAMBLE_BYTES, true});
    return ok;
}

/* The number in a name such as "12.wal", or -1. */
static int64_t number_in(const char *name, const char *extension)
{
    struct slice rest = slice_of_text(name);
    int64_t number;
    bool matches = text_parse_integer(text_split(&rest, '.'), &number) &&
                   slice_equal(rest, slice_of_text(extension));
    return matches ? number : -1;
}

static bool open_segments(struct wal *wal, const struct log_marks *marks, const fs_entries *files,
                          struct error *err)
{
    int64_t last_listed = 0;
    for (size_t i = 0; i < files->count; i++)
        last_listed = MAX(last_listed, number_in(files->items[i].name, "wal"));
    wal->identity = marks->identity;
    wal->next_generation = MAX(marks->first_generation, 1);
    bool ok = true;
    if (marks->identity == 0 && last_listed > 0)
        ok = FAIL(err, ERROR_CORRUPT, "the metadata knows nothing of the WAL in \"%s\"", wal->dir);
    while (ok && wal->next_generation <= MAX((uint64_t)last_listed, marks->saved.generation))
        ok = open_next_segment(wal, err);
    return ok;
}

static bool remove_leftovers(struct wal *wal, uint64_t first_generation, const fs_entries *files,
                             struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < files->count; i++) {
        const char *name = files->items[i].name;
        int64_t generation = number_in(name, "wal");
        if (number_in(name, "spare") >= 0 ||
            (generation >= 0 && (uint64_t)generation < first_generation)) {
            char *path = mem_format("%s/%s", wal->dir, name);
            ok = fs_remove(wal->fs, path, err);
            free(path);
        }
    }
    return ok;
}

bool wal_replay(struct wal *wal, const struct log_marks *marks, wal_visitor *visit, void *context,
                struct error *err)
{
    const struct replay replay = {wal, marks, visit, context};
    fs_entries files = {0};
    bool ok = fs_list(wal->fs, wal->dir, &files, err) && open_segments(wal, marks, &files, err);
    for (size_t i = 0; ok && i < wal->segments.count; i++)
        ok = replay_segment(&replay, i, err);
    ok = ok && remove_leftovers(wal, marks->first_generation, &files, err) &&
         fs_sync_folder(wal->fs, wal->dir, err);
    fs_entries_free(&files);
    return ok;
}
