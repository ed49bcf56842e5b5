/* The checks of a caller's action that need no table. */
#pragma once

#include "proto/action.h"

/* Checks the names and types of an action's fields, and returns a copy without the null ones and
 * with the defaults that need no clock. Not for commitInfo. The caller releases *ret_body. */
int request_action_read(enum action_kind kind, const json_t *body, json_t **ret_body,
                        struct error *err);

/* Checks the statistics in the `stats` string of `body`, if any. *ret_num_records is -1 if they do
 * not count the rows. */
int request_stats_read(const json_t *body, int64_t *ret_num_records, struct error *err);

/* Checks a deletion vector's descriptor, whose field types are known to be right. */
int request_vector_check(const char *table, const json_t *vector, struct error *err);

/* Checks a metaData action on its own, and completes its `format` and `schemaString`. */
int request_metadata_complete(json_t *metadata, struct error *err);
