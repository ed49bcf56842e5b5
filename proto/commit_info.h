/* The `commitInfo` action of the commits that deltad writes. */
#pragma once

#include "proto/snapshot_state.h"
#include "proto/transaction_state.h"

/* A caller's own commitInfo is kept whole, so engines must be able to parse it. */
int commit_info_check(const json_t *info, struct error *err);

/* Sets the transaction's operation, principal and history entry, from its actions and digest.
 * `operation` may be NULL. */
void commit_info_prepare(struct transaction *transaction, const char *operation,
                         const struct author *author);

struct commit_stamp {
    int64_t timestamp_ms;
    bool in_commit_timestamp;
    bool row_tracking;
    int64_t base_version; /* negative for version 0 */
    const char *id;
};

/* For the version after `base`, which has `config`. */
struct commit_stamp commit_stamp_after(const struct snapshot *base,
                                       const struct table_config *config, int64_t now_ms,
                                       const char *id);
/* What that version's in-commit timestamp would be. */
int64_t in_commit_timestamp_after(const struct snapshot *base, int64_t now_ms);

/* Appends the line for a version made of `count` transactions, at least one. */
void commit_info_write(const struct commit_stamp *stamp, const struct transaction *const *members,
                       size_t count, struct buf *out);
