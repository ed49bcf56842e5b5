/* One OPTIMIZE or purge job. It works in passes: each plans from the newest version, and rewrites
 * and commits its bins a wave at a time. The job ends with a pass that finds nothing to do.
 *
 * A worker that dies leaves the waves that it committed, and files that no commit names. */
#pragma once

#include "daemon/maintenance/optimize/bin.h"
#include "proto/optimize/exchange.h"
#include "proto/optimize/packing.h"

struct campaign_request {
    bool purges;
    bool dry_run;
    const char *where;    /* or NULL */
    json_t *zorder_by;    /* or NULL */
    int64_t target_bytes; /* or 0 */
};

/* Leaves `purges` as it is. Values are borrowed. */
int campaign_request_read(const json_t *json, struct campaign_request *request, struct error *err);

/* The caller sets `task` and `request`, and zeroes the rest. */
struct campaign {
    const struct task *task;
    struct campaign_request request;

    struct table_state newest;
    struct snapshot *first; /* what others add after this is for the next job */
    struct map spared;      /* the keys of files that later passes leave alone */

    json_t *versions;
    json_t *skipped;
    json_t *plan;
    struct exchange_counts counts;
    int64_t bins, bins_dropped, files_skipped, rows;
    bool unfinished; /* it ran out of passes */
};

/* Sets the result that both types of job have. `newest` is then at or after its last commit. */
int campaign_run(struct campaign *campaign, json_t **ret_result, struct error *err);
void campaign_done(struct campaign *campaign);

/* The rest is for the campaign's own parts. */

struct pass {
    struct campaign *campaign;
    struct snapshot *snapshot;
    struct layout *layout;
    struct clustering clustering;
    struct packing packing;
    bool outdated;     /* the table's metadata, protocol or clustering columns have changed */
    bool left_remnant; /* a bin had files that were skipped, and its others are still to do */
};

void campaign_spare(struct campaign *campaign, const struct live_entry *file);
/* Spares the file, and reports it. */
void campaign_skip(struct campaign *campaign, const struct live_entry *file, const char *reason);

/* Whether the error of reading a data file is that file's fault, and will not pass. */
static inline bool is_fault_of_file(const struct error *err)
{
    return err->kind->status < 500;
}
