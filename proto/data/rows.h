/* Reads any Parquet file as a table's rows: batches of a layout's columns, with the layout's levels
 * and physical types. A column that has those already is passed on without a copy.
 *
 * A value is never changed to make it fit: that fails with ERR_SCHEMA_MISMATCH, naming the column.
 * Only INT96, and nanoseconds in a stored file, are rounded down to the microseconds that engines
 * read from them. */
#pragma once

#include "proto/data/cast.h"

/* Takes rows a column at a time. A batch is not empty, and lasts for the call. */
struct row_sink {
    int (*write)(void *context, size_t column, const struct parquet_batch *batch,
                 struct error *err);
    void *context;
};

struct row_range {
    int64_t first, end;
};

struct row_reader;

/* Matches the columns (see binding.h). The layout and the file must outlive the reader. */
int row_reader_new(const struct layout *layout, const struct parquet_file *file,
                   enum file_origin origin, struct row_reader **ret_reader, struct error *err);
void row_reader_free(struct row_reader *reader);
DEFINE_CLEANUP(struct row_reader *, row_reader_free)

struct row_request {
    /* Rows of the file, ascending, and after those of earlier requests. Others are passed over. */
    const struct row_range *ranges;
    size_t range_count;
    struct row_sink sink; /* without `write`, the rows are only checked */
    unsigned threads;     /* how many columns may go to the sink at once */
};

/* After a failure the reader can only be freed, and what the sink has is of no use.
 *
 * A request that ends with a row group leaves no chunk in memory, so a series of those holds one
 * chunk for each thread. Otherwise a part of every column's chunk stays for the next. */
int row_reader_read(struct row_reader *reader, const struct row_request *request,
                    struct error *err);

/* The range from `first`, a row of the file, that takes about `bytes` by the footer's figures and
 * the requests so far. It has at least one row, and stays within a row group. `first` never goes
 * back. */
struct row_range row_reader_step(struct row_reader *reader, int64_t first, size_t bytes);
/* For a sink that keeps each repeat of a string, of which even a small file may hold any number:
 * steps start small in every file. */
void row_reader_count_repeats(struct row_reader *reader);
