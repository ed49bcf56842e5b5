/* RESTORE: the commit that gives a table the files and metadata of an earlier version.
 *
 * What only ever grows stays as it is now: the protocol, column ids, identity and row id marks,
 * application transactions and in-commit timestamps. */
#pragma once

#include "proto/transaction.h"

struct restoration {
    const struct snapshot *head;
    const struct snapshot *target;
    struct author author;
    const char *id; /* the same at each attempt */
    int64_t now_ms;
};

struct restore_counts {
    int64_t added_files, added_bytes;
    int64_t removed_files, removed_bytes;
};

/* Appends the bytes of the version after the head. It does not check that the files exist. */
int restore_commit(const struct restoration *restoration, struct buf *out,
                   struct restore_counts *ret_counts, struct error *err);
