/* Which schema changes leave a table's existing data files readable. */
#pragma once

#include "proto/table_config.h"

/* Fails with ERR_INVALID_SCHEMA, or with ERR_UNSUPPORTED_FEATURE where the change would be legal if
 * the rows were checked. */
int schema_change_check(const struct table_config *before, const struct table_config *after,
                        struct error *err);
