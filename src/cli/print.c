#include "cli/print.h"

#include "base/text.h"
#include "base/utf8.h"

#include <inttypes.h>

static void put_visible(struct buf *out, struct slice text)
{
    while (text.size > 0) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(text, &code_point);
        if (size == 0)
            buf_printf(out, "\\x%02x", text.data[0]);
        else if (code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0))
            buf_printf(out, "\\u%04" PRIx32, code_point);
        else
            buf_put(out, text.data, size);
        text = slice_from(text, MAX(size, 1));
    }
}

static PRINTF_LIKE(1, 0) struct buf format_visible(const char *format, va_list arguments)
{
    struct buf raw = {0};
    struct buf visible = {0};
    buf_vprintf(&raw, format, arguments);
    put_visible(&visible, buf_slice(&raw));
    buf_free(&raw);
    return visible;
}

void print_line(FILE *to, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct buf line = format_visible(format, arguments);
    va_end(arguments);
    fprintf(to, "%s\n", buf_text(&line));
    buf_free(&line);
}

void print_failure(const struct error *err)
{
    print_line(stderr, "tarn: %s", err->message);
    if (err->hint[0])
        print_line(stderr, "hint: %s", err->hint);
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    putchar('\n');
}

void grid_cell(struct grid *grid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct buf cell = format_visible(format, arguments);
    va_end(arguments);
    VEC_PUSH(&grid->cells, arena_text(&grid->arena, buf_slice(&cell)));
    buf_free(&cell);
}

void grid_heading(struct grid *grid, const char *cells)
{
    for (struct slice rest = slice_of_text(cells); rest.data;) {
        struct slice cell = text_split(&rest, '|');
        grid_cell(grid, "%.*s", SLICE_PRINT(cell));
    }
}

static size_t character_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void grid_print(struct grid *grid)
{
    ASSERT(grid->columns > 0 && grid->cells.count % grid->columns == 0);
    size_t *widths = arena_alloc(&grid->arena, grid->columns, sizeof *widths);
    for (size_t i = 0; i < grid->cells.count; i++) {
        size_t width = character_count(grid->cells.items[i]);
        widths[i % grid->columns] = MAX(widths[i % grid->columns], width);
    }
    size_t gap = 0; /* printed only before a cell with text, so that no line ends in spaces */
    for (size_t i = 0; i < grid->cells.count; i++) {
        size_t column = i % grid->columns;
        const char *cell = grid->cells.items[i];
        if (column == 0) {
            fputs(grid->indent ? grid->indent : "", stdout);
            gap = 0;
        }
        if (cell[0]) {
            printf("%*s%s", (int)gap, "", cell);
            gap = 0;
        }
        gap += widths[column] - character_count(cell) + 2;
        if (column + 1 == grid->columns)
            putchar('\n');
    }
    VEC_FREE(&grid->cells);
    arena_free(&grid->arena);
}

const char *print_size(struct arena *arena, int64_t bytes)
{
    static const char units[] = "KMGTPE";
    if (bytes < 1024)
        return arena_format(arena, "%" PRId64 " B", bytes);
    double scaled = (double)bytes / 1024;
    size_t unit = 0;
    for (; scaled >= 1023.95; unit++)
        scaled /= 1024;
    return arena_format(arena, "%.1f %ciB", scaled, units[unit]);
}

const char *print_number(struct arena *arena, int64_t number)
{
    if (number < 1000)
        return arena_format(arena, "%" PRId64, number);
    return arena_format(arena, "%s,%03d", print_number(arena, number / 1000), (int)(number % 1000));
}

const char *print_count(struct arena *arena, int64_t count, const char *noun)
{
    return arena_format(arena, "%s %s%s", print_number(arena, count), noun, count == 1 ? "" : "s");
}

/* In the largest unit that says it exactly. */
const char *print_duration(struct arena *arena, int64_t ms)
{
    static const struct {
        int64_t ms;
        const char *name;
    } units[] = {{86400000, "day"}, {3600000, "hour"}, {60000, "minute"}, {1000, "second"}};
    for (size_t i = 0; ms > 0 && i < ARRAY_COUNT(units); i++) {
        if (ms % units[i].ms == 0)
            return print_count(arena, ms / units[i].ms, units[i].name);
    }
    return print_count(arena, ms, "millisecond");
}
