/* The bytes of a file or a pipe, with any gzip taken off. They can be read again from the start:
 * what comes from a pipe is kept, in memory at first and then in a temporary file. Blocks. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#define SOURCE_KEPT_IN_MEMORY_BYTES (4 * MIB)

/* Bytes that were put aside. Starts zeroed. */
struct spool {
    struct buf first;
    bool has_file;
    int fd; /* holds those that follow `first` */
    uint64_t size;
};

MUST_USE bool spool_append(struct spool *spool, struct slice bytes, struct error *err);

/* The range lies within the spool. */
MUST_USE bool spool_read(struct spool *spool, uint64_t offset, size_t size, uint8_t *to,
                         struct error *err);
void spool_free(struct spool *spool);

struct source {
    int fd;
    bool is_file;
    uint64_t start;    /* a file's offset when it was opened */
    uint64_t size;     /* of a file, from there */
    uint64_t position; /* in the bytes as they are stored */
    bool drained;      /* a pipe has ended */
    bool ended;        /* all has been given */
    bool keeps;        /* clear it once there will be no more rewinding */
    struct spool kept;
    struct gunzip *gunzip; /* or NULL */
};

/* "-" is stdin. Close it whatever the result. */
MUST_USE bool source_open(struct source *source, const char *path, struct error *err);
void source_close(struct source *source);

void source_rewind(struct source *source);

/* Rewinds, and decompresses from now on. */
void source_use_gzip(struct source *source);

/* Whether source_read() would not have to wait longer than this. */
bool source_ready(const struct source *source, int timeout_ms);

/* Waits at most once, and so may give no bytes before the end. */
MUST_USE bool source_read(struct source *source, uint8_t *to, size_t size, size_t *got,
                          struct error *err);

/* A range of a file that is not compressed. */
MUST_USE bool source_read_at(const struct source *source, uint64_t offset, size_t size, uint8_t *to,
                             struct error *err);
