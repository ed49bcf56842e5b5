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
    /* The product gathers the top bit of each byte in the last byte. */
    const uint64_t tops = UINT64_C(0x8080808080808080), gather = UINT64_C(0x0002040810204081);
    uint64_t halves[2];

    memcpy(halves, &matches, sizeof(halves));
    return (unsigned)((halves[0] & tops) * gather >> 56 | (halves[1] & tops) * gather >> 56 << 8);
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
