#include "cli/produce_source.h"

#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define GZIP_ONLY (MAX_WBITS + 16)

struct gunzip {
    z_stream stream;
    bool in_member;
    bool has_more; /* the last call filled its output */
    uint8_t stored[64 * KIB];
};

static bool read_range(int fd, uint64_t offset, size_t size, uint8_t *to, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, to + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return FAIL(err, ERROR_IO, "the file has shrunk while it was being read");
        if (got < 0 && errno != EINTR)
            return FAIL_SYSTEM(err, errno, "cannot read");
        done += (size_t)MAX(got, 0);
    }
    return true;
}

static bool refuse_spool(const char *folder, struct error *err)
{
    error_set_system(err, errno, "cannot keep a copy of the input in %s", folder);
    error_hint(err, "set TMPDIR to a folder with room, or name a file instead of a pipe");
    return false;
}

bool spool_append(struct spool *spool, struct slice bytes, struct error *err)
{
    spool->size += bytes.size;
    if (spool->size <= SOURCE_KEPT_IN_MEMORY_BYTES) {
        buf_put_slice(&spool->first, bytes);
        return true;
    }
    const char *folder = invocation_variable("TMPDIR");
    folder = folder ? folder : "/tmp";
    if (!spool->has_file) {
        char *path = mem_format("%s/tarn-XXXXXX", folder);
        spool->fd = mkostemp(path, O_CLOEXEC);
        spool->has_file = spool->fd >= 0;
        bool ok = (spool->has_file && unlink(path) == 0) || refuse_spool(folder, err);
        free(path);
        if (!ok)
            return false;
    }
    while (bytes.size > 0) {
        ssize_t written = write(spool->fd, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR)
            return refuse_spool(folder, err);
        bytes = slice_from(bytes, (size_t)MAX(written, 0));
    }
    return true;
}

bool spool_read(struct spool *spool, uint64_t offset, size_t size, uint8_t *to, struct error *err)
{
    size_t near = offset < spool->first.size ? MIN(size, spool->first.size - offset) : 0;
    if (near > 0)
        memcpy(to, spool->first.data + offset, near);
    return read_range(spool->fd, offset + near - spool->first.size, size - near, to + near, err);
}

void spool_free(struct spool *spool)
{
    if (spool->has_file)
        close(spool->fd);
    buf_free(&spool->first);
}

bool source_open(struct source *source, const char *path, struct error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *source = (struct source){
        .fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC),
        .keeps = true,
    };
    struct stat status;
    if (source->fd < 0 || fstat(source->fd, &status) != 0)
        return FAIL_SYSTEM(err, errno, "cannot read");
    off_t start = S_ISREG(status.st_mode) ? lseek(source->fd, 0, SEEK_CUR) : -1;
    source->is_file = start >= 0 && start < status.st_size;
    if (source->is_file) {
        source->start = (uint64_t)start;
        source->size = (uint64_t)(status.st_size - start);
    }
    return true;
}

void source_close(struct source *source)
{
    if (source->is_file)
        lseek(source->fd, 0, SEEK_END); /* stdin is used up, as a pipe would be */
    if (source->fd >= 0)
        close(source->fd);
    if (source->gunzip)
        inflateEnd(&source->gunzip->stream);
    free(source->gunzip);
    spool_free(&source->kept);
}

void source_rewind(struct source *source)
{
    ASSERT(source->keeps);
    source->position = 0;
    source->ended = false;
    if (source->gunzip) {
        inflateReset(&source->gunzip->stream);
        source->gunzip->stream.avail_in = 0;
        source->gunzip->in_member = source->gunzip->has_more = false;
    }
}

void source_use_gzip(struct source *source)
{
    source->gunzip = mem_zeroed(1, sizeof *source->gunzip);
    int status = inflateInit2(&source->gunzip->stream, GZIP_ONLY);
    ASSERT(status == Z_OK);
    source_rewind(source);
}

static bool wait_for(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

bool source_ready(const struct source *source, int timeout_ms)
{
    const struct gunzip *gunzip = source->gunzip;
    return source->is_file || source->drained || source->position < source->kept.size ||
           (gunzip && (gunzip->has_more || gunzip->stream.avail_in > 0)) ||
           wait_for(source->fd, timeout_ms);
}

static bool read_pipe(struct source *source, uint8_t *to, size_t size, size_t *got,
                      struct error *err)
{
    ssize_t count = 0;
    while (!source->drained && (count = read(source->fd, to, size)) < 0) {
        if (errno != EINTR && errno != EAGAIN)
            return FAIL_SYSTEM(err, errno, "cannot read");
        wait_for(source->fd, -1);
    }
    *got = (size_t)count;
    source->drained = count == 0;
    return !source->keeps || spool_append(&source->kept, slice_of(to, *got), err);
}

/* Gives none only at the end. */
static bool read_stored(struct source *source, uint8_t *to, size_t size, size_t *got,
                        struct error *err)
{
    bool ok;
    *got = 0;
    if (source->is_file) {
        *got = MIN(size, source->size - source->position);
        ok = source_read_at(source, source->position, *got, to, err);
    } else if (source->position < source->kept.size) {
        *got = MIN(size, source->kept.size - source->position);
        ok = spool_read(&source->kept, source->position, *got, to, err);
    } else {
        ok = read_pipe(source, to, size, got, err);
    }
    source->position += *got;
    return ok;
}

static bool read_gzip(struct source *source, uint8_t *to, size_t size, size_t *got,
                      struct error *err)
{
    struct gunzip *gunzip = source->gunzip;
    z_stream *stream = &gunzip->stream;
    *got = 0;
    if (stream->avail_in == 0 && !gunzip->has_more) {
        size_t count;
        if (!read_stored(source, gunzip->stored, sizeof gunzip->stored, &count, err))
            return false;
        if (count == 0 && gunzip->in_member)
            return FAIL(err, ERROR_CORRUPT, "the gzip data is cut short");
        source->ended = count == 0;
        stream->next_in = gunzip->stored;
        stream->avail_in = (uInt)count;
    }
    /* Zeros may pad a member. */
    for (; !gunzip->in_member && stream->avail_in > 0 && *stream->next_in == 0; stream->avail_in--)
        stream->next_in++;
    if (!gunzip->in_member && stream->avail_in == 0)
        return true;

    stream->next_out = to;
    stream->avail_out = (uInt)MIN(size, GIB);
    int status = inflate(stream, Z_NO_FLUSH);
    *got = (size_t)(stream->next_out - to);
    gunzip->in_member = status != Z_STREAM_END;
    gunzip->has_more = gunzip->in_member && stream->avail_out == 0;
    if (status == Z_STREAM_END)
        inflateReset(stream);
    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ||
           FAIL(err, ERROR_CORRUPT, "the gzip data is damaged: %s",
                stream->msg ? stream->msg : zError(status));
}

bool source_read(struct source *source, uint8_t *to, size_t size, size_t *got, struct error *err)
{
    if (source->gunzip)
        return read_gzip(source, to, size, got, err);
    if (!read_stored(source, to, size, got, err))
        return false;
    source->ended = *got == 0;
    return true;
}

bool source_read_at(const struct source *source, uint64_t offset, size_t size, uint8_t *to,
                    struct error *err)
{
    return read_range(source->fd, source->start + offset, size, to, err);
}
