/* The partitions that a transaction says it read: an array of `{column: value, ...}`. */
#pragma once

#include "proto/scan.h"
#include "proto/table_config.h"

/* Fails with ERR_INVALID_COMMIT on a column or value that could never match, since that would
 * silently turn a conflict check off. `partitions` may be NULL. */
int read_partitions_check(const json_t *partitions, const struct table_config *config,
                          struct error *err);

/* Whether a file with these `partitionValues` may be in one of them. When unsure, it is. */
bool read_partitions_match(const json_t *partitions, const struct table_config *config,
                           struct span partition_values);

/* Whether two files' `partitionValues` are surely of different partitions. */
bool partitions_differ(const struct table_config *config, const json_t *one, struct span other);
