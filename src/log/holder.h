/* A file that holds hot batches: a WAL segment, or a log file in the store. Counted, so that a
 * reader can go on after the batches were trimmed or moved. */
#pragma once

#include "base/fs.h"
#include "store/store.h"

#include <stdatomic.h>

struct holder {
    uint64_t number;   /* a segment's generation, or a log file's number */
    char *name;        /* its path or key */
    struct file *file; /* NULL for a log file, which is opened to be read */

    /* Its owner has one. Others are taken through the index, so none once nothing is hot. */
    atomic_size_t references;

    uint64_t hot_bytes; /* under the log's lock */
};

/* Takes `name` and `file`. */
struct holder *holder_new(uint64_t number, char *name, struct file *file);
struct holder *holder_retain(struct holder *holder);
void holder_release(struct holder *holder);

/* Whether anybody but its owner has it. */
bool holder_in_use(const struct holder *holder);

/* Keeps the last log file open from one read to the next. Start with only `store` set. */
struct holder_reader {
    struct store *store;
    const struct holder *opened;
    struct store_object *object;
};

/* Appends. The caller holds `holder` until the reader is closed. */
MUST_USE bool holder_read(struct holder_reader *reader, const struct holder *holder,
                          uint64_t position, size_t size, struct buf *out, struct error *err);
void holder_reader_close(struct holder_reader *reader);
