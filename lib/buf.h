/* A growable run of bytes. `{0}` is an empty one; a NUL always follows the bytes held. */
#pragma once

#include <stddef.h>

#include "lib/alloc.h"

struct buf {
    char *data; /* NULL until something is added */
    size_t length;
    size_t capacity;
};

/* Frees the bytes and leaves an empty buffer. Usable with CLEANUP. */
void buf_done(struct buf *buf);

/* Makes room for `extra` more bytes and returns where they go; buf_commit() counts them in. */
char *buf_reserve(struct buf *buf, size_t extra) __attribute__((returns_nonnull));
void buf_commit(struct buf *buf, size_t added);

void buf_append(struct buf *buf, const void *data, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_truncate(struct buf *buf, size_t length);

/* The bytes as a string; "" when there are none. */
const char *buf_text(const struct buf *buf) __attribute__((returns_nonnull));

/* These hand the bytes over and leave `buf` empty. */
char *buf_take(struct buf *buf) __attribute__((returns_nonnull));
struct buf buf_move(struct buf *buf);
