/* What deltad asks of a schema that it writes. Failures are ERR_INVALID_SCHEMA. */
#pragma once

#include "proto/schema.h"

/* Checks types, depth and duplicate names, and fills in an omitted `nullable`, `metadata`,
 * `containsNull` or `valueContainsNull`. */
int schema_complete(json_t *schema, struct error *err);

/* These take a completed schema. */

/* Gives an id and a physical name to each field without them, and sets the highest id. */
void schema_assign_mapping(json_t *schema, json_t *properties);
/* Makes each field's name its physical one, where data files know the columns by those already. */
void schema_keep_names_as_physical(json_t *schema);
/* Without column mapping, refuses a name that Spark cannot write to Parquet, unless `old_schema`
 * (which may be NULL) has it too: other engines write such names. */
int schema_check_plain_names(const json_t *schema, const json_t *old_schema, struct error *err);
/* Under column mapping every field needs a physical name and an id of its own. */
int schema_check_mapping(const json_t *schema, const json_t *properties, struct error *err);
/* `names` is an array. */
int schema_check_partitioning(const json_t *schema, const json_t *names, struct error *err);
/* Refuses void where a data file could not leave it out. */
int schema_check_voids(const json_t *schema, struct error *err);
