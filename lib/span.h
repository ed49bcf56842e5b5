/* A run of bytes that belong to someone else. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "lib/buf.h"

/* `{0}` stands for a value that is absent. */
struct span {
    const char *data;
    size_t length;
};

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline struct span span_of_buf(const struct buf *buf)
{
    return (struct span){buf_text(buf), buf->length};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}
