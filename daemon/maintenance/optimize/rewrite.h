/* Writes the rows of a bin again, and proves that they are the same. */
#pragma once

#include "daemon/maintenance/data/data_file.h"
#include "daemon/maintenance/optimize/bin.h"

/* The table's layout. Where row tracking is enabled, its data files end with two hidden columns:
 * the row id and the commit version. */
int rewrite_layout(struct table_config *config, struct layout **ret_layout, struct error *err);

/* Adds files to `output`: one, or several of about the target size if they are clustered, or none
 * if no row is live. Then it reads them back from the store, and fails with ERR_INTERNAL unless
 * they hold what it read. A 4xx kind of error names an input that cannot be rewritten. After a
 * failure the caller discards the output. */
int rewrite_bin(const struct rewrite *rewrite, const struct bin *bin, struct allowance allowance,
                struct data_output *output, int64_t *ret_rows, struct error *err);
