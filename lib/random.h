/* Unpredictable values, from the kernel. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct uuid_text {
    char text[37];
};

void random_bytes(void *out, size_t length);
/* From 0 to `bound` - 1. */
uint64_t random_below(uint64_t bound);
/* A version 4 UUID. */
struct uuid_text random_uuid(void);
