/* What the small binary values of this folder share: a version byte first, then varints. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/reader.h"

#define PACKED_VERSION 1

static inline void packed_begin(struct buf *out)
{
    buf_put_byte(out, PACKED_VERSION);
}

/* A reader past the version byte. It has failed if the version is not ours. */
static inline struct reader packed_open(struct slice bytes)
{
    struct reader r = reader_of(bytes);
    r.failed |= reader_byte(&r) != PACKED_VERSION;
    return r;
}

/* A count of items that take a byte or more each. */
static inline size_t packed_count(struct reader *r)
{
    uint64_t count = reader_varint(r);
    r->failed |= count > r->left;
    return r->failed ? 0 : count;
}

/* Checks that `r` read all of `bytes`, which are the `what` of something. */
MUST_USE static inline bool packed_close(const struct reader *r, struct slice bytes,
                                         const char *what, struct error *err)
{
    if (bytes.size > 0 && bytes.data[0] > PACKED_VERSION)
        return FAIL(err, ERROR_UNSUPPORTED, "%s: format version %d is newer than this Tarn", what,
                    bytes.data[0]);
    return reader_finished(r) || FAIL(err, ERROR_CORRUPT, "%s: damaged", what);
}
