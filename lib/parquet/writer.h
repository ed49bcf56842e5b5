/* Writes a Parquet file from physical values and their levels, one row group at a time. It holds
 * the current row group, encoded and compressed, and the footer; the rest has gone to the sink. */
#pragma once

#include "lib/parquet/parquet.h"

/* One row's values and levels in one column, which share a page. More is ERR_TOO_LARGE. */
#define PARQUET_ROW_BYTES_MAX (192 * MIB)

struct parquet_sink {
    /* Takes the next bytes of the file. It may block. */
    int (*write)(void *context, const void *data, size_t length, struct error *err);
    void *context;
};

struct parquet_writer_options {
    /* It is copied. Only each node's name, repetition, type, annotation, field id and children are
     * read. PARQUET_LOGICAL_OTHER is written as no annotation. */
    const struct parquet_node *root;
    enum parquet_codec codec; /* uncompressed, snappy or zstd */
    const struct parquet_property *properties;
    size_t property_count;
    struct parquet_sink sink;
    int zstd_level; /* 0 for the default */
    /* Writes integers as DELTA_BINARY_PACKED where that is smaller. Not every engine reads it. */
    bool packs_deltas;
};

struct parquet_writer;

int parquet_writer_new(const struct parquet_writer_options *options,
                       struct parquet_writer **ret_writer, struct error *err);
/* After a failure a writer can only be freed. */
void parquet_writer_free(struct parquet_writer *writer);
DEFINE_CLEANUP(struct parquet_writer *, parquet_writer_free)

/* The writer's copy, with levels and column numbers. */
const struct parquet_node *parquet_writer_schema(const struct parquet_writer *writer);

/* Copies the batch, of any size, into a column of the current row group. A row may continue in the
 * next batch. Several threads may write at once, each to another column. Of a `uniform` batch only
 * the first definition level is read, and no repetition level. Levels that the column cannot have,
 * and values that do not match them, are ERR_INVALID_ARGUMENT. */
int parquet_write(struct parquet_writer *writer, size_t column, const struct parquet_batch *batch,
                  struct error *err);

/* These three must not run beside a write. */

/* About the bytes that the current row group holds in memory. Up to the last one's size is also
 * kept for reuse. */
size_t parquet_writer_buffered(const struct parquet_writer *writer);
/* Sends the row group to the sink, unless it is empty. Fails if its columns differ in rows. */
int parquet_end_row_group(struct parquet_writer *writer, struct error *err);
/* Ends the row group, and writes the footer. */
int parquet_finish(struct parquet_writer *writer, struct error *err);

/* Of the row groups that have ended, and the footer once it is written. */
int64_t parquet_writer_rows(const struct parquet_writer *writer);
int64_t parquet_writer_bytes(const struct parquet_writer *writer);

/* After parquet_finish(). It lasts as long as the writer. */
struct parquet_column_stats parquet_writer_stats(const struct parquet_writer *writer,
                                                 size_t column);
