/* The least and the greatest of a column's values, in the order of its logical type. */
#pragma once

#include "lib/parquet/parquet.h"

/* A longer string's bounds are cut; other values that are longer have none. */
#define PARQUET_BOUND_BYTES_MAX 256

enum parquet_order {
    PARQUET_ORDER_NONE, /* undefined, or not known here */
    PARQUET_ORDER_SIGNED,
    PARQUET_ORDER_UNSIGNED,
    PARQUET_ORDER_FLOAT,
    PARQUET_ORDER_BYTES,
    PARQUET_ORDER_BIG_INTEGER, /* two's complement, highest byte first */
};

enum parquet_order parquet_order_of(const struct parquet_node *leaf);

/* `{leaf}` has seen no values. */
struct parquet_bounds {
    const struct parquet_node *leaf;
    bool has_values; /* other than NaN */
    bool is_unknown;
    bool has_nan;
    struct buf min, max;
    bool min_is_cut, max_is_cut; /* set by parquet_bounds_close() */
};

void parquet_bounds_done(struct parquet_bounds *bounds);

/* `values` as in a batch. */
void parquet_bounds_add(struct parquet_bounds *bounds, const void *values, size_t count);
/* Each in its plain encoding, without a length. If they are unfit for the column, or in the wrong
 * order, the bounds become unknown. */
void parquet_bounds_add_range(struct parquet_bounds *bounds, struct parquet_bytes min,
                              struct parquet_bytes max);
/* `other` is not closed yet. */
void parquet_bounds_merge(struct parquet_bounds *bounds, const struct parquet_bounds *other);
/* Call it once, after the last value. The result points into `bounds`. A zero is -0 as a minimum
 * and +0 as a maximum. */
struct parquet_column_stats parquet_bounds_close(struct parquet_bounds *bounds, int64_t null_count);

/* Replaces a string by one that is above every string that starts with it. Valid UTF-8 stays so if
 * `is_text`. False if there is no such string. */
bool parquet_bound_raise(struct buf *prefix, bool is_text);
