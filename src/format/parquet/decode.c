#include "format/parquet/decode.h"

#include "format/parquet/bits.h"
#include "format/parquet/delta.h"
#include "format/parquet/limits.h"
#include "format/parquet/rle.h"

#include <inttypes.h>

struct job {
    struct reader *r;
    size_t count;
    struct parquet_decoded *to;
    struct parquet_values *out;
    bool too_large;
};

static uint8_t *room_for_data(struct job *job, size_t size)
{
    job->too_large = size > PARQUET_PAGE_BYTES_MAX;
    uint8_t *data = job->too_large ? NULL : scratch_array(&job->to->data, size, 1);
    job->out->data = data;
    return data;
}

static uint32_t *room_for_offsets(struct job *job)
{
    uint32_t *offsets = scratch_array(&job->to->offsets, job->count + 1, sizeof *offsets);
    offsets[0] = 0;
    job->out->offsets = offsets;
    return offsets;
}

static bool plain_fixed(struct job *job)
{
    job->out->data = reader_take(job->r, job->count * job->out->width);
    return job->out->data != NULL;
}

static bool plain_booleans(struct job *job)
{
    const uint8_t *bits = reader_take(job->r, (job->count + 7) / 8);
    uint8_t *to = bits ? room_for_data(job, job->count) : NULL;
    for (size_t i = 0; to && i < job->count; i++)
        to[i] = bits_get(bits, i);
    return to != NULL;
}

static bool plain_arrays(struct job *job)
{
    if (job->count > job->r->left / 4)
        return false;
    uint32_t *offsets = room_for_offsets(job);
    uint8_t *to = room_for_data(job, job->r->left);
    for (size_t i = 0; to && i < job->count; i++) {
        uint32_t size = reader_le32(job->r);
        const uint8_t *value = reader_take(job->r, size);
        if (value == NULL)
            return false;
        copy_padded(to + offsets[i], value, size);
        offsets[i + 1] = offsets[i] + size;
    }
    return to != NULL;
}

static bool rle_booleans(struct job *job)
{
    struct reader runs = reader_of(reader_slice(job->r, reader_le32(job->r)));
    struct parquet_rle rle = {.r = &runs, .width = 1, .limit = 2};
    uint8_t *to = room_for_data(job, job->count);
    return to && parquet_rle_decode8(&rle, to, job->count);
}

static bool delta_integers(struct job *job)
{
    uint8_t *to = room_for_data(job, job->count * job->out->width);
    return to && parquet_delta_decode(job->r, to, job->count, job->out->width);
}

/* All the lengths as deltas, then all the bytes. */
static bool lengths_then_bytes(struct job *job)
{
    uint32_t *offsets = room_for_offsets(job);
    if (!parquet_delta_decode(job->r, offsets + 1, job->count, sizeof *offsets))
        return false;
    size_t end = 0;
    for (size_t i = 1; i <= job->count; i++) {
        end += offsets[i];
        offsets[i] = (uint32_t)end;
    }
    job->out->data = reader_take(job->r, end);
    return job->out->data != NULL;
}

/* How many bytes each value shares with the one before, then the rest of each, as above. */
static bool prefixes_then_suffixes(struct job *job)
{
    uint32_t *prefixes = scratch_array(&job->to->prefixes, job->count, sizeof *prefixes);
    if (!parquet_delta_decode(job->r, prefixes, job->count, sizeof *prefixes) ||
        !lengths_then_bytes(job))
        return false;
    struct parquet_values suffixes = *job->out;
    size_t total = 0;
    for (size_t i = 0, size = 0; i < job->count; i++) {
        if (prefixes[i] > size)
            return false;
        size = prefixes[i] + parquet_value(&suffixes, i).size;
        if (suffixes.width > 0 && size != suffixes.width)
            return false;
        total += size;
    }
    uint8_t *to = room_for_data(job, total);
    if (to == NULL)
        return false;
    /* Each value's offset takes the place of its suffix's, once that has been used. */
    uint32_t *offsets = (void *)job->to->offsets.data;
    uint32_t start = 0;
    for (size_t i = 0; i < job->count; i++) {
        struct slice suffix = parquet_value(&suffixes, i);
        copy_padded(to + start, to + (i > 0 ? offsets[i - 1] : 0), prefixes[i]);
        copy_padded(to + start + prefixes[i], suffix.data, suffix.size);
        offsets[i] = start;
        start += prefixes[i] + (uint32_t)suffix.size;
    }
    offsets[job->count] = start;
    job->out->offsets = suffixes.width > 0 ? NULL : offsets;
    return true;
}

