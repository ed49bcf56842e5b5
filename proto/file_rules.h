/* The writer rules for a transaction's file actions, and the lines that they become. */
#pragma once

#include "proto/row_tracking.h"

struct file_context {
    const struct snapshot *base;
    const struct table_config *config; /* of the version in the making */
    int64_t now_ms;
    struct row_id_source *row_ids; /* NULL if none are to be given */
};

/* Checks them and appends them. A failure may leave a part behind, in `out` and in the row ids. */
int file_actions_write(const struct file_context *context, const struct transaction *transaction,
                       struct buf *out, struct error *err);

/* Appends the members that a remove takes from the file's add action, each after a comma. */
void file_removal_describe(struct span add, struct buf *out);
