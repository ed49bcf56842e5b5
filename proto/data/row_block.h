/* Rows held in memory, to be sent on in another order. */
#pragma once

#include "proto/data/rows.h"

struct row_block;

/* The layout must outlive it. */
struct row_block *row_block_new(const struct layout *layout);
void row_block_free(struct row_block *block);
DEFINE_CLEANUP(struct row_block *, row_block_free)

/* It takes any of the layout's columns, from several threads. The calls below are for when those
 * have the same rows. */
struct row_sink row_block_sink(struct row_block *block);
void row_block_clear(struct row_block *block);

size_t row_block_rows(const struct row_block *block);
size_t row_block_bytes(const struct row_block *block);

/* The plain bytes of a row's value in a column outside any array or map; NULL `data` for null. */
struct parquet_bytes row_block_value(const struct row_block *block, size_t column, size_t row);

/* How many of those rows, from the first on, take about `bytes`: at least one, if there is any. */
size_t row_block_fit(const struct row_block *block, const uint32_t *rows, size_t count,
                     size_t bytes);

/* Sends those rows of a data file's columns. Several threads may do so at once. */
int row_block_send(const struct row_block *block, const uint32_t *rows, size_t count,
                   const struct row_sink *sink, struct error *err);
