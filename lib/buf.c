#include "lib/buf.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buf_done(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t extra)
{
    size_t needed = buf->length + extra + 1;

    assert(needed > extra);
    buf->capacity = MAX(needed, MAX(buf->capacity * 2, 64));
    buf->data = xreallocarray(buf->data, buf->capacity, 1);
    buf->data[buf->length] = '\0';
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    buf_append(buf, text, (size_t)length);
    free(text);
}

void buf_truncate(struct buf *buf, size_t length)
{
    assert(length <= buf->length);
    buf->length = length;
    if (buf->data)
        buf->data[length] = '\0';
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    buf_reserve(buf, 0);
    return buf_move(buf).data;
}

struct buf buf_move(struct buf *buf)
{
    struct buf moved = *buf;

    *buf = (struct buf){0};
    return moved;
}
