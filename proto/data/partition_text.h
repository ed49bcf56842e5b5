/* Spells the partition of a new data file: its values, and its folder. */
#pragma once

#include "lib/parquet/parquet.h"
#include "proto/data/layout.h"

/* The `partitionValues` for one value of each partition column, as row_block_value() gives them. An
 * empty string becomes null, since the log cannot tell the two apart. Fails with
 * ERR_SCHEMA_MISMATCH for a value that has no spelling. */
int partition_values_spell(const struct layout *layout, const struct parquet_bytes *values,
                           json_t **ret_values, struct error *err);

/* Appends `column=value/` for each partition column, escaped as Hive does. Readers go by the log,
 * so a name too long for a file system is cut. */
void partition_folder_write(const struct table_config *config, const json_t *values,
                            struct buf *out);
