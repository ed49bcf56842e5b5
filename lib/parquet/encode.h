/* The packed encodings, for writing. Each appends to `out`. */
#pragma once

#include "lib/parquet/bits.h"

/* The hybrid of repeated and bit-packed runs, without a length or a width before it. */
void encode_levels(struct buf *out, const uint8_t *levels, size_t count, unsigned width);
void encode_indices(struct buf *out, const uint32_t *indices, size_t count, unsigned width);

/* PLAIN, from bytes of 0 and 1. */
void encode_booleans(struct buf *out, const uint8_t *values, size_t count);

/* DELTA_BINARY_PACKED, from at least one integer of `size` bytes: 4 or 8. */
void encode_deltas(struct buf *out, const void *values, size_t count, size_t size);
