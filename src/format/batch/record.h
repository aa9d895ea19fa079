/* A record, and its headers. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

/* A null key or value differs from an empty one. */
struct record {
    int64_t offset;
    int64_t timestamp_ms;
    struct slice key;
    struct slice value;
    uint32_t header_count;
    struct slice headers; /* as on the wire, without their count */
};

struct record_header {
    struct slice name; /* never null; any bytes */
    struct slice value;
};

/* Moves the first header of `*headers` to `*out`. False if no whole one is left. */
static inline bool record_header_next(struct slice *headers, struct record_header *out)
{
    struct reader r = reader_of(*headers);
    out->name = reader_sized(&r);
    out->value = reader_sized(&r);
    if (r.failed || out->name.data == NULL)
        return false;
    *headers = slice_of(r.next, r.left);
    return true;
}

static inline void record_header_put(struct buf *headers, struct record_header header)
{
    buf_put_zigzag(headers, (int64_t)header.name.size);
    buf_put_slice(headers, header.name);
    buf_put_sized(headers, header.value);
}
