#include "cli/progress.h"

#include "base/buf.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/print.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_CELLS 16
#define COLUMNS_USUAL 80
#define ERASE_TO_END "\x1b[K"

void progress_start(struct progress *progress, uint64_t total_bytes)
{
    const char *terminal = invocation_variable("TERM");
    *progress = (struct progress){
        .is_on = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
        .total_bytes = total_bytes,
    };
}

static void put_bar(struct buf *line, double share)
{
    buf_put_text(line, " [");
    for (int cell = 0; cell < BAR_CELLS; cell++)
        buf_put_byte(line, cell + 1 <= share * BAR_CELLS ? '#' : '-');
    buf_printf(line, "] %3d%%", (int)(share * 100));
}

static void draw(const struct progress *progress, uint64_t bytes, int64_t elapsed_ms)
{
    struct arena arena = {0};
    struct buf line = {0};
    buf_put_text(&line, progress->verb);
    if (progress->total_bytes > 0)
        put_bar(&line, MIN((double)bytes / (double)progress->total_bytes, 1));
    buf_printf(&line, "  %s  %s", print_size(&arena, (int64_t)bytes),
               print_count(&arena, (int64_t)progress->records, "record"));
    if (elapsed_ms > 0) {
        int64_t since = (int64_t)bytes - (int64_t)progress->started_bytes;
        buf_printf(&line, "  %s/s", print_size(&arena, MAX(since, 0) * 1000 / elapsed_ms));
    }
    /* A line that wraps could not be drawn over. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    line.size = MIN(line.size, (size_t)(window.ws_col > 0 ? window.ws_col : COLUMNS_USUAL) - 1);
    fprintf(stderr, "\r%s" ERASE_TO_END, buf_text(&line));
    buf_free(&line);
    arena_free(&arena);
}

void progress_show(struct progress *progress, const char *verb, uint64_t bytes)
{
    if (!progress->is_on)
        return;
    int64_t now_ms = clock_steady_ms(clock_system());
    bytes += progress->earlier_bytes;
    if (progress->verb == NULL || strcmp(verb, progress->verb) != 0) {
        progress->verb = verb;
        progress->started_ms = progress->next_ms = now_ms;
        progress->started_bytes = bytes;
    }
    if (now_ms < progress->next_ms)
        return;
    draw(progress, bytes, now_ms - progress->started_ms);
    progress->is_drawn = true;
    progress->next_ms = now_ms + PROGRESS_INTERVAL_MS;
}

void progress_clear(struct progress *progress)
{
    if (progress->is_drawn)
        fputs("\r" ERASE_TO_END, stderr);
    progress->is_drawn = false;
}
