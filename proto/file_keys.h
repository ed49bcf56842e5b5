/* The files below a table that a commit refers to, by their keys (path.h): data, change data and
 * deletion vector files. */
#pragma once

#include "proto/scan.h"

enum key_scope {
    KEYS_ADDED, /* those of add and cdc actions */
    KEYS_NAMED, /* and those of removes */
};

/* `key` lasts until it returns. */
typedef void file_key_fn(void *context, struct span key);

/* Fails with ERR_CORRUPT_LOG. */
int commit_each_key(const char *table, struct span data, enum key_scope scope, file_key_fn *visit,
                    void *context, struct error *err);
