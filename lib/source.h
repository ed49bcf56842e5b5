/* An object whose bytes can be had by ranges, for code that parses but does no I/O of its own. */
#pragma once

#include <stdint.h>

#include "lib/buf.h"
#include "lib/error.h"

struct byte_source {
    const char *name; /* for messages */
    int64_t size;
    /* Appends exactly `length` bytes from `offset`, a range inside the object. It blocks, and
     * several threads may call it at once. Each call may cost a round trip to a store. */
    int (*read)(const struct byte_source *source, int64_t offset, size_t length, struct buf *out,
                struct error *err);
    void *context;
};
