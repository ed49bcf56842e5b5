/* Looks at 16 bytes at once. Bit i of a mask stands for byte i. */
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define BLOCK_BYTES 16

typedef signed char byte_block __attribute__((vector_size(BLOCK_BYTES)));

static inline byte_block block_at(const char *at)
{
    byte_block block;

    memcpy(&block, at, sizeof(block));
    return block;
}

/* Of a comparison of a block, such as `block == '"'`. */
static inline unsigned mask_of(byte_block matches)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)matches);
#else
    unsigned mask = 0;

    for (unsigned i = 0; i < BLOCK_BYTES; i++)
        mask |= (unsigned)(matches[i] & 1) << i;
    return mask;
#endif
}

/* Control characters, and bytes beyond ASCII. */
static inline unsigned mask_unprintable(byte_block block)
{
    return mask_of(block < ' ');
}

/* `mask` is not 0. */
static inline unsigned mask_first(unsigned mask)
{
    return (unsigned)__builtin_ctz(mask);
}
