#include "format/parquet/page.h"

#include "base/hash.h"
#include "format/parquet/bits.h"
#include "format/parquet/rle.h"
#include "format/parquet/thrift.h"

enum level_kind {
    REPETITIONS,
    DEFINITIONS,
};

/* The numbers are the field ids of parquet.thrift. */
bool parquet_page_header_parse(struct slice bytes, struct parquet_page_header *header)
{
    int64_t outer[5] = {-1, -1, -1, -1, INT64_MIN};
    int64_t inner[8] = {0};
    int64_t inner_id = 0;
    struct reader r = reader_of(bytes);
    for (struct thrift_struct s = thrift_struct_at(&r); thrift_next(&s);) {
        if (s.id >= 1 && s.id <= 4) {
            outer[s.id] = thrift_integer(&s);
        } else if (s.id >= 5 && s.id <= 8) {
            inner_id = s.id;
            thrift_integers(thrift_enter(&s), inner, ARRAY_COUNT(inner));
        }
    }
    bool is_v2 = outer[1] == PARQUET_DATA_PAGE_V2;
    *header = (struct parquet_page_header){
        .header_bytes = bytes.size - r.left,
        .type = outer[1],
        .plain_bytes = (size_t)outer[2],
        .stored_bytes = (size_t)outer[3],
        .has_checksum = outer[4] != INT64_MIN,
        .checksum = (uint32_t)outer[4],
        .count = (size_t)inner[1],
        .encoding = inner[is_v2 ? 4 : 2],
        .levels = {inner[is_v2 ? 6 : 4], inner[is_v2 ? 5 : 3]},
        .compressed = !is_v2 || inner[7] != 0,
    };
    if (r.failed || outer[1] < 0 || outer[2] < 0 || outer[3] < 0)
        return false;
    return outer[1] == PARQUET_INDEX_PAGE || (inner_id - 5 == outer[1] && inner[1] >= 0);
}

size_t parquet_count_level(const uint8_t *levels, size_t count, uint8_t level)
{
    enum {
        BLOCK = 64 /* of a fixed size, for vector instructions */
    };
    size_t found = 0;
    size_t at = 0;
    for (; at + BLOCK <= count; at += BLOCK) {
        uint8_t in_block = 0;
        for (size_t i = 0; i < BLOCK; i++)
            in_block = (uint8_t)(in_block + (levels[at + i] == level));
        found += in_block;
    }
    for (; at < count; at++)
        found += levels[at] == level;
    return found;
}

/* No checksum covers a header, so ours must agree with all else that we know. */
static bool could_be_ours(const struct parquet_page_context *context,
                          const struct parquet_page_header *header)
{
    bool levels_fit = header->levels[0] == PARQUET_RLE && header->levels[1] == PARQUET_RLE;
    return header->has_checksum && (uint64_t)header->encoding < PARQUET_ENCODING_COUNT &&
           context->chunk->encodings >> header->encoding & 1 &&
           (header->type == PARQUET_DICTIONARY_PAGE || levels_fit) &&
           header->count <= (uint64_t)context->chunk->value_count &&
           header->plain_bytes <= PARQUET_PAGE_BYTES_MAX;
}

static bool read_body(struct parquet_page *page, const struct parquet_page_context *context,
                      const struct parquet_page_header *header, struct slice stored,
                      struct error *err)
{
    if (context->ours && !could_be_ours(context, header))
        return FAIL(err, ERROR_CORRUPT, "its header is damaged");
    if (header->has_checksum && header->checksum != hash_crc32(0, stored))
        return FAIL(err, ERROR_CORRUPT, "it fails its checksum");
    if (header->plain_bytes > PARQUET_PAGE_BYTES_MAX || header->count > PARQUET_PAGE_VALUES_MAX)
        return parquet_page_too_large(err);
    size_t levels_size = 0;
    for (size_t i = 0; i < 2 && header->type == PARQUET_DATA_PAGE_V2; i++) {
        if ((uint64_t)header->levels[i] > MIN(stored.size, header->plain_bytes) - levels_size)
            return FAIL(err, ERROR_CORRUPT, "its levels are larger than itself");
        levels_size += (size_t)header->levels[i];
    }
    uint8_t *body = scratch_array(&page->body, header->plain_bytes, 1);
    memcpy(body, stored.data, levels_size);
    int64_t codec = header->compressed ? context->chunk->codec : PARQUET_UNCOMPRESSED;
    return parquet_decompress(context->decompressor, codec, slice_from(stored, levels_size),
                              body + levels_size, header->plain_bytes - levels_size, err);
}

/* The packing of the oldest files, which starts at the highest bit. */
static bool unpack_old_levels(struct reader *r, uint8_t level_max, uint8_t *to, size_t count)
{
    unsigned width = bits_needed(level_max);
    const uint8_t *packed = reader_take(r, (count * width + 7) / 8);
    for (size_t i = 0; packed && i < count; i++) {
        size_t at = i * width;
        to[i] = (uint8_t)(load_be64(packed + at / 8) << (at % 8) >> (64 - width));
        if (to[i] > level_max)
            return false;
    }
    return packed != NULL;
}

