/* Version 0 of a new table. */
#pragma once

#include "proto/transaction.h"

struct table_definition {
    json_t *schema;            /* a Delta struct */
    json_t *partition_columns; /* an array of names, or NULL */
    json_t *properties;        /* an object, or NULL */
};

/* Checks the definition, chooses the lowest protocol that its types and properties need, and
 * appends the commit's bytes. */
int table_create_commit(const struct table_definition *definition, const struct author *author,
                        int64_t now_ms, struct buf *out, struct error *err);
