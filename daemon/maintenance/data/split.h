/* Writes rows to a partitioned table, each to the files of its partition, in bounded memory. */
#pragma once

#include "daemon/maintenance/data/data_file.h"

#define SPLIT_PARTITIONS_MAX 20000

/* Takes all `row_count` rows of a new reader. */
int split_rows(const struct task *task, const struct layout *layout, struct row_reader *reader,
               int64_t row_count, struct data_output *output, struct error *err);