static bool read_levels(struct parquet_page *page, const struct parquet_page_context *context,
                        const struct parquet_page_header *header, enum level_kind kind,
                        struct reader *r)
{
    uint8_t level_max = kind == REPETITIONS ? context->leaf->repetition : context->leaf->definition;
    bool is_v2 = header->type == PARQUET_DATA_PAGE_V2;
    struct slice bytes = reader_slice(r, is_v2 ? (size_t)header->levels[kind] : 0);
    if (level_max == 0 && kind == REPETITIONS)
        return true;
    uint8_t *to = scratch_array(&page->levels[kind], page->count, 1);
    if (level_max == 0) {
        memset(to, 0, page->count);
        return true;
    }
    if (!is_v2 && header->levels[kind] != PARQUET_RLE)
        return header->levels[kind] == PARQUET_BIT_PACKED &&
               unpack_old_levels(r, level_max, to, page->count);
    struct reader runs = reader_of(is_v2 ? bytes : reader_slice(r, reader_le32(r)));
    struct parquet_rle rle = {&runs, bits_needed(level_max), level_max + 1U, 0};
    /* Levels that are left over show a header whose count has shrunk. */
    return !r->failed && parquet_rle_decode8(&rle, to, page->count) &&
           !(context->ours && (runs.left > 0 || rle.following != 0));
}

/* An entry can continue a list only if both it and the entry before are elements of that list. */
static bool repetitions_fit(const struct parquet_page *page, const struct parquet_node *leaf,
                            uint8_t *last_definition)
{
    uint8_t element_levels[PARQUET_DEPTH_MAX + 1] = {0};
    for (const struct parquet_node *node = leaf; node; node = node->parent)
        element_levels[node->repetition] = node->slot_level;
    bool fit = true;
    uint8_t last = *last_definition;
    for (size_t i = 0; i < page->count; i++) {
        fit &= MIN(last, page->definitions[i]) >= element_levels[page->repetitions[i]];
        last = page->definitions[i];
    }
    *last_definition = last;
    return fit;
}

static bool read_indexes(struct parquet_page *page, const struct parquet_values *dictionary,
                         struct reader *r, struct error *err)
{
    if (dictionary == NULL)
        return FAIL(err, ERROR_CORRUPT, "it refers to a dictionary that is not there");
    struct parquet_rle rle = {r, reader_byte(r), dictionary->count, 0};
    uint32_t *indexes = scratch_array(&page->converted, page->present, sizeof *indexes);
    if (!parquet_rle_decode32(&rle, indexes, page->present))
        return FAIL(err, ERROR_CORRUPT, "its dictionary indexes are malformed");
    page->indexes = indexes;
    page->values = *dictionary;
    return true;
}

static bool read_values(struct parquet_page *page, const struct parquet_page_context *context,
                        const struct parquet_page_header *header, struct reader *r,
                        struct error *err)
{
    const struct parquet_node *leaf = context->leaf;
    int64_t encoding = header->encoding;
    bool ok;
    if (encoding == PARQUET_PLAIN_DICTIONARY)
        encoding = header->type == PARQUET_DICTIONARY_PAGE ? PARQUET_PLAIN : PARQUET_RLE_DICTIONARY;
    if (encoding == PARQUET_RLE_DICTIONARY)
        ok = read_indexes(page, context->dictionary, r, err);
    else
        ok = parquet_decode(r, encoding, leaf->type.storage, page->present, &page->decoded,
                            &page->values, err) &&
             parquet_convert(leaf->field, leaf->type.conversion, &page->values, &page->converted,
                             err);
    if (ok && context->ours && r->left > 0)
        return FAIL(err, ERROR_CORRUPT, "it has more values than its header says");
    return ok;
}

bool parquet_page_decode(struct parquet_page *page, const struct parquet_page_context *context,
                         const struct parquet_page_header *header, struct slice stored,
                         uint8_t *last_definition, struct error *err)
{
    if (!read_body(page, context, header, stored, err))
        return false;
    struct reader r = reader_of(buf_slice(&page->body));
    page->count = page->rows = page->present = header->count;
    page->indexes = NULL;
    if (header->type == PARQUET_DICTIONARY_PAGE)
        return read_values(page, context, header, &r, err);

    const struct parquet_node *leaf = context->leaf;
    if (!read_levels(page, context, header, REPETITIONS, &r) ||
        !read_levels(page, context, header, DEFINITIONS, &r))
        return FAIL(err, ERROR_CORRUPT, "its levels are malformed");
    page->definitions = page->levels[DEFINITIONS].data;
    page->repetitions = leaf->repetition > 0 ? page->levels[REPETITIONS].data : NULL;
    if (page->repetitions) {
        if (!repetitions_fit(page, leaf, last_definition))
            return FAIL(err, ERROR_CORRUPT, "it continues a list that has not begun");
        page->rows = parquet_count_level(page->repetitions, page->count, 0);
    }
    page->present = parquet_count_level(page->definitions, page->count, leaf->definition);
    /* Writers disagree on what a page of nulls holds after its levels. */
    return page->present == 0 || read_values(page, context, header, &r, err);
}

size_t parquet_page_memory(const struct parquet_page *page)
{
    return page->body.capacity + page->levels[0].capacity + page->levels[1].capacity +
           page->converted.capacity + page->decoded.data.capacity + page->decoded.offsets.capacity +
           page->decoded.prefixes.capacity;
}

void parquet_page_free(struct parquet_page *page)
{
    buf_free(&page->body);
    buf_free(&page->levels[0]);
    buf_free(&page->levels[1]);
    buf_free(&page->converted);
    buf_free(&page->decoded.data);
    buf_free(&page->decoded.offsets);
    buf_free(&page->decoded.prefixes);
    *page = (struct parquet_page){0};
}
