#include "format/parquet/cursor.h"

#include "format/parquet/thrift.h"

#include <inttypes.h>

#define HEADER_BYTES_USUAL 256

struct location {
    uint64_t first_row; /* first, as in a group, so that one search serves both */
    struct parquet_extent extent;
};

struct parquet_cursor {
    struct parquet_file *file;
    const struct parquet_group *group; /* NULL before the first read, and after a failure */
    struct parquet_page_context context;
    VEC(struct location) locations; /* of the data pages, if the file says */
    struct parquet_page dictionary;

    uint64_t row;         /* those of the group that begin before this place */
    uint64_t next_offset; /* of the next page */
    size_t next_location;
    uint64_t entries_seen; /* in the pages so far, if there are no locations */
    uint8_t last_definition;

    bool has_page;
    struct parquet_page page;
    size_t entry;
    size_t value;
    size_t page_rows_left;
};

struct parquet_cursor *parquet_cursor_open(struct parquet_file *file,
                                           const struct parquet_node *leaf)
{
    struct parquet_cursor *cursor = mem_zeroed(1, sizeof *cursor);
    cursor->file = file;
    cursor->context = (struct parquet_page_context){
        .leaf = leaf, .decompressor = &file->decompressor, .ours = file->footer.ours};
    return cursor;
}

void parquet_cursor_close(struct parquet_cursor *cursor)
{
    if (cursor == NULL)
        return;
    VEC_FREE(&cursor->locations);
    parquet_page_free(&cursor->dictionary);
    parquet_page_free(&cursor->page);
    free(cursor);
}

size_t parquet_cursor_memory(const struct parquet_cursor *cursor)
{
    return sizeof *cursor + cursor->locations.capacity * sizeof(struct location) +
           parquet_page_memory(&cursor->dictionary) + parquet_page_memory(&cursor->page);
}

static void release_page(struct parquet_cursor *cursor)
{
    if (!cursor->has_page)
        return;
    parquet_page_free(&cursor->file->spare);
    cursor->file->spare = cursor->page;
    cursor->page = (struct parquet_page){0};
    cursor->has_page = false;
}

static uint64_t end_of(struct parquet_extent extent)
{
    return extent.offset + extent.size;
}

/* Reads the page at `next_offset` into the file's buffer, with one read if `size` is known. */
static bool fetch_page(struct parquet_cursor *cursor, size_t size,
                       struct parquet_page_header *header, struct error *err)
{
    struct parquet_file *file = cursor->file;
    uint64_t left = size > 0 ? size : end_of(cursor->context.chunk->pages) - cursor->next_offset;
    struct parquet_extent extent = {cursor->next_offset, size > 0 ? size : HEADER_BYTES_USUAL};
    for (;; extent.size *= 16) {
        extent.size = MIN(extent.size, left);
        if (!parquet_source_read(&file->source, extent, &file->stored, err))
            return false;
        if (parquet_page_header_parse(buf_slice(&file->stored), header))
            break;
        if (extent.size >= MIN(left, PARQUET_HEADER_BYTES_MAX))
            return FAIL(err, ERROR_CORRUPT, "its header is malformed");
    }
    uint64_t stated = header->header_bytes + header->stored_bytes;
    if (stated > left || stated < size)
        return FAIL(err, ERROR_CORRUPT, "its size does not fit its place");
    if (header->stored_bytes > PARQUET_PAGE_BYTES_MAX)
        return parquet_page_too_large(err);
    bool whole = stated <= extent.size;
    extent.size = stated;
    return whole || parquet_source_read(&file->source, extent, &file->stored, err);
}

static bool decode_page(struct parquet_cursor *cursor, const struct parquet_page_header *header,
                        struct parquet_page *page, struct error *err)
{
    struct slice stored =
        slice_part(buf_slice(&cursor->file->stored), header->header_bytes, header->stored_bytes);
    return parquet_page_decode(page, &cursor->context, header, stored, &cursor->last_definition,
                               err);
}

static bool take_dictionary(struct parquet_cursor *cursor, const struct parquet_page_header *header,
                            struct error *err)
{
    if (cursor->next_offset != cursor->context.chunk->pages.offset)
        return FAIL(err, ERROR_CORRUPT, "a dictionary must be the first page");
    if (cursor->context.dictionary == NULL &&
        !decode_page(cursor, header, &cursor->dictionary, err))
        return false;
    if (cursor->dictionary.values.data == cursor->dictionary.decoded.data.data)
        buf_free(&cursor->dictionary.body);
    cursor->context.dictionary = &cursor->dictionary.values;
    return true;
}

