/* A growable run of bytes. `{0}` is an empty one; a NUL always follows the bytes held. */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <string.h>

#include "lib/alloc.h"

struct buf {
    char *data; /* NULL until something is added */
    size_t length;
    size_t capacity;
};

/* Frees the bytes and leaves an empty buffer. Usable with CLEANUP. */
void buf_done(struct buf *buf);

/* The slow path of buf_reserve(). */
void buf_grow(struct buf *buf, size_t extra);

/* Makes room for `extra` more bytes and returns where they go; buf_commit() counts them in. */
static inline __attribute__((returns_nonnull)) char *buf_reserve(struct buf *buf, size_t extra)
{
    if (!buf->data || extra >= buf->capacity - buf->length)
        buf_grow(buf, extra);
    assert(buf->data);
    return buf->data + buf->length;
}

static inline void buf_commit(struct buf *buf, size_t added)
{
    assert(buf->length + added < buf->capacity);
    buf->length += added;
    buf->data[buf->length] = '\0';
}

static inline void buf_append(struct buf *buf, const void *data, size_t length)
{
    if (length == 0)
        return;
    memcpy(buf_reserve(buf, length), data, length);
    buf_commit(buf, length);
}

static inline void buf_puts(struct buf *buf, const char *text)
{
    buf_append(buf, text, strlen(text));
}

static inline void buf_putc(struct buf *buf, char byte)
{
    buf_append(buf, &byte, 1);
}

void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_truncate(struct buf *buf, size_t length);

/* The bytes as a string; "" when there are none. */
const char *buf_text(const struct buf *buf) __attribute__((returns_nonnull));

/* These hand the bytes over and leave `buf` empty. */
char *buf_take(struct buf *buf) __attribute__((returns_nonnull));
struct buf buf_move(struct buf *buf);
