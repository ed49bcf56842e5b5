/* The hybrid of repeated and bit-packed runs that holds levels, dictionary indices and booleans. */
#pragma once

#include "lib/parquet/bits.h"

#define RLE_WIDTH_BITS_MAX 32
#define RLE_PIECE_VALUES_MAX 512

struct rle {
    struct input in;
    unsigned width;
    uint64_t run_left;
    bool repeats;
    uint32_t value;      /* of a repeated run */
    struct input packed; /* from the start of a packed run */
    uint64_t bit;        /* where its next value is */
};

/* Values from one run. */
struct rle_piece {
    size_t count;
    bool repeats;     /* then only values[0] is set, and `count` may be beyond the array */
    uint32_t highest; /* of the values */
    uint32_t values[RLE_PIECE_VALUES_MAX];
};

static inline struct rle rle_start(struct input in, unsigned width)
{
    return (struct rle){.in = in, .width = width};
}

/* Reads from 1 to `wanted` values. False if the data has no more. */
bool rle_read(struct rle *rle, size_t wanted, struct rle_piece *piece);
