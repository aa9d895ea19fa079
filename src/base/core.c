#include "base/core.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void core_assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "tarn: internal error at %s:%d: expected %s\n", file, line, condition);
    abort();
}

static void *checked(void *memory)
{
    if (memory == NULL) {
        fputs("tarn: out of memory\nhint: lower --memory, or give the process more\n", stderr);
        abort();
    }
    return memory;
}

void *mem_alloc(size_t size)
{
    return checked(malloc(MAX(size, 1)));
}

void *mem_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *mem_copy(const void *memory, size_t size)
{
    void *copy = mem_alloc(size);
    if (size > 0)
        memcpy(copy, memory, size);
    return copy;
}

char *mem_copy_text(const char *text)
{
    return checked(strdup(text));
}

char *mem_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(size < 0 ? NULL : text);
}
