#include "format/parquet/compress.h"

#define ZSTD_STATIC_LINKING_ONLY /* for the number of one parameter, which a library may refuse */
#include <zstd.h>

#define LEVEL 1
#define PAGE_BYTES_MIN 96   /* below which zstd's own tables outweigh the gain */
#define SAVING_BYTES_MIN 48 /* that are worth the microseconds of building those tables */
#define TRIAL_PAGES 32

static ZSTD_CCtx *context_new(enum parquet_effort effort)
{
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ASSERT(context != NULL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
    if (effort == EFFORT_CODES_ONLY) {
        /* At this level the target length is the stride of the search for repeats. */
        ZSTD_CCtx_setParameter(context, ZSTD_c_targetLength, ZSTD_TARGETLENGTH_MAX);
        ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, ZSTD_HASHLOG_MIN);
        ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
    }
    return context;
}

/* A frame of one segment whose blocks are not compressed (RFC 8878, section 3.1.1). */
static void store(struct slice page, struct buf *frame)
{
    enum {
        SINGLE_SEGMENT = 0x20,
        FOUR_BYTE_SIZE = 0x80
    };
    bool small = page.size <= UINT8_MAX;
    buf_put_le32(frame, ZSTD_MAGICNUMBER);
    buf_put_byte(frame, small ? SINGLE_SEGMENT : SINGLE_SEGMENT | FOUR_BYTE_SIZE);
    buf_put(frame, &page.size, small ? 1 : 4);
    do {
        size_t size = MIN(page.size, ZSTD_BLOCKSIZE_MAX);
        size_t header = size << 3 | (size == page.size);
        buf_put(frame, &header, 3);
        buf_put(frame, page.data, size);
        page = slice_from(page, size);
    } while (page.size > 0);
}

static struct slice make_frame(struct parquet_compressor *compressor, enum parquet_effort effort,
                               struct slice page, struct buf *frame)
{
    frame->size = 0;
    if (effort == EFFORT_NONE) {
        store(page, frame);
        return buf_slice(frame);
    }
    if (compressor->contexts[effort] == NULL)
        compressor->contexts[effort] = context_new(effort);
    size_t room = ZSTD_compressBound(page.size);
    uint8_t *to = buf_reserve(frame, room);
    size_t size = ZSTD_compress2(compressor->contexts[effort], to, room, page.data, page.size);
    ASSERT(!ZSTD_isError(size));
    frame->size = size;
    return buf_slice(frame);
}

static enum parquet_effort least_effort(struct parquet_compressor *compressor, struct slice page,
                                        size_t full_bytes)
{
    size_t close_enough = full_bytes + full_bytes / 32 + SAVING_BYTES_MIN;
    if (page.size <= close_enough)
        return EFFORT_NONE;
    struct slice coded = make_frame(compressor, EFFORT_CODES_ONLY, page, &compressor->trial);
    return coded.size <= close_enough ? EFFORT_CODES_ONLY : EFFORT_FULL;
}

struct slice parquet_compress(struct parquet_compressor *compressor, struct parquet_habit *habit,
                              struct slice page)
{
    if (page.size < PAGE_BYTES_MIN)
        return make_frame(compressor, EFFORT_NONE, page, &compressor->frame);

    /* A page of quite another size holds other data, of which the trial says nothing. */
    bool alike = page.size <= habit->page_bytes * 3 / 2 && habit->page_bytes <= page.size * 3 / 2;
    if (habit->pages_left > 0) {
        habit->pages_left--;
        enum parquet_effort effort = alike ? habit->effort : EFFORT_FULL;
        return make_frame(compressor, effort, page, &compressor->frame);
    }
    struct slice frame = make_frame(compressor, EFFORT_FULL, page, &compressor->frame);
    if (habit->page_bytes > 0) { /* else this may be the only page */
        habit->effort = least_effort(compressor, page, frame.size);
        habit->pages_left = TRIAL_PAGES;
    }
    habit->page_bytes = page.size;
    return frame;
}

size_t parquet_compressor_memory(const struct parquet_compressor *compressor)
{
    size_t bytes = compressor->frame.capacity + compressor->trial.capacity;
    for (size_t i = 0; i < ARRAY_COUNT(compressor->contexts); i++)
        bytes += ZSTD_sizeof_CCtx(compressor->contexts[i]);
    return bytes;
}

void parquet_compressor_free(struct parquet_compressor *compressor)
{
    for (size_t i = 0; i < ARRAY_COUNT(compressor->contexts); i++)
        ZSTD_freeCCtx(compressor->contexts[i]);
    buf_free(&compressor->frame);
    buf_free(&compressor->trial);
}