static bool take_data_page(struct parquet_cursor *cursor, const struct parquet_page_header *header,
                           struct error *err)
{
    if (header->count > (uint64_t)cursor->context.chunk->value_count - cursor->entries_seen)
        return FAIL(err, ERROR_CORRUPT, "it has more values than its chunk");
    cursor->page = cursor->file->spare;
    cursor->file->spare = (struct parquet_page){0};
    cursor->has_page = true;
    if (!decode_page(cursor, header, &cursor->page, err))
        return false;
    cursor->entries_seen += header->count;
    cursor->entry = cursor->value = 0;
    cursor->page_rows_left = cursor->page.rows;
    if (cursor->page.rows > cursor->group->rows - cursor->row)
        return FAIL(err, ERROR_CORRUPT, "it has more rows than its row group");
    return true;
}

/* Reads a page of any kind. `size` is 0 if it is not known. */
static bool read_page(struct parquet_cursor *cursor, size_t size, struct error *err)
{
    struct parquet_page_header header;
    bool ok = fetch_page(cursor, size, &header, err);
    if (ok && header.type == PARQUET_DICTIONARY_PAGE)
        ok = take_dictionary(cursor, &header, err);
    else if (ok && header.type != PARQUET_INDEX_PAGE)
        ok = take_data_page(cursor, &header, err);
    if (ok)
        cursor->next_offset += header.header_bytes + header.stored_bytes;
    else
        error_wrap(err, "page at byte %" PRIu64, cursor->next_offset);
    return ok;
}

static bool read_located_page(struct parquet_cursor *cursor, struct error *err)
{
    const struct location *location = &cursor->locations.items[cursor->next_location++];
    bool is_last = cursor->next_location == cursor->locations.count;
    uint64_t end_row = is_last ? cursor->group->rows : location[1].first_row;
    cursor->next_offset = location->extent.offset;
    cursor->entries_seen = 0;
    cursor->last_definition = 0;
    if (!read_page(cursor, location->extent.size, err))
        return false;
    if (!cursor->has_page || cursor->page.rows != end_row - location->first_row)
        return FAIL(err, ERROR_CORRUPT,
                    "the page at byte %" PRIu64 " has other rows than the "
                    "offset index says",
                    location->extent.offset);
    return true;
}

static bool parse_locations(struct parquet_cursor *cursor, struct thrift_struct *s)
{
    struct parquet_extent pages = cursor->context.chunk->pages;
    struct location last = {.extent.offset = pages.offset};
    for (size_t count = thrift_list(s, THRIFT_STRUCT); count > 0; count--) {
        int64_t fields[4];
        thrift_integers(thrift_struct_at(s->r), fields, ARRAY_COUNT(fields));
        struct location next = {(uint64_t)fields[3], {(uint64_t)fields[1], (uint64_t)fields[2]}};
        bool follows =
            cursor->locations.count == 0 ? next.first_row == 0 : next.first_row >= last.first_row;
        if (!follows || next.first_row > cursor->group->rows || next.extent.size == 0 ||
            next.extent.size > PARQUET_PAGE_BYTES_MAX + PARQUET_HEADER_BYTES_MAX ||
            next.extent.offset < end_of(last.extent) ||
            !parquet_extent_within(next.extent, end_of(pages)))
            return false;
        VEC_PUSH(&cursor->locations, next);
        last = next;
    }
    return true;
}

static bool read_offset_index(struct parquet_cursor *cursor, struct error *err)
{
    struct parquet_file *file = cursor->file;
    struct parquet_extent extent = cursor->context.chunk->offset_index;
    if (extent.size > PARQUET_FOOTER_BYTES_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "the offset index is larger than %zu MiB",
                    PARQUET_FOOTER_BYTES_MAX / MIB);
    if (!parquet_source_read(&file->source, extent, &file->stored, err))
        return false;
    struct reader r = reader_of(buf_slice(&file->stored));
    for (struct thrift_struct s = thrift_struct_at(&r); thrift_next(&s);) {
        if (s.id == 1 && (cursor->locations.count > 0 || !parse_locations(cursor, &s)))
            r.failed = true;
    }
    if (r.failed || cursor->locations.count == 0)
        return FAIL(err, ERROR_CORRUPT, "the offset index is malformed");
    if (cursor->locations.items[0].extent.offset == cursor->next_offset)
        return true;
    return read_page(cursor, 0, err) &&
           (cursor->context.dictionary != NULL ||
            FAIL(err, ERROR_CORRUPT, "the offset index leaves out the first page"));
}

static void rewind_chunk(struct parquet_cursor *cursor)
{
    release_page(cursor);
    cursor->row = 0;
    cursor->next_offset = cursor->context.chunk->pages.offset;
    cursor->next_location = 0;
    cursor->entries_seen = 0;
    cursor->last_definition = 0;
}

