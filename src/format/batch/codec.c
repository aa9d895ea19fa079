/* Snappy comes raw from librdkafka, and from Java in xerial's frame: a 16-byte header that starts
 * with XERIAL_MAGIC, then raw blocks, each after its big-endian 32-bit size. */
#include "format/batch/codec.h"

#include "base/reader.h"

#include <lz4frame.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define ZLIB_CONST
#include <zlib.h>

#define XERIAL_MAGIC SLICE_LITERAL("\x82SNAPPY\0")
#define XERIAL_HEADER_BYTES 16
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define OUTPUT_STEP_BYTES (16 * KIB)
#define SNAPPY_TRUSTED_BYTES (256 * KIB)

struct batch_decompressor {
    size_t bytes_max; /* of the output at hand */
    z_stream gzip;
    bool gzip_ready;
    LZ4F_dctx *lz4;
    ZSTD_DCtx *zstd;
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_MALFORMED,
    OUTCOME_TOO_LARGE,
};

/* Room for the next piece of output. It reaches one byte past the limit, to show an excess. */
static size_t make_room(const struct batch_decompressor *codecs, struct buf *out, size_t wanted)
{
    size_t allowed = codecs->bytes_max + 1 - out->size;
    buf_reserve(out, MIN(wanted, allowed));
    return MIN(out->capacity - out->size, allowed);
}

static enum outcome gzip_decompress(struct batch_decompressor *codecs, struct slice packed,
                                    struct buf *out)
{
    z_stream *stream = &codecs->gzip;
    int status = codecs->gzip_ready ? inflateReset(stream) : inflateInit2(stream, GZIP_WINDOW_BITS);
    ASSERT(status == Z_OK);
    codecs->gzip_ready = true;
    stream->next_in = packed.data;
    stream->avail_in = (uInt)packed.size;
    while (status == Z_OK) {
        size_t room = make_room(codecs, out, OUTPUT_STEP_BYTES);
        stream->next_out = out->data + out->size;
        stream->avail_out = (uInt)room;
        status = inflate(stream, Z_NO_FLUSH);
        out->size += room - stream->avail_out;
        if (out->size > codecs->bytes_max)
            return OUTCOME_TOO_LARGE;
        if (status == Z_STREAM_END && stream->avail_in > 0)
            status = inflateReset(stream);
    }
    return status == Z_STREAM_END ? OUTCOME_DONE : OUTCOME_MALFORMED;
}

static enum outcome snappy_decompress_block(const struct batch_decompressor *codecs,
                                            struct slice block, struct buf *out)
{
    const char *from = (const char *)block.data;
    size_t size;
    if (snappy_uncompressed_length(from, block.size, &size) != SNAPPY_OK)
        return OUTCOME_MALFORMED;
    if (size > SNAPPY_TRUSTED_BYTES &&
        snappy_validate_compressed_buffer(from, block.size) != SNAPPY_OK)
        return OUTCOME_MALFORMED;
    if (size > codecs->bytes_max - out->size)
        return OUTCOME_TOO_LARGE;
    if (snappy_uncompress(from, block.size, (char *)buf_reserve(out, size), &size) != SNAPPY_OK)
        return OUTCOME_MALFORMED;
    out->size += size;
    return OUTCOME_DONE;
}

static enum outcome snappy_decompress(struct batch_decompressor *codecs, struct slice packed,
                                      struct buf *out)
{
    if (!slice_starts_with(packed, XERIAL_MAGIC))
        return snappy_decompress_block(codecs, packed, out);
    struct reader r = reader_of(packed);
    enum outcome outcome = OUTCOME_DONE;
    while (outcome == OUTCOME_DONE && r.left > 0) {
        bool is_header = slice_starts_with(slice_of(r.next, r.left), XERIAL_MAGIC);
        struct slice part = reader_slice(&r, is_header ? XERIAL_HEADER_BYTES : reader_be32(&r));
        if (r.failed)
            return OUTCOME_MALFORMED;
        if (!is_header)
            outcome = snappy_decompress_block(codecs, part, out);
    }
    return outcome;
}

static enum outcome lz4_decompress(struct batch_decompressor *codecs, struct slice packed,
                                   struct buf *out)
{
    if (codecs->lz4 == NULL) {
        size_t status = LZ4F_createDecompressionContext(&codecs->lz4, LZ4F_VERSION);
        ASSERT(!LZ4F_isError(status));
    }
    enum outcome outcome = OUTCOME_MALFORMED;
    for (;;) {
        size_t produced = make_room(codecs, out, 4 * OUTPUT_STEP_BYTES);
        size_t consumed = packed.size;
        size_t expected = LZ4F_decompress(codecs->lz4, out->data + out->size, &produced,
                                          packed.data, &consumed, NULL);
        if (LZ4F_isError(expected) || produced + consumed == 0)
            break;
        out->size += produced;
        packed = slice_from(packed, consumed);
        if (out->size > codecs->bytes_max) {
            outcome = OUTCOME_TOO_LARGE;
            break;
        }
        if (expected == 0 && packed.size == 0)
            return OUTCOME_DONE;
    }
    /* Resetting is not enough: lz4 1.9 would still count on the rest of this frame's size. */
    LZ4F_freeDecompressionContext(codecs->lz4);
    codecs->lz4 = NULL;
    return outcome;
}

