/* A data file's statistics, as the `stats` of its add action. They never hide a row: a bound that
 * cannot be spelled safely is left out. */
#pragma once

#include "lib/parquet/writer.h"
#include "proto/snapshot.h"
#include "proto/table_config.h"

struct file_stats {
    const struct parquet_node *root; /* the file's schema, with the table's physical names */
    const struct parquet_column_stats *columns; /* one for each of its columns */
    int64_t row_count;
    /* Indexed whatever the properties say: `clusteringColumns` of the domain delta.clustering, each
     * a path of physical names. May be NULL. */
    const json_t *clustering_columns;
};

/* A new reference to the table's `clustering_columns`, or NULL. */
json_t *stats_clustering_columns(const struct snapshot *snapshot);

/* Appends the JSON text, for the columns that the table indexes. Arrays, maps, variants and the
 * columns that the file lacks get nothing. */
void stats_write(const struct table_config *config, const struct file_stats *stats,
                 struct buf *out);
