#include "format/parquet/decompress.h"

#include "base/reader.h"
#include "format/parquet/format.h"

#define ZLIB_CONST
#include <inttypes.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

static bool undo_nothing(struct parquet_decompressor *state, struct slice from, uint8_t *to,
                         size_t size)
{
    memcpy(to, from.data, MIN(size, from.size));
    return size == from.size;
}

static bool undo_snappy(struct parquet_decompressor *state, struct slice from, uint8_t *to,
                        size_t size)
{
    size_t made = size;
    return snappy_uncompress((const char *)from.data, from.size, (char *)to, &made) == SNAPPY_OK &&
           made == size;
}

static bool undo_gzip(struct parquet_decompressor *state, struct slice from, uint8_t *to,
                      size_t size)
{
    enum {
        GZIP_OR_ZLIB = 32
    };
    z_stream stream = {.next_in = from.data, .avail_in = (uInt)from.size, .avail_out = (uInt)size};
    stream.next_out = to;
    int status = inflateInit2(&stream, MAX_WBITS + GZIP_OR_ZLIB);
    ASSERT(status == Z_OK);
    do { /* a page may have several members */
        status = inflate(&stream, Z_FINISH);
    } while (status == Z_STREAM_END && stream.avail_in > 0 && inflateReset(&stream) == Z_OK);
    inflateEnd(&stream);
    return status == Z_STREAM_END && stream.avail_out == 0;
}

static bool undo_lz4_raw(struct parquet_decompressor *state, struct slice from, uint8_t *to,
                         size_t size)
{
    return LZ4_decompress_safe((const char *)from.data, (char *)to, (int)from.size, (int)size) ==
           (int)size;
}

/* Hadoop puts both sizes before each block. Others have written one bare block under this name. */
static bool undo_lz4(struct parquet_decompressor *state, struct slice from, uint8_t *to,
                     size_t size)
{
    struct reader r = reader_of(from);
    size_t made = 0;
    while (r.left > 0 && !r.failed) {
        size_t block_size = reader_be32(&r);
        struct slice block = reader_slice(&r, reader_be32(&r));
        r.failed = r.failed || block_size > size - made ||
                   !undo_lz4_raw(state, block, to + made, block_size);
        made += block_size;
    }
    return (!r.failed && made == size) || undo_lz4_raw(state, from, to, size);
}

static bool undo_zstd(struct parquet_decompressor *state, struct slice from, uint8_t *to,
                      size_t size)
{
    if (state->zstd == NULL)
        state->zstd = ZSTD_createDCtx();
    ASSERT(state->zstd != NULL);
    return ZSTD_decompressDCtx(state->zstd, to, size, from.data, from.size) == size;
}

static const struct {
    const char *name;
    bool (*undo)(struct parquet_decompressor *, struct slice, uint8_t *, size_t);
} CODECS[] = {
    [PARQUET_UNCOMPRESSED] = {"uncompressed", undo_nothing},
    [PARQUET_SNAPPY] = {"Snappy", undo_snappy},
    [PARQUET_GZIP] = {"gzip", undo_gzip},
    [PARQUET_LZO] = {"LZO", NULL},
    [PARQUET_BROTLI] = {"Brotli", NULL},
    [PARQUET_LZ4] = {"LZ4", undo_lz4},
    [PARQUET_ZSTD] = {"zstd", undo_zstd},
    [PARQUET_LZ4_RAW] = {"raw LZ4", undo_lz4_raw},
};

bool parquet_decompress(struct parquet_decompressor *decompressor, int64_t codec, struct slice from,
                        uint8_t *to, size_t size, struct error *err)
{
    if ((uint64_t)codec >= ARRAY_COUNT(CODECS))
        return FAIL(err, ERROR_UNSUPPORTED, "codec number %" PRId64 " is not supported", codec);
    if (CODECS[codec].undo == NULL) {
        error_set(err, ERROR_UNSUPPORTED, "%s compression is not supported", CODECS[codec].name);
        error_hint(err, "write the file with zstd, Snappy, gzip or LZ4");
        return false;
    }
    if ((size > 0 || from.size > 0) && !CODECS[codec].undo(decompressor, from, to, size))
        return FAIL(err, ERROR_CORRUPT, "its %s data does not give the stated %zu bytes",
                    CODECS[codec].name, size);
    return true;
}

size_t parquet_decompressor_memory(const struct parquet_decompressor *decompressor)
{
    return ZSTD_sizeof_DCtx(decompressor->zstd);
}

void parquet_decompressor_free(struct parquet_decompressor *decompressor)
{
    ZSTD_freeDCtx(decompressor->zstd);
}
