/* Reads the live rows of a bin's files, in order, as the columns of the layout's data files. Rows
 * that a deletion vector marks are left out, and row ids and commit versions are filled in. */
#pragma once

#include "daemon/maintenance/optimize/bin.h"
#include "proto/data/rows.h"

struct bin_reader;

/* `wanted_columns` has an item for each column of a data file, or is NULL for all. The arguments
 * must outlive the reader. Files that are fetched ahead take up to an eighth of the memory. */
struct bin_reader *bin_reader_new(const struct rewrite *rewrite, const struct bin *bin,
                                  const bool *wanted_columns, struct allowance allowance);
void bin_reader_free(struct bin_reader *reader);
DEFINE_CLEANUP(struct bin_reader *, bin_reader_free)

/* As row_reader_count_repeats(). */
void bin_reader_count_repeats(struct bin_reader *reader);

/* Gives `sink` at least one row and up to about `bytes`, several columns at once, and returns 1; or
 * returns 0 at the end. An error names the file, and then the reader can only be freed. */
int bin_reader_step(struct bin_reader *reader, size_t bytes, const struct row_sink *sink,
                    struct error *err);
