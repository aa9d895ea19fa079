#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>

void buf_grow(struct buf *buf, size_t more)
{
    ASSERT(more < SIZE_MAX / 4 && buf->size < SIZE_MAX / 4);
    size_t needed = MAX(buf->size + more, 64);
    buf->capacity = MAX(needed, buf->capacity + buf->capacity / 2);
    buf->data = mem_resize(buf->data, buf->capacity + BUF_PADDING, 1);
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *to = (char *)buf_reserve(buf, 1);
    size_t room = buf->capacity - buf->size;
    int size = vsnprintf(to, room, format, arguments);
    ASSERT(size >= 0);
    if ((size_t)size >= room)
        vsnprintf((char *)buf_reserve(buf, (size_t)size + 1), (size_t)size + 1, format, again);
    va_end(again);
    buf->size += (size_t)size;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

char *buf_text(struct buf *buf)
{
    *buf_reserve(buf, 1) = 0;
    return (char *)buf->data;
}

void buf_consume(struct buf *buf, size_t size)
{
    ASSERT(size <= buf->size);
    buf->size -= size;
    if (size > 0)
        memmove(buf->data, buf->data + size, buf->size);
}
