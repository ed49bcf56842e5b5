/* Whether a batch can follow in a column, before the writer trusts it. */
#pragma once

#include "lib/parquet/writer.h"

/* `*last_definition` is the level of the chunk's last slot, or 0 if it has none, and is updated. */
int batch_check(const struct parquet_node *leaf, const struct parquet_batch *batch,
                uint8_t *last_definition, struct error *err);

size_t count_level(const uint8_t *levels, size_t count, uint8_t level);

/* Whether each further item of a repeated node finds the node present, in its slot and in the one
 * before. `previous` is the definition level before the batch's first. */
bool levels_continue_soundly(const struct parquet_node *leaf, const struct parquet_batch *batch,
                             uint8_t previous);
