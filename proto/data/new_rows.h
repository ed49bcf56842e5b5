/* What a table asks of new rows beyond their types, and how it grows to take them. */
#pragma once

#include "proto/table_config.h"

/* Fails with ERR_UNSUPPORTED_FEATURE, naming a feature that rules out a write, or a constraint,
 * invariant, generated or identity column: deltad evaluates no expressions. */
int new_rows_check_rules(const struct table_config *config, struct error *err);

/* The table with the columns of `schema` (see infer.h) that it lacks, mapped if it maps columns,
 * and with a protocol that has their types. An action that need not change is the same object. The
 * caller releases the result. */
struct table_config *new_rows_extend(struct table_config *config, const json_t *schema);
