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

/* Gives `sink` the same batches again. Several threads may do so at once. */
int spill_send(const struct spill *spill, struct spill_run run, const struct row_sink *sink,
               struct error *err);
