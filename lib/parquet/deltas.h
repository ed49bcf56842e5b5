/* DELTA_BINARY_PACKED: integers as a first one, then blocks of differences. Sums wrap around, so
 * the low half of a result is right for 32-bit integers too. */
#pragma once

#include "lib/parquet/bits.h"

struct deltas {
    struct input in;
    uint64_t miniblock_values;
    uint64_t block_miniblocks;
    uint64_t unopened; /* values in the miniblocks after this one */
    uint64_t last;

    uint64_t min_delta;
    struct input widths; /* of the block's remaining miniblocks */

    struct input packed; /* from the start of this miniblock */
    uint64_t bit;
    uint64_t left;
    unsigned width;
};

/* These return false if the data is malformed or has no more values. */
bool deltas_start(struct deltas *deltas, struct input in);
bool deltas_open_miniblock(struct deltas *deltas);
bool deltas_read(struct deltas *deltas, size_t count, uint64_t *out);
/* Finds what follows the last value, without moving on. */
bool deltas_rest(const struct deltas *deltas, struct input *ret_rest);

static inline bool deltas_next(struct deltas *deltas, uint64_t *ret_value)
{
    if (deltas->left == 0 && !deltas_open_miniblock(deltas))
        return false;
    deltas->last += deltas->min_delta + input_bits(&deltas->packed, deltas->bit, deltas->width);
    deltas->bit += deltas->width;
    deltas->left--;
    *ret_value = deltas->last;
    return true;
}
