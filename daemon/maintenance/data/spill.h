/* Rows that wait on the local disk because memory is short. They are kept in runs. */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "proto/data/rows.h"

#define SPILL_BYTES_MAX ((int64_t)64 << 30)

struct spill;

struct spill_run {
    int64_t start, end;
};

/* The task and the layout must outlive it. */
int spill_new(const struct task *task, const struct layout *layout, struct spill **ret_spill,
              struct error *err);
void spill_free(struct spill *spill);
DEFINE_CLEANUP(struct spill *, spill_free)

/* For one thread at a time. */
struct row_sink spill_sink(struct spill *spill);
/* Makes a run of what the sink has taken since the last. */
int spill_end_run(struct spill *spill, struct spill_run *ret_run, struct error *err);

/* Gives `sink` each column's batches again. Several threads may do so at once. */
int spill_send(const struct spill *spill, struct spill_run run, const struct row_sink *sink,
               struct error *err);

/* Runs can be chained on the disk, so that any number of them takes no memory. A chain is known by
 * its newest link; `{0}` is an empty one. */

/* Adds what the sink has taken since the last run or link. */
int spill_end_link(struct spill *spill, struct spill_run *chain, struct error *err);

/* Batches that have been read back. `{0}` is an empty one. */
struct spill_load {
    struct buf batches, packed;
};

void spill_load_done(struct spill_load *load);

/* Takes the newest link off a chain, and adds it to `load`. Several threads may do so at once. */
int spill_load_link(const struct spill *spill, struct spill_run *chain, struct spill_load *load,
                    struct error *err);
/* Gives `sink` the batches, up to `threads` columns at once, and empties `load`. */
int spill_load_send(struct spill_load *load, const struct layout *layout, unsigned threads,
                    const struct row_sink *sink, struct error *err);
