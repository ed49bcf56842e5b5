/* Walks the changes of a range of versions, with one commit in memory at a time. Calls block. */
#pragma once

#include "daemon/catalog/table_log.h"

struct range_commit {
    int64_t version;
    int64_t timestamp_ms;
    json_t *protocol; /* NULL unless the commit sets it */
    json_t *metadata; /* likewise */
    bool has_change_files;
    bool removes_rows;
};

struct range {
    const struct table_log *log;
    int64_t first;
    int64_t last;
    bool by_change_files; /* where a commit has some, they stand for its adds and removes */

    /* The rest is private, and starts as zero. */
    struct log_files files;
    int64_t begun; /* how many commits */
    struct range_commit commit;
    struct buf text;
    size_t at;
};

struct range_visitor {
    int (*begin)(void *context, const struct range_commit *commit, struct error *err);
    action_visitor *file;          /* for each that changes rows */
    bool (*enough)(void *context); /* NULL to go to the end */
    void *context;
};

/* Goes on from where it stopped. Returns 1 if the visitor has had enough for now, and 0 at the end.
 * Fails with ERR_VERSION_NOT_FOUND for a commit that has been cleaned up. */
int range_walk(struct range *range, const struct range_visitor *visitor, struct error *err);
void range_rewind(struct range *range);
void range_done(struct range *range);
