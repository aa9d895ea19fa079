#include "base/error.h"

#include "base/buf.h"
#include "base/utf8.h"

#include <errno.h>

/* Messages quote input and travel in JSON, XML and logs, so they are kept valid UTF-8. */
static void format_into(char *to, size_t capacity, const char *format, va_list arguments,
                        const char *cause)
{
    struct buf raw = {0};
    buf_vprintf(&raw, format, arguments);
    if (cause[0])
        buf_printf(&raw, ": %s", cause);
    struct buf valid = {0};
    utf8_repair(buf_slice(&raw), &valid);
    struct slice kept = utf8_truncate(buf_slice(&valid), capacity - 1);
    memcpy(to, kept.data, kept.size);
    to[kept.size] = 0;
    buf_free(&valid);
    buf_free(&raw);
}

void error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_into(err->message, sizeof err->message, format, arguments, "");
    va_end(arguments);
    err->code = code;
    err->hint[0] = 0;
}

static enum error_code code_of(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR:
        return ERROR_NOT_FOUND;
    case EEXIST:
        return ERROR_EXISTS;
    case ENOSPC:
    case EDQUOT:
        return ERROR_NO_SPACE;
    default:
        return ERROR_IO;
    }
}

void error_set_system(struct error *err, int number, const char *format, ...)
{
    char words[128];
    const char *cause = strerror_r(number, words, sizeof words);
    va_list arguments;
    va_start(arguments, format);
    format_into(err->message, sizeof err->message, format, arguments, cause);
    va_end(arguments);
    err->code = code_of(number);
    err->hint[0] = 0;
}

void error_wrap(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_into(err->message, sizeof err->message, format, arguments, err->message);
    va_end(arguments);
}

void error_hint(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    format_into(err->hint, sizeof err->hint, format, arguments, "");
    va_end(arguments);
}
