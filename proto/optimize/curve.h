/* The order of clustered rows. The space of the keys is cut in two again and again, each time
 * across the column whose ranks spread widest, and the cells are numbered from low to high. With
 * even keys that is the Z-order of their ranks. But the first cuts fall where files should end, so
 * a file is a box, and no two files overlap in all columns at once. */
#pragma once

#include "proto/optimize/key_sample.h"

/* Cells that share a file; or several files, if their keys are too alike to be cut. */
struct curve_box {
    uint32_t first_cell, end_cell;
    double files; /* how much of a file its rows would fill */
};

struct curve {
    struct curve_box *boxes; /* at least one */
    size_t box_count;
    uint32_t cell_count;

    const struct ranks *ranks;
    struct curve_node *nodes;
};

/* For about that many files and cells of equal rows; at least 1. `ranks` must outlive it. */
struct curve *curve_new(const struct ranks *ranks, size_t files, size_t cells);
void curve_free(struct curve *curve);
DEFINE_CLEANUP(struct curve *, curve_free)

/* Sets `cells[row]` for each of the block's rows. */
void curve_locate(const struct curve *curve, const struct row_block *block, uint32_t *cells);