/* In one call, again with more room if need be. Streaming would allocate the window that the frame
 * claims, and copy everything once more. */
static enum outcome zstd_decompress(struct batch_decompressor *codecs, struct slice packed,
                                    struct buf *out)
{
    if (codecs->zstd == NULL)
        codecs->zstd = ZSTD_createDCtx();
    ASSERT(codecs->zstd);
    for (size_t wanted = 16 * packed.size + OUTPUT_STEP_BYTES;;) {
        size_t room = make_room(codecs, out, wanted);
        size_t size = ZSTD_decompressDCtx(codecs->zstd, out->data, room, packed.data, packed.size);
        if (!ZSTD_isError(size)) {
            out->size = size;
            return size > codecs->bytes_max ? OUTCOME_TOO_LARGE : OUTCOME_DONE;
        }
        if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall)
            return OUTCOME_MALFORMED;
        if (room > codecs->bytes_max)
            return OUTCOME_TOO_LARGE;
        wanted = 4 * room;
    }
}

static void gzip_compress(struct slice plain, struct buf *out)
{
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.size};
    int status =
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY);
    ASSERT(status == Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, plain.size);
    stream.next_out = buf_reserve(out, stream.avail_out);
    status = deflate(&stream, Z_FINISH);
    ASSERT(status == Z_STREAM_END);
    out->size += stream.total_out;
    deflateEnd(&stream);
}

static void snappy_compress_raw(struct slice plain, struct buf *out)
{
    size_t size = snappy_max_compressed_length(plain.size);
    char *to = (char *)buf_reserve(out, size);
    snappy_status status = snappy_compress((const char *)plain.data, plain.size, to, &size);
    ASSERT(status == SNAPPY_OK);
    out->size += size;
}

static void lz4_compress(struct slice plain, struct buf *out)
{
    /* Java reads independent blocks only. */
    const LZ4F_preferences_t options = {.frameInfo.blockMode = LZ4F_blockIndependent};
    size_t room = LZ4F_compressFrameBound(plain.size, &options);
    size_t size =
        LZ4F_compressFrame(buf_reserve(out, room), room, plain.data, plain.size, &options);
    ASSERT(!LZ4F_isError(size));
    out->size += size;
}

static void zstd_compress(struct slice plain, struct buf *out)
{
    size_t room = ZSTD_compressBound(plain.size);
    size_t size = ZSTD_compress(buf_reserve(out, room), room, plain.data, plain.size, 1);
    ASSERT(!ZSTD_isError(size));
    out->size += size;
}

static const struct {
    const char *name;
    enum outcome (*decompress)(struct batch_decompressor *, struct slice, struct buf *);
    void (*compress)(struct slice, struct buf *);
} codec_table[] = {
    [BATCH_CODEC_GZIP] = {"gzip", gzip_decompress, gzip_compress},
    [BATCH_CODEC_SNAPPY] = {"snappy", snappy_decompress, snappy_compress_raw},
    [BATCH_CODEC_LZ4] = {"lz4", lz4_decompress, lz4_compress},
    [BATCH_CODEC_ZSTD] = {"zstd", zstd_decompress, zstd_compress},
};

struct batch_decompressor *batch_decompressor_open(void)
{
    return mem_zeroed(1, sizeof(struct batch_decompressor));
}

void batch_decompressor_close(struct batch_decompressor *codecs)
{
    if (codecs == NULL)
        return;
    if (codecs->gzip_ready)
        inflateEnd(&codecs->gzip);
    LZ4F_freeDecompressionContext(codecs->lz4);
    ZSTD_freeDCtx(codecs->zstd);
    free(codecs);
}

bool batch_decompress(struct batch_decompressor *codecs, enum batch_codec codec,
                      struct slice packed, size_t bytes_max, struct buf *out, struct error *err)
{
    ASSERT(codec != BATCH_CODEC_NONE && packed.size <= UINT32_MAX);
    if ((size_t)codec >= ARRAY_COUNT(codec_table))
        return FAIL(err, ERROR_UNSUPPORTED, "record batch has unknown compression codec %d", codec);
    out->size = 0;
    codecs->bytes_max = bytes_max;
    enum outcome outcome = codec_table[codec].decompress(codecs, packed, out);
    if (outcome == OUTCOME_TOO_LARGE)
        return FAIL(err, ERROR_TOO_LARGE, "record batch is larger than %zu MiB when decompressed",
                    bytes_max / MIB);
    return outcome == OUTCOME_DONE ||
           FAIL(err, ERROR_INVALID, "record batch holds malformed %s data",
                codec_table[codec].name);
}

void batch_compress(enum batch_codec codec, struct slice plain, struct buf *out)
{
    ASSERT(codec != BATCH_CODEC_NONE && (size_t)codec < ARRAY_COUNT(codec_table));
    codec_table[codec].compress(plain, out);
}
