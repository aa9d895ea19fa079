#include "base/logging.h"

#include "base/buf.h"
#include "base/clock.h"

#include <stdio.h>
#include <time.h>

static void write_line(const char *level, const struct error *err, const char *format,
                       va_list arguments)
{
    struct buf text = {0};
    buf_vprintf(&text, format, arguments);
    if (err)
        buf_printf(&text, ": %s", err->message);
    if (err && err->hint[0])
        buf_printf(&text, " (%s)", err->hint);

    int64_t now_ms = clock_wall_ms(clock_system());
    time_t seconds = now_ms / 1000;
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));

    struct buf line = {0};
    buf_printf(&line, "%s.%03dZ %s ", stamp, (int)(now_ms % 1000), level);
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < 0x20 || text.data[i] == 0x7f)
            buf_printf(&line, "\\x%02x", text.data[i]);
        else
            buf_put_byte(&line, text.data[i]);
    }
    buf_put_byte(&line, '\n');
    fwrite(line.data, 1, line.size, stderr);
    buf_free(&line);
    buf_free(&text);
}

void logging_info(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("info", NULL, format, arguments);
    va_end(arguments);
}

void logging_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("warn", NULL, format, arguments);
    va_end(arguments);
}

void logging_error(const struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line("error", err, format, arguments);
    va_end(arguments);
}