static bool enter_group(struct parquet_cursor *cursor, const struct parquet_group *group,
                        struct error *err)
{
    const struct parquet_node *leaf = cursor->context.leaf;
    const struct parquet_chunk_place *chunk =
        &cursor->file->footer.chunks.items[group->first_chunk + leaf->first_leaf];
    cursor->group = group;
    cursor->context.chunk = chunk;
    cursor->context.dictionary = NULL;
    cursor->locations.count = 0;
    parquet_page_free(&cursor->dictionary);
    rewind_chunk(cursor);
    if (chunk->physical != leaf->type.storage.physical || chunk->value_count < 0)
        return FAIL(err, ERROR_CORRUPT, "a chunk's metadata contradicts the schema");
    return chunk->offset_index.size == 0 || read_offset_index(cursor, err);
}

/* Moves past `rows` rows, or to the end of the page. */
static struct parquet_span take_span(struct parquet_cursor *cursor, uint64_t *rows)
{
    const struct parquet_page *page = &cursor->page;
    struct parquet_span span = {page, cursor->entry, page->count - cursor->entry, cursor->value,
                                page->present - cursor->value};
    size_t taken = MIN(*rows, cursor->page_rows_left);
    if (taken < cursor->page_rows_left) {
        span.count = page->repetitions ? 0 : taken;
        for (size_t begun = 0; page->repetitions; span.count++) {
            begun += page->repetitions[cursor->entry + span.count] == 0;
            if (begun > taken)
                break;
        }
        span.present = parquet_count_level(page->definitions + cursor->entry, span.count,
                                           cursor->context.leaf->definition);
    }
    cursor->entry += span.count;
    cursor->value += span.present;
    cursor->page_rows_left -= taken;
    cursor->row += taken;
    *rows -= taken;
    return span;
}

static bool has_next_page(const struct parquet_cursor *cursor)
{
    if (cursor->locations.count > 0)
        return cursor->next_location < cursor->locations.count;
    return cursor->entries_seen < (uint64_t)cursor->context.chunk->value_count;
}

static bool advance(struct parquet_cursor *cursor, uint64_t rows,
                    const struct parquet_target *targets, size_t target_count, struct error *err)
{
    bool located = cursor->locations.count > 0;
    /* Without an index, the next page may go on with the last row. */
    bool may_continue = !located && cursor->context.leaf->repetition > 0;
    while (rows > 0 || (may_continue && !cursor->has_page && has_next_page(cursor))) {
        if (!cursor->has_page && !has_next_page(cursor))
            return FAIL(err, ERROR_CORRUPT, "a chunk has fewer rows than its row group");
        if (!cursor->has_page &&
            !(located ? read_located_page(cursor, err) : read_page(cursor, 0, err)))
            return false;
        if (!cursor->has_page)
            continue;
        struct parquet_span span = take_span(cursor, &rows);
        for (size_t i = 0; i < target_count; i++) {
            if (!parquet_assemble(targets[i], &span, &cursor->file->scratch, err))
                return false;
        }
        if (cursor->entry == cursor->page.count)
            release_page(cursor);
    }
    return true;
}

/* The last of some groups or locations that starts at or before `row`. The first starts at 0. */
static size_t find_row(const void *items, size_t count, size_t item_size, uint64_t row)
{
    size_t low = 0;
    for (size_t high = count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (load_le64((const uint8_t *)items + middle * item_size) <= row)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* `row` counts from the start of the group. */
static bool seek(struct parquet_cursor *cursor, uint64_t row, struct error *err)
{
    bool in_page =
        cursor->has_page && row >= cursor->row && row - cursor->row < cursor->page_rows_left;
    if (!in_page && cursor->locations.count > 0) {
        release_page(cursor);
        cursor->next_location = find_row(cursor->locations.items, cursor->locations.count,
                                         sizeof(struct location), row);
        cursor->row = cursor->locations.items[cursor->next_location].first_row;
    } else if (row < cursor->row) {
        rewind_chunk(cursor);
    }
    return advance(cursor, row - cursor->row, NULL, 0, err);
}

bool parquet_cursor_read(struct parquet_cursor *cursor, uint64_t first_row, uint64_t rows,
                         const struct parquet_target *targets, size_t target_count,
                         struct error *err)
{
    const struct parquet_footer *footer = &cursor->file->footer;
    const struct parquet_group *group = footer->groups.items;
    group += find_row(group, footer->groups.count, sizeof *group, first_row);
    for (uint64_t row = first_row - group->first_row; rows > 0; group++, row = 0) {
        uint64_t part = MIN(rows, group->rows - row);
        if ((group != cursor->group && !enter_group(cursor, group, err)) ||
            !seek(cursor, row, err) || !advance(cursor, part, targets, target_count, err)) {
            cursor->group = NULL;
            return parquet_node_blame(cursor->context.leaf, err);
        }
        rows -= part;
    }
    return true;
}
