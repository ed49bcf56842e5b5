/* Tells which versions of a table are retained: those that were current at some time after a
 * cutoff. Calls block. */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "proto/table_config.h"

/* A table's log as a task that deletes found it. `{0}` is an empty one. */
struct inventory {
    const struct task *task;
    struct table_config *config; /* of the newest version; deltad understands all its features */
    struct log_anchor newest;
    int64_t stamped_from; /* the first version with an in-commit timestamp, or INT64_MAX */
    struct log_files files;
    int64_t first_commit; /* of those that lead to the newest without a gap */
    int64_t oldest;       /* from which every later version can be built */
    /* When the job was submitted, so that one that has waited takes nothing written since; by the
     * slower of our clock and the store's. What the store dates no later than this was truly
     * written no later, even if it drops fractions of a second. */
    int64_t now_ms;
    /* The table's VACUUM retention, and never less than the default. */
    int64_t retention_ms;
};

/* Loads the newest version with its tombstones, which the caller releases even after a failure. A
 * dry run writes nothing, and so has only our own clock. */
int inventory_take(struct inventory *inventory, const struct task *task, bool dry_run,
                   struct table_state *newest, struct error *err);
void inventory_done(struct inventory *inventory);

struct horizon {
    int64_t cutoff_ms;
    int64_t version; /* the first retained one that can be built; all later ones are retained */
    bool in_log;     /* false if versions that the log has lost may be retained too */
};

int inventory_horizon(const struct inventory *inventory, int64_t cutoff_ms,
                      struct horizon *ret_horizon, struct error *err);
