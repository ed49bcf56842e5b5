/* Columns as the classic routes spell them, to and from a Delta schema. */
#pragma once

#include "lib/json.h"

/* The columns of a metaData action, as a new array. Fails with ERR_CORRUPT_LOG. */
int unity_describe_columns(const json_t *metadata, json_t **ret_columns, struct error *err);

/* Makes a schema and its partition columns, which the caller releases. Whether they make a valid
 * table is not checked. */
int unity_read_columns(const json_t *columns, json_t **ret_schema, json_t **ret_partition_columns,
                       struct error *err);
