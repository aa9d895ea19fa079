#include "format/csv/parser.h"

#include "base/text.h"

#define BYTE_ORDER_MARK SLICE_LITERAL("\xef\xbb\xbf")

struct parser {
    const struct csv_syntax *syntax;
    const uint8_t *at;
    const uint8_t *end;
    bool ended;
    struct csv_row *row;
};

static bool ends_cell(const struct parser *p, uint8_t byte)
{
    return byte == p->syntax->delimiter || byte == '\n' || byte == '\r';
}

static void skip_spaces(struct parser *p)
{
    while (p->at < p->end && *p->at == ' ' && p->syntax->delimiter != ' ')
        p->at++;
}

static uint64_t count_line_ends(struct slice text)
{
    uint64_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count +=
            text.data[i] == '\r' || (text.data[i] == '\n' && (i == 0 || text.data[i - 1] != '\r'));
    return count;
}

static struct slice undouble(struct parser *p, struct slice cell)
{
    /* Room for the whole row at once, so that earlier cells stay where they are. */
    struct buf *out = &p->row->unquoted;
    uint8_t *to = buf_reserve(out, out->size == 0 ? (size_t)(p->end - cell.data) : cell.size);
    size_t size = 0;
    for (size_t i = 0; i < cell.size; i += cell.data[i] == p->syntax->quote ? 2 : 1)
        to[size++] = cell.data[i];
    out->size += size;
    return slice_of(to, size);
}

static enum csv_result refuse_quote(const char *problem, struct error *err)
{
    error_set(err, ERROR_INVALID, "%s", problem);
    error_hint(err, "double each quote inside a quoted cell; or give --quote none if quotes are "
                    "ordinary characters in this file");
    return CSV_FAILED;
}

static enum csv_result read_quoted(struct parser *p, struct slice *cell, struct error *err)
{
    const uint8_t *start = ++p->at;
    bool has_doubled = false;
    for (;; p->at++, has_doubled = true) {
        const uint8_t *quote = memchr(p->at, p->syntax->quote, (size_t)(p->end - p->at));
        if (quote == NULL)
            return p->ended ? refuse_quote("a quote opens a cell and is never closed", err)
                            : CSV_NEEDS_BYTES;
        p->at = quote + 1;
        if (p->at == p->end || *p->at != p->syntax->quote)
            break;
    }
    *cell = slice_of(start, (size_t)(p->at - 1 - start));
    skip_spaces(p);
    /* Others join what follows to the cell, and so let one stray quote swallow whole rows. */
    if (p->at < p->end && !ends_cell(p, *p->at))
        return refuse_quote("text follows the closing quote of a cell", err);
    p->row->line_count += count_line_ends(*cell);
    if (has_doubled)
        *cell = undouble(p, *cell);
    return CSV_ROW;
}

static enum csv_result read_cell(struct parser *p, struct slice *cell, struct error *err)
{
    if (p->syntax->trims)
        skip_spaces(p);
    if (p->at < p->end && *p->at == p->syntax->quote)
        return read_quoted(p, cell, err);
    const uint8_t *start = p->at;
    const uint8_t *at = start;
    while (at < p->end && !ends_cell(p, *at))
        at++;
    p->at = at;
    while (p->syntax->trims && at > start && at[-1] == ' ')
        at--;
    *cell = slice_of(start, (size_t)(at - start));
    return CSV_ROW;
}

static enum csv_result read_line_end(struct parser *p)
{
    if (p->at == p->end)
        return p->ended ? CSV_ROW : CSV_NEEDS_BYTES;
    bool is_return = *p->at++ == '\r';
    if (is_return && p->at == p->end && !p->ended)
        return CSV_NEEDS_BYTES;
    p->at += is_return && p->at < p->end && *p->at == '\n';
    p->row->line_count++;
    return CSV_ROW;
}

enum csv_result csv_parse_row(const struct csv_syntax *syntax, struct slice text, bool ended,
                              struct csv_row *row, struct error *err)
{
    row->cells.count = 0;
    row->unquoted.size = 0;
    row->line_count = 0;
    if (text.size == 0)
        return ended ? CSV_END : CSV_NEEDS_BYTES;
    struct parser p = {syntax, text.data, text.data + text.size, ended, row};
    /* Files that were joined have a mark at the start of each. */
    if (slice_starts_with(text, BYTE_ORDER_MARK))
        p.at += BYTE_ORDER_MARK.size;
    for (;; p.at++) {
        if (row->cells.count == CSV_CELLS_MAX) {
            error_set(err, ERROR_TOO_LARGE, "the row has more than %d cells", CSV_CELLS_MAX);
            return CSV_FAILED;
        }
        struct slice cell;
        enum csv_result result = read_cell(&p, &cell, err);
        if (result != CSV_ROW)
            return result;
        VEC_PUSH(&row->cells, cell);
        if (p.at == p.end || *p.at != syntax->delimiter)
            break;
    }
    enum csv_result result = read_line_end(&p);
    row->size = (size_t)(p.at - text.data);
    return result;
}

size_t csv_row_extent(const struct csv_row *row)
{
    size_t extent = row->cells.count;
    while (extent > 0 && text_trim(row->cells.items[extent - 1]).size == 0)
        extent--;
    return extent;
}

void csv_row_free(struct csv_row *row)
{
    VEC_FREE(&row->cells);
    buf_free(&row->unquoted);
}