/* Every value's first byte, then every value's second, and so on. */
static bool split_streams(struct job *job)
{
    size_t width = job->out->width;
    const uint8_t *from = reader_take(job->r, job->count * width);
    uint8_t *to = from && job->r->left == 0 ? room_for_data(job, job->count * width) : NULL;
    for (size_t byte = 0; to && byte < width; byte++) {
        for (size_t i = 0; i < job->count; i++)
            to[i * width + byte] = *from++;
    }
    return to != NULL;
}

#define OF(physical) (1U << PARQUET_##physical)
#define OF_FIXED_WIDTH (OF(INT32) | OF(INT64) | OF(FLOAT) | OF(DOUBLE) | OF(FIXED_ARRAY))

static const struct decoder {
    enum parquet_encoding encoding;
    unsigned physicals;
    const char *name;
    bool (*decode)(struct job *job);
} DECODERS[] = {
    {PARQUET_PLAIN, OF_FIXED_WIDTH | OF(INT96), "PLAIN", plain_fixed},
    {PARQUET_PLAIN, OF(BOOLEAN), "PLAIN", plain_booleans},
    {PARQUET_PLAIN, OF(BYTE_ARRAY), "PLAIN", plain_arrays},
    {PARQUET_RLE, OF(BOOLEAN), "RLE", rle_booleans},
    {PARQUET_DELTA, OF(INT32) | OF(INT64), "DELTA_BINARY_PACKED", delta_integers},
    {PARQUET_DELTA_LENGTH, OF(BYTE_ARRAY), "DELTA_LENGTH_BYTE_ARRAY", lengths_then_bytes},
    {PARQUET_DELTA_PREFIX, OF(BYTE_ARRAY) | OF(FIXED_ARRAY), "DELTA_BYTE_ARRAY",
     prefixes_then_suffixes},
    {PARQUET_BYTE_STREAM_SPLIT, OF_FIXED_WIDTH, "BYTE_STREAM_SPLIT", split_streams},
};

bool parquet_decode(struct reader *r, int64_t encoding, struct parquet_storage storage,
                    size_t count, struct parquet_decoded *to, struct parquet_values *out,
                    struct error *err)
{
    *out = (struct parquet_values){.count = count, .width = storage.width};
    struct job job = {r, count, to, out, false};
    for (const struct decoder *d = DECODERS; d < DECODERS + ARRAY_COUNT(DECODERS); d++) {
        if (d->encoding != encoding || !(d->physicals >> storage.physical & 1))
            continue;
        if (storage.physical == PARQUET_BOOLEAN)
            out->width = 1;
        if (d->decode(&job))
            return true;
        if (job.too_large)
            return parquet_page_too_large(err);
        return FAIL(err, ERROR_CORRUPT, "its %s values are malformed", d->name);
    }
    if (encoding >= PARQUET_ENCODING_COUNT)
        return FAIL(err, ERROR_UNSUPPORTED, "encoding number %" PRId64 "%s is not supported",
                    encoding, encoding == PARQUET_ENCODING_COUNT ? " (ALP)" : "");
    return FAIL(err, ERROR_CORRUPT, "encoding number %" PRId64 " is not for its type", encoding);
}
