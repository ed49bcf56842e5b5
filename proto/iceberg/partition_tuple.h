/* A file's partition values in Avro, and the summary of many that a manifest list has. */
#pragma once

#include "lib/avro.h"
#include "proto/iceberg/data_file.h"

void partition_tuple_write(const struct iceberg_mapping *mapping,
                           const struct iceberg_value *values, struct buf *out);
/* Steps over a tuple, and returns it. */
struct span partition_tuple_take(const struct iceberg_mapping *mapping, struct avro_cursor *cursor);

struct partition_summary;

struct partition_summary *partition_summary_new(const struct iceberg_mapping *mapping);
void partition_summary_free(struct partition_summary *summary);
void partition_summary_note(struct partition_summary *summary, struct span tuple);
/* As an array of `field_summary`. */
void partition_summary_write(const struct partition_summary *summary, struct buf *out);
