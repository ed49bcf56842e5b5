/* Some rows of one Parquet column, copied out of its pages so that any thread can look at any of
 * them. */
#pragma once

#include "lib/parquet/parquet.h"
#include "proto/errors.h"
#include "proto/scan.h"

/* `{0}` is an empty one. */
struct column_slice {
    size_t slot_count;
    size_t slot_capacity;
    uint8_t *definition;
    uint8_t definition_max;
    uint32_t *value_ends; /* in `values`, for each slot */
    struct buf values;
    uint32_t *row_starts; /* the slot of each row, and one more; only if the column repeats */
};

#define SLICE_ROWS_MAX 2048

/* The bytes of a string, or of a number as the machine holds it. Empty for a null. */
static inline struct span slice_value(const struct column_slice *slice, size_t slot)
{
    uint32_t start = slot > 0 ? slice->value_ends[slot - 1] : 0;

    return (struct span){slice->values.data + start, slice->value_ends[slot] - start};
}

static inline size_t slice_row_start(const struct column_slice *slice, size_t row)
{
    return slice->row_starts ? slice->row_starts[row] : row;
}

static inline uint8_t slice_row_definition(const struct column_slice *slice, size_t row)
{
    return slice->definition[slice_row_start(slice, row)];
}

void column_slice_done(struct column_slice *slice);

/* Cuts one column of one row group into slices. The caller sets and frees `reader`, and zeroes the
 * rest but for `leaf`. */
struct column_cutter {
    const struct parquet_node *leaf;
    struct parquet_reader *reader;
    int64_t rows_cut;
    struct parquet_batch batch;
    size_t slot; /* the next ones in the batch */
    size_t value;
};

/* Fills `slice` with `count` rows from `first`, skipping any before it. Takes what it holds off
 * *bytes_left, and fails with ERR_CORRUPT_LOG rather than hold more. */
int column_cut(struct column_cutter *cutter, int64_t first, size_t count,
               struct column_slice *slice, size_t *bytes_left, struct error *err);
