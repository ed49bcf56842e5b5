/* Version 0 of a new table. */
#pragma once

#include "proto/table_config.h"
#include "proto/transaction.h"

struct table_definition {
    json_t *schema;            /* a Delta struct */
    json_t *partition_columns; /* an array of names, or NULL */
    json_t *properties;        /* an object, or NULL */
    json_t *description;       /* a string, or NULL */
};

/* Checks the definition, chooses the lowest protocol that its types and properties need, and
 * appends the commit's bytes. */
int table_create_commit(const struct table_definition *definition, const struct author *author,
                        int64_t now_ms, struct buf *out, struct error *err);

/* Its two steps, for a version 0 that goes on to add files. `creation` holds what the commitInfo
 * tells: the digest, the count of files and a caller's own commitInfo. */
int table_create_config(const struct table_definition *definition, int64_t now_ms,
                        struct table_config **ret_config, struct error *err);
void table_create_write(const struct table_config *config, struct transaction *creation,
                        const char *operation, const struct author *author, int64_t now_ms,
                        struct buf *out);
