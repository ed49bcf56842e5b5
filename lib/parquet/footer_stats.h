/* What a file's footer says of its columns, as far as that can be trusted. */
#pragma once

#include "lib/parquet/bounds.h"

struct footer_stats {
    struct parquet_column_stats *columns; /* one for each of the file's */
    struct parquet_bounds *bounds;        /* what those point into */
    size_t count;
};

/* The result does not need the file. */
struct footer_stats footer_stats_of(const struct parquet_file *file);
void footer_stats_done(struct footer_stats *stats);

/* Whether Spark wrote the file in its old hybrid calendar, and so shifts early dates as it reads
 * them. It decides that apart for INT96 columns. */
bool footer_has_old_calendar(const struct parquet_file *file, bool is_int96);
