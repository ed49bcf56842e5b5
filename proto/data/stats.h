/* A data file's statistics, as the `stats` of its add action. They never hide a row: a bound that
 * cannot be spelled safely is left out. */
#pragma once

#include "lib/parquet/writer.h"
#include "proto/table_config.h"

struct file_stats {
    const struct parquet_node *root; /* the file's schema, with the table's physical names */
    const struct parquet_column_stats *columns; /* one for each of its columns */
    int64_t row_count;
};

/* Appends the JSON text, for the columns that the table indexes. */
void stats_write(const struct table_config *config, const struct file_stats *stats,
                 struct buf *out);
