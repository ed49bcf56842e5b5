/* From a Parquet file's schema to a table's. */
#pragma once

#include "lib/parquet/schema.h"
#include "proto/schema.h"

/* The Delta struct whose types hold the file's values exactly, with every field nullable. Fails
 * with ERR_INVALID_SCHEMA, naming the column, where Delta has no such type. */
int schema_infer(const struct parquet_node *root, json_t **ret_schema, struct error *err);

/* Adds to `schema` the fields of `other` that it lacks, at any depth, and sets *changed if there
 * were any. Fails with ERR_INVALID_SCHEMA, naming the column and both types, where they differ. */
int schema_merge(json_t *schema, const json_t *other, bool *changed, struct error *err);
/* The same, but a field whose types differ stays as it is. Returns whether `schema` changed.
 *
 * In both, names match in any case, and void gives way to any other type. */
bool schema_extend(json_t *schema, const json_t *other);
