/* Row tracking: each file's rows get ids above a high-water mark that a metadata domain keeps. */
#pragma once

#include "proto/snapshot_state.h"
#include "proto/transaction_state.h"

/* These name the hidden columns that hold preserved ids. */
#define PROPERTY_ROW_ID_COLUMN "delta.rowTracking.materializedRowIdColumnName"
#define PROPERTY_ROW_VERSION_COLUMN "delta.rowTracking.materializedRowCommitVersionColumnName"

/* Whether writers must give ids: the feature is supported and not suspended. */
bool row_tracking_applies(const struct table_config *config);

/* The highest id given so far, or -1. */
int row_tracking_read_mark(const struct snapshot *snapshot, int64_t *ret_mark, struct error *err);
/* Appends the action that records it. */
void row_tracking_write_mark(int64_t mark, struct buf *out);

struct row_ids {
    int64_t base; /* either may be NO_NUMBER */
    int64_t commit_version;
};

/* Those in an add action's JSON, which may be absent. */
struct row_ids row_ids_of(struct span add);
/* Appends the members that are present, each after a comma. */
void row_ids_write(struct row_ids ids, struct buf *out);

struct row_id_source {
    int64_t version;   /* of the commit in the making */
    int64_t base_mark; /* before it */
    int64_t mark;
};

/* Completes *ids, which come in as those of the live file with the same path. */
int row_ids_assign(struct row_id_source *source, const struct file_change *add, struct row_ids *ids,
                   struct error *err);

/* Sets the names of the hidden columns that hold preserved ids: those in `old`, else the ones
 * given, else new ones. */
void row_tracking_name_columns(json_t *properties, const json_t *old);

/* Fails unless every file that `transaction` leaves alone has ids already. */
int row_tracking_check_enable(const struct snapshot *base, const struct transaction *transaction,
                              struct error *err);
