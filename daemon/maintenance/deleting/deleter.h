/* The one way by which maintenance deletes a table's files. For each batch it catches up with the
 * log, drops what the new commits name, has the sequencer condemn the rest, and deletes what that
 * leaves. After any failure nothing more may be given to it. Calls block. */
#pragma once

#include "daemon/maintenance/deleting/kept.h"
#include "daemon/maintenance/deleting/retention.h"

struct deleter {
    const struct inventory *inventory;
    struct kept *kept;        /* it adds to this */
    struct log_anchor anchor; /* the newest commit that it has read */
    /* Deletes in the order given, and fails rather than leave one out. Flush before changing it. */
    bool in_order;

    int64_t files, bytes;  /* deleted so far */
    int64_t files_planned; /* for progress; or 0 */
    json_t *paths;         /* only of a dry run, which deletes nothing */

    struct text_list batch;
    int64_t *sizes;
};

struct deleter deleter_start(const struct inventory *inventory, struct kept *kept, bool dry_run);
void deleter_done(struct deleter *deleter);

/* Adds to `kept` what has been committed since. Fails if the table has been replaced, or has
 * changed its protocol or retention in a way that the plan did not know of. */
int deleter_catch_up(struct deleter *deleter, struct error *err);

/* `key` is a path below the table. It is gone, unless it must be spared, by the next flush. */
int deleter_add(struct deleter *deleter, const char *key, int64_t size, struct error *err);
int deleter_flush(struct deleter *deleter, struct error *err);

/* A new object: {dry_run, files, bytes}, and a dry run's `paths`. */
json_t *deleter_result(const struct deleter *deleter);
